//! Leases: one caller refills a missing key while the rest wait.

use futures_util::future::join_all;
use serde_json::json;
use tokio::task::JoinHandle;

use crate::support::*;

async fn take_lease(app: &Client) -> String {
    app.post("/v1/leases/k?wait=0").await.assert_status(201).string("lease")
}

async fn refill(app: &Client, lease: &str, value: &str) -> Response {
    app.put(&format!("/v1/cache/k?lease={lease}"), value).await
}

/// A caller that waits on the held key. The round trip after it lets it arrive first.
async fn waiter(app: &Client) -> JoinHandle<Response> {
    let waiting = tokio::spawn(app.post("/v1/leases/k?wait=60s").send());
    app.post("/v1/leases/k?wait=100ms").await.assert_problem(409, "lease_held");
    waiting
}

#[tokio::test]
async fn lease_on_a_live_entry_answers_like_get() {
    let app = TestApp::start().await;
    let written = app.put_json("/v1/cache/k?ttl=90", json!([1])).await;
    app.post("/v1/leases/k")
        .await
        .assert_body("[1]")
        .assert_header("content-type", "application/json")
        .assert_header("etag", written.header("etag"))
        .assert_header("curfew-ttl-ms", "90000");
}

#[tokio::test]
async fn leased_key_is_still_a_miss_to_every_other_call() {
    let app = TestApp::start().await;
    take_lease(&app).await;
    app.get("/v1/cache/k").await.assert_miss();
    app.get("/v1/ttl/k").await.assert_miss();
    app.put("/v1/ttl/k?ttl=60", "").await.assert_miss();
    app.put("/v1/cache/k", "v").header("if-match", "*").await.assert_status(412);
    app.post("/v1/counters/k?ttl=60").await.assert_fields(json!({"value": 1}));
}

#[tokio::test]
async fn one_of_200_callers_on_two_replicas_refills_the_key() {
    let first = TestApp::start().await;
    let replicas = [&first, &first.replica().await];
    let callers = (0..200).map(async |number: usize| {
        let app = replicas[number % 2];
        let answer = app.post("/v1/leases/k?wait=60s").await;
        if answer.status == 201 {
            refill(app, &answer.string("lease"), "fresh").await.assert_ok();
        } else {
            answer.assert_body("fresh");
        }
        answer.status
    });
    let statuses = join_all(callers).await;
    assert_eq!(statuses.iter().filter(|&&status| status == 201).count(), 1);
}

#[tokio::test]
async fn waiters_on_one_key_share_one_watch() {
    let app = TestApp::start().await;
    take_lease(&app).await;
    let reads_while_waiting = async |callers: usize| {
        let before = app.redis.info_total("keyspace_hits");
        for answer in join_all((0..callers).map(|_| app.post("/v1/leases/k?wait=2s").send())).await {
            answer.assert_problem(409, "lease_held");
        }
        app.redis.info_total("keyspace_hits") - before
    };
    let (alone, together) = (reads_while_waiting(1).await, reads_while_waiting(100).await);
    // Each caller asks for itself when it arrives; a watch each would cost 100 times `alone`.
    assert!(together < 400 + 10 * alone, "{alone} reads for one waiter, {together} for 100");
}

#[tokio::test]
async fn refill_overtaken_by_a_write_or_a_delete_is_refused() {
    let app = TestApp::start().await;
    for delete in ["/v1/cache/k", "/v1/cache?prefix=k"] {
        let lease = take_lease(&app).await;
        assert!(app.delete(delete).await.status < 300);
        refill(&app, &lease, "stale").await.assert_problem(412, "precondition_failed");
        app.get("/v1/cache/k").await.assert_miss();
    }
    let lease = take_lease(&app).await;
    app.put("/v1/cache/k", "newer").await.assert_ok();
    refill(&app, &lease, "stale").await.assert_status(412);
    app.get("/v1/cache/k").await.assert_body("newer");
}

#[tokio::test]
async fn lease_from_before_a_delete_does_not_ride_on_a_later_one() {
    let app = TestApp::start().await;
    let before = take_lease(&app).await;
    app.delete("/v1/cache/k").await.assert_status(204);
    let after = take_lease(&app).await;
    refill(&app, &before, "stale").await.assert_status(412);
    refill(&app, &after, "fresh").await.assert_ok();
}

#[tokio::test]
async fn refill_overtaken_by_midnight_is_refused() {
    let app = TestApp::at("2027-01-03T23:59:59Z").await;
    let lease = take_lease(&app).await;
    app.clock.advance_ms(2000);
    refill(&app, &lease, "yesterday's").await.assert_problem(422, "deadline_passed");
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn lifetime_of_a_refill_counts_from_the_write() {
    let app = TestApp::start().await;
    let lease = take_lease(&app).await;
    app.clock.advance_ms(5000);
    let written = app.put(&format!("/v1/cache/k?lease={lease}&ttl=60"), "v").await;
    written.assert_fields(json!({"ttl_ms": 60_000}));
}

#[tokio::test]
async fn waiter_gets_the_lease_when_the_hold_runs_out_and_the_first_put_wins() {
    let app = TestApp::start().await;
    let slow = take_lease(&app).await;
    app.clock.advance_ms(9_999);
    let waiting = waiter(&app).await;
    app.clock.advance_ms(1);
    let second = waiting.await.unwrap().assert_status(201).string("lease");

    refill(&app, &slow, "slow").await.assert_ok();
    refill(&app, &second, "second").await.assert_status(412);
    app.get("/v1/cache/k").await.assert_body("slow");
}

#[tokio::test]
async fn lease_lasts_ten_minutes_even_if_others_were_given_since() {
    let app = TestApp::start().await;
    let old = take_lease(&app).await;
    app.clock.advance_ms(300_000);
    let recent = take_lease(&app).await;
    app.clock.advance_ms(300_001);
    refill(&app, &old, "old").await.assert_status(412);
    refill(&app, &recent, "recent").await.assert_ok();
}

#[tokio::test]
async fn releasing_a_lease_hands_it_to_a_waiter_on_another_replica() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    let release = format!("/v1/leases/k?lease={}", take_lease(&app).await);
    let waiting = waiter(&other).await;
    app.delete(&release).await.assert_status(204);
    waiting.await.unwrap().assert_status(201);

    // A repeated release must not take the lease from its new holder.
    app.delete(&release).await.assert_status(204);
    app.post("/v1/leases/k?wait=0").await.assert_problem(409, "lease_held");
}

#[tokio::test]
async fn lease_is_good_only_for_its_own_key() {
    let app = TestApp::start().await;
    take_lease(&app).await;
    let other = app.post("/v1/leases/other").await.string("lease");
    refill(&app, &other, "v").await.assert_status(412);
}

#[tokio::test]
async fn hold_and_wait_have_limits() {
    let app = TestApp::start().await;
    for (name, value) in [("hold", "601s"), ("hold", "0"), ("wait", "61s"), ("wait", "-1")] {
        app.post(&format!("/v1/leases/k?{name}={value}")).await.assert_invalid(name);
    }
    app.delete("/v1/leases/k").await.assert_invalid("lease");
    app.post("/v1/leases/k?hold=10m&wait=60s").await.assert_status(201);
}

#[tokio::test]
async fn put_that_is_refused_for_being_late_hands_its_lease_on() {
    let app = TestApp::at("2027-01-03T23:59:59Z").await;
    let late = take_lease(&app).await;
    let waiting = waiter(&app).await;
    app.clock.advance_ms(2000);
    refill(&app, &late, "yesterday's").await.assert_status(422);
    let next = waiting.await.unwrap().assert_status(201).string("lease");

    // A second refusal must not take the lease from its new holder.
    refill(&app, &late, "yesterday's").await.assert_status(422);
    app.post("/v1/leases/k?wait=0").await.assert_problem(409, "lease_held");
    refill(&app, &next, "today's").await.assert_ok();
}

#[tokio::test]
async fn put_that_finds_redis_full_hands_its_lease_on() {
    let app = TestApp::start().await;
    let lease = take_lease(&app).await;
    super::leave_no_room(&app);
    refill(&app, &lease, "v").await.assert_status(507);
    app.redis.command_everywhere(&["CONFIG", "SET", "maxmemory", "0"]);
    take_lease(&app).await;
}
