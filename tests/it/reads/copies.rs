//! Local copies: reads stay exact, unless `max_age` allows a recently confirmed copy.

use serde_json::json;

use crate::support::*;

/// Two replicas. The first has a copy of `k`, which is in the group `g`.
async fn with_a_copy(value: &str) -> (TestApp, TestApp) {
    let first = TestApp::start().await;
    let second = first.replica().await;
    second.put("/v1/cache/k?ttl=2h&groups=g", value).await.assert_ok();
    first.get("/v1/cache/k?max_age=1s").await.assert_body(value);
    (first, second)
}

#[tokio::test]
async fn read_without_max_age_shows_every_change_made_through_another_replica() {
    for size in [3, 5_000, 300_000] {
        let (old, new) = ("o".repeat(size), "n".repeat(size));
        let (first, second) = with_a_copy(&old).await;
        second.put("/v1/ttl/k?ttl=90", "").await.assert_ok();
        first.get("/v1/cache/k").await.assert_body(&old).assert_header("curfew-ttl-ms", "90000");
        second.post_json("/v1/groups/h/members", json!({"keys": ["k"]})).await.assert_ok();
        first.get("/v1/ttl/k").await.assert_fields(json!({"groups": ["g", "h"]}));
        second.put("/v1/cache/k?expires=keep", &new).await.assert_ok();
        first.get("/v1/cache/k").await.assert_body(&new);
        second.post("/v1/groups/g/cutoff").await.assert_ok();
        first.get("/v1/cache/k").await.assert_miss();
    }
}

#[tokio::test]
async fn checking_a_copy_does_not_fetch_its_value_again() {
    let value = "v".repeat(200_000);
    let (first, _second) = with_a_copy(&value).await;
    let before = first.redis.info_total("total_net_output_bytes");
    for _ in 0..30 {
        first.get("/v1/cache/k").await.assert_body(&value);
    }
    // Background work and INFO itself make Redis send some bytes too.
    assert!(first.redis.info_total("total_net_output_bytes") - before < 5 * 200_000);
}

#[tokio::test]
async fn max_age_serves_a_copy_until_its_confirmation_is_that_old() {
    let (first, second) = with_a_copy("old").await;
    second.put("/v1/cache/k?ttl=2h", "new").await.assert_ok();
    first.clock.advance_ms(9_999);
    first.get("/v1/cache/k?max_age=10s").await.assert_body("old");
    first.post("/v1/leases/k?max_age=10s").await.assert_body("old");
    first.head("/v1/cache/k?max_age=10s").await.assert_header("curfew-ttl-ms", "7190001");
    assert_eq!(first.batch([json!({"op": "get", "key": "k", "max_age": "10s"})]).await[0]["text"], "old");
    first.clock.advance_ms(1);
    first.get("/v1/cache/k?max_age=10s").await.assert_body("new");
}

#[tokio::test]
async fn each_check_renews_the_confirmation() {
    let (first, second) = with_a_copy("old").await;
    first.clock.advance_ms(60_000);
    first.get("/v1/cache/k").await.assert_body("old");
    second.delete("/v1/cache/k").await.assert_status(204);
    first.get("/v1/cache/k?max_age=1s").await.assert_body("old");
    first.get("/v1/cache/k?max_age=0").await.assert_miss();
    first.get("/v1/cache/k?max_age=1s").await.assert_miss();
}

#[tokio::test]
async fn max_age_never_shows_a_copy_past_its_deadline_and_remembers_no_miss() {
    let first = TestApp::at("2027-01-03T23:59:59.990Z").await;
    first.put("/v1/cache/k?expires=midnight&stale=1h", "sunday").await.assert_ok();
    first.get("/v1/cache/k?max_age=1h").await.assert_body("sunday");
    first.clock.advance_ms(10);
    first.get("/v1/cache/k?max_age=1h").await.assert_miss();
    first.replica().await.put("/v1/cache/k", "monday").await.assert_ok();
    first.get("/v1/cache/k?max_age=1h").await.assert_body("monday");
}

#[tokio::test]
async fn every_change_through_this_replica_voids_the_confirmation() {
    type Change = fn(&Client) -> Request;
    let changes: [Change; 7] = [
        |app| app.put("/v1/cache/k?ttl=1s", "1"),
        |app| app.put("/v1/ttl/k?ttl=1s", ""),
        |app| app.delete("/v1/cache/k"),
        |app| app.post_json("/v1/batch", json!({"operations": [{"op": "delete", "key": "k"}]})),
        |app| app.delete("/v1/cache?prefix=k"),
        |app| app.post("/v1/groups/g/cutoff"),
        |app| app.put_json("/v1/groups/g", json!({"expires": "minute"})),
    ];
    let app = TestApp::start().await;
    for change in changes {
        app.put("/v1/cache/k?ttl=2h&groups=g", "1").await.assert_ok();
        app.get("/v1/cache/k?max_age=1h").await.assert_body("1");
        assert!(change(&app).await.status < 300);
        app.clock.advance_ms(60_000);
        app.get("/v1/cache/k?max_age=1h").await.assert_miss();
    }
}

#[tokio::test]
async fn write_with_an_unknown_outcome_voids_the_confirmation() {
    let (first, _second) = with_a_copy("old").await;
    first.redis.freeze();
    first.get("/v1/cache/k?max_age=1h").await.assert_body("old");
    assert!(matches!(first.put("/v1/cache/k", "new").await.status, 503 | 504));
    first.get("/v1/cache/k?max_age=1h").await.assert_problem(503, "unavailable");
    first.redis.thaw();
}

#[tokio::test]
async fn caller_reads_its_own_writes_while_a_crowd_confirms_the_key() {
    let app = TestApp::builder().flags(&["--threads", "4"]).start().await;
    let reader = |client: Client| async move {
        loop {
            client.get("/v1/cache/k?max_age=1ms").await;
            client.get("/v1/cache/k").await;
        }
    };
    let crowd: Vec<_> = (0..8).map(|_| tokio::spawn(reader(app.client()))).collect();
    for number in 0..200 {
        let value = number.to_string().repeat(if number % 2 == 0 { 1 } else { 30_000 });
        app.put("/v1/cache/k", &value).await.assert_ok();
        app.get("/v1/cache/k?max_age=1h").await.assert_body(&value);
    }
    crowd.iter().for_each(|reader| reader.abort());
}

#[tokio::test]
async fn copies_stay_within_their_size_and_zero_turns_them_off() {
    for (size, most) in [("1MiB", 1 << 20), ("0", 0)] {
        let app = TestApp::builder().flags(&["--local-cache-size", size]).start().await;
        let value = "v".repeat(20_000);
        for number in 0..100 {
            app.put(&format!("/v1/cache/k{number}"), &value).await.assert_ok();
            app.get(&format!("/v1/cache/k{number}?max_age=1m")).await.assert_body(&value);
        }
        let metrics = app.get("/metrics").await.text();
        let held = metrics.lines().find_map(|line| line.strip_prefix("curfew_local_cache_bytes ")).unwrap();
        assert!((most / 2..=most).contains(&held.parse().unwrap()), "{held} bytes with {size}");
    }
}

#[tokio::test]
async fn max_age_over_an_hour_is_refused() {
    TestApp::start().await.get("/v1/cache/k?max_age=61m").await.assert_invalid("max_age");
}
