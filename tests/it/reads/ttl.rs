//! Inspecting and changing a deadline, and how Redis's own TTL follows it.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::*;

/// Redis's own TTL for an entry, in milliseconds; -1 for none.
fn redis_ttl_ms(app: &TestApp, key: &str) -> i64 {
    let name = app.redis.keys(&format!("*}}e:{key}")).remove(0);
    app.redis.command(&["PTTL", &name])
}

#[tokio::test]
async fn ttl_describes_the_entry_in_the_zone_asked_for() {
    let app = TestApp::start().await;
    let put = app.put_json("/v1/cache/k?ttl=90&groups=a,b&notify=true", json!([3, 1, 2]));
    put.await.assert_ok();
    app.clock.advance_ms(999);
    app.get("/v1/ttl/k?tz=Asia/Kathmandu").await.assert_ok().assert_fields(json!({
        "key": "k",
        "expires_at": "2027-01-03T17:46:30+05:45",
        "ttl_ms": 89_001,
        "ttl_seconds": 90,
        "size": 7,
        "content_type": "application/json",
        "groups": ["a", "b"],
        "notify": true,
    }));
}

#[tokio::test]
async fn changing_the_deadline_keeps_the_value_and_the_etag() {
    let app = TestApp::start().await;
    for body in ["small".to_owned(), "large".repeat(50_000)] {
        app.set_clock(NOON);
        let written = app.put("/v1/cache/k?ttl=1h", &body).await;
        let extended = app.put("/v1/ttl/k?ttl=2h", "").await;
        extended.assert_deadline("2027-01-03T14:00:00Z");
        assert_eq!(extended.json(), app.get("/v1/ttl/k").await.json());

        app.set_clock("2027-01-03T13:30:00Z");
        let read = app.get("/v1/cache/k").await;
        read.assert_body(&body).assert_header("etag", written.header("etag"));

        app.put("/v1/ttl/k?ttl=1m", "").await.assert_ok();
        app.clock.advance_ms(60_000);
        app.get("/v1/cache/k").await.assert_miss();
    }
}

#[tokio::test]
async fn changing_the_deadline_needs_a_live_entry_and_a_future_rule() {
    let app = TestApp::start().await;
    app.get("/v1/ttl/k").await.assert_miss();
    app.put("/v1/ttl/k?ttl=1h", "").await.assert_miss();

    app.put("/v1/cache/k?ttl=1h", "v").await.assert_ok();
    for query in ["", "?tz=UTC", "?expires=keep"] {
        let refused = app.put(&format!("/v1/ttl/k{query}"), "").await;
        refused.assert_problem(400, "invalid_request");
    }
    app.put("/v1/ttl/k?at=2027-01-01", "").await.assert_problem(422, "deadline_passed");
    app.get("/v1/ttl/k").await.assert_deadline("2027-01-03T13:00:00Z");
}

#[tokio::test]
async fn redis_ttl_follows_each_change_of_deadline() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k?ttl=1h", "v").await.assert_ok();
    assert!((3_500_000..=3_601_000).contains(&redis_ttl_ms(&app, "k")));

    let permanent = app.put("/v1/ttl/k?expires=never", "").await;
    permanent.assert_fields(json!({"expires_at": null}));
    assert_eq!(redis_ttl_ms(&app, "k"), -1);

    app.put("/v1/ttl/k?ttl=2h", "").await.assert_ok();
    assert!((7_100_000..=7_201_000).contains(&redis_ttl_ms(&app, "k")));
    app.put("/v1/cache/k?expires=keep", "w").await.assert_ok();
    assert!((7_100_000..=7_201_000).contains(&redis_ttl_ms(&app, "k")));
}

#[tokio::test]
async fn redis_frees_entries_that_share_a_deadline_over_the_next_five_minutes() {
    let app = TestApp::start().await;
    app.fill("k", 100, json!({"expires": "midnight"})).await;
    let minutes_late: BTreeSet<i64> =
        (0..100).map(|number| redis_ttl_ms(&app, &format!("k{number}")) / 60_000 - 12 * 60).collect();
    assert!(minutes_late.len() >= 4, "{minutes_late:?}");
    assert!(minutes_late.iter().all(|minute| (-1..=5).contains(minute)), "{minutes_late:?}");
}
