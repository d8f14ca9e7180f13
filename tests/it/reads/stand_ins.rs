//! `stale`: an ended value stands in for callers of a lease while one of them refills it.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

const MIDNIGHT: &str = "2027-01-04T00:00:00Z";

/// It is midnight, and `k` has just ended. It may stand in for ten minutes, and is in the group `g`.
async fn just_ended() -> TestApp {
    let app = TestApp::start().await;
    app.put("/v1/cache/k?expires=midnight&stale=10m&groups=g", "sunday").await.assert_deadline(MIDNIGHT);
    app.set_clock(MIDNIGHT);
    app
}

async fn take_lease(app: &Client) -> String {
    app.post("/v1/leases/k?wait=0&hold=5m").await.assert_status(201).string("lease")
}

async fn assert_stands_in(app: &Client, value: &str) {
    app.post("/v1/leases/k?wait=0").await.assert_body(value).assert_header("curfew-stale", "true");
}

async fn assert_none_stands_in(app: &Client) {
    take_lease(app).await;
    app.post("/v1/leases/k?wait=0").await.assert_problem(409, "lease_held");
}

#[tokio::test]
async fn crowd_at_midnight_sees_one_lease_and_nobody_waits() {
    let first = just_ended().await;
    let replicas = [&first, &first.replica().await];
    let answers = join_all((0..300).map(|caller| replicas[caller % 2].post("/v1/leases/k?wait=0").send())).await;
    let (leases, others): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 201);
    assert_eq!(leases.len(), 1);
    for answer in others {
        answer.assert_body("sunday").assert_header("curfew-stale", "true").assert_header("curfew-ttl-ms", "0");
    }
    first.put(&format!("/v1/cache/k?stale=10m&lease={}", leases[0].string("lease")), "monday").await.assert_ok();
    replicas[1].post("/v1/leases/k").await.assert_body("monday").assert_no_header("curfew-stale");
}

#[tokio::test]
async fn every_other_call_treats_the_entry_as_ended() {
    let app = just_ended().await;
    for leased in [false, true] {
        if leased {
            take_lease(&app).await;
        }
        app.get("/v1/cache/k").await.assert_miss();
        app.get("/v1/ttl/k").await.assert_miss();
        app.put("/v1/ttl/k?ttl=1h", "").await.assert_miss();
        app.put("/v1/cache/k?expires=keep", "v").await.assert_miss();
        app.put("/v1/cache/k", "v").header("if-match", "*").await.assert_status(412);
        assert_eq!(app.batch([json!({"op": "get", "key": "k"})]).await[0]["status"], 404);
        assert!(app.keys("/v1/cache").await.is_empty() && app.keys("/v1/groups/g/members").await.is_empty());
    }
    app.post("/v1/counters/k?ttl=1h").await.assert_fields(json!({"value": 1}));
}

#[tokio::test]
async fn holder_whose_refill_fails_gets_the_stand_in_and_hands_the_lease_on() {
    let app = just_ended().await;
    let lease = take_lease(&app).await;
    app.delete(&format!("/v1/leases/k?lease={lease}"))
        .await
        .assert_body("sunday")
        .assert_header("curfew-stale", "true");
    let next = take_lease(&app).await;
    // The first holder has no say over the second's hold.
    app.delete(&format!("/v1/leases/k?lease={lease}")).await.assert_ok();
    assert_stands_in(&app, "sunday").await;
    app.put(&format!("/v1/cache/k?lease={next}"), "monday").await.assert_ok();
    app.delete(&format!("/v1/leases/k?lease={next}")).await.assert_status(204);
    app.put(&format!("/v1/cache/k?lease={lease}"), "late").await.assert_status(412);
}

#[tokio::test]
async fn stand_in_ends_to_the_millisecond_but_its_lease_goes_on() {
    let app = just_ended().await;
    app.clock.advance_ms(10 * MINUTE - 1);
    let lease = take_lease(&app).await;
    assert_stands_in(&app, "sunday").await;
    app.clock.advance_ms(1);
    app.post("/v1/leases/k?wait=0").await.assert_problem(409, "lease_held");
    app.sweep(json!({})).await;
    app.put(&format!("/v1/cache/k?lease={lease}"), "monday").await.assert_ok();
}

#[tokio::test]
async fn deletes_and_cut_offs_remove_the_stand_in() {
    type Removal = fn(&Client) -> Request;
    let removals: [Removal; 4] = [
        |app| app.delete("/v1/cache/k"),
        |app| app.delete("/v1/cache?prefix=k"),
        |app| app.post("/v1/groups/g/cutoff"),
        |app| app.post_json("/v1/admin/sweeps?wait=30s", json!({"select": "all", "pattern": "*", "action": "delete"})),
    ];
    for removal in removals {
        let app = just_ended().await;
        let lease = take_lease(&app).await;
        assert!(removal(&app).await.status < 300);
        app.put(&format!("/v1/cache/k?lease={lease}"), "read before").await.assert_status(412);
        assert_none_stands_in(&app).await;
    }
}

#[tokio::test]
async fn sweep_of_expired_entries_leaves_a_stand_in_until_it_is_over() {
    let app = just_ended().await;
    assert_eq!(app.sweep(json!({})).await["matched"], 0);
    assert_eq!(app.index_rows("members"), 1);
    app.clock.advance_ms(10 * MINUTE);
    app.sweep(json!({})).await;
    assert_eq!((app.stored_entries(), app.index_rows("members")), (0, 0));
}

#[tokio::test]
async fn stand_in_never_outlasts_the_ceiling() {
    let app = just_ended().await;
    app.post("/v1/groups/g/cutoff?grace=1m").await.assert_fields(json!({"members": 0}));
    take_lease(&app).await;
    app.clock.advance_ms(MINUTE - 1);
    assert_stands_in(&app, "sunday").await;
    app.clock.advance_ms(1);
    app.post("/v1/leases/k?wait=0").await.assert_problem(409, "lease_held");

    app.put("/v1/cache/k?ttl=5m&until=minute&stale=10m", "v").await.assert_ok();
    app.clock.advance_ms(MINUTE);
    assert_none_stands_in(&app).await;
}

#[tokio::test]
async fn keep_and_a_change_of_deadline_keep_stale_and_redis_keeps_the_key_as_long() {
    let app = TestApp::start().await;
    let value = "v".repeat(5_000);
    app.batch([json!({"op": "put", "key": "k", "text": "old", "ttl": "1h", "stale": "1d", "groups": ["g"]})]).await;
    let redis_key = app.redis.keys("*e:k").remove(0);
    let assert_kept_a_day = || assert!(app.redis.command::<i64>(&["PTTL", &redis_key]) > DAY);
    assert_kept_a_day();
    app.put("/v1/cache/k?expires=keep", &value).await.assert_ok();
    assert_kept_a_day();
    app.put("/v1/ttl/k?ttl=10m", "").await.assert_ok();
    assert_kept_a_day();
    assert_eq!(app.index_rows("members"), 1);
    app.clock.advance_ms(DAY);
    take_lease(&app).await;
    assert_stands_in(&app, &value).await;
}

#[tokio::test]
async fn write_without_stale_leaves_no_stand_in() {
    let app = just_ended().await;
    app.put("/v1/cache/k?ttl=1s", "plain").await.assert_ok();
    assert_eq!(app.index_rows("members"), 0);
    app.clock.advance_ms(1000);
    assert_none_stands_in(&app).await;
}

#[tokio::test]
async fn stand_in_is_served_on_a_full_redis() {
    let app = just_ended().await;
    let lease = take_lease(&app).await;
    app.make_redis_full();
    assert_stands_in(&app, "sunday").await;
    app.delete(&format!("/v1/leases/k?lease={lease}")).await.assert_body("sunday");
}

#[tokio::test]
async fn stale_is_refused_where_it_has_no_meaning() {
    let app = TestApp::start().await;
    for query in ["stale=1m&notify=true", "stale=25h", "stale=1m&expires=keep"] {
        app.put(&format!("/v1/cache/k?{query}"), "v").await.assert_invalid("stale");
    }
    app.post("/v1/counters/k?ttl=1h&stale=1m").await.assert_invalid("stale");
    app.put("/v1/cache/k?stale=1m", "5").await.assert_ok();
    app.post("/v1/counters/k?ttl=1h").await.assert_problem(409, "not_a_counter");
}
