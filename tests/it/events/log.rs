//! Reading the event log: cursors, filters, long polls and retention.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::*;

async fn keys(app: &Client, query: &str) -> Vec<String> {
    let page = app.get(&format!("/v1/events?{query}")).await;
    column(&page.assert_ok().array("events"), "key")
}

async fn await_oldest(app: &Client, key: &str) {
    let is_oldest = async || keys(app, "limit=1").await == [key];
    eventually("older events are dropped", is_oldest).await;
}

#[tokio::test]
async fn the_log_is_read_from_the_oldest_or_after_an_id_a_cursor_or_now() {
    let app = TestApp::start().await;
    let empty = app.get("/v1/events").await.string("cursor");
    app.emit(&["a", "b"]).await;
    let now = app.get("/v1/events?after=now").await;
    assert!(now.array("events").is_empty());
    let now = now.string("cursor");
    app.emit(&["c"]).await;
    let first = app.get("/v1/events?limit=1").await;
    let id = column(&first.array("events"), "id").remove(0);

    assert_eq!(keys(&app, "").await, ["a", "b", "c"]);
    for (position, expected) in
        [(empty, vec!["a", "b", "c"]), (id, vec!["b", "c"]), (first.string("cursor"), vec!["b", "c"]), (now, vec!["c"])]
    {
        let url_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
        assert!(position.bytes().all(url_safe), "{position}");
        assert_eq!(keys(&app, &format!("after={position}")).await, expected);
    }
}

#[tokio::test]
async fn a_page_holds_100_events_by_default_and_1000_at_most() {
    let app = TestApp::start().await;
    let notifying = json!({"ttl": "1h", "notify": true});
    app.fill("k", 1100, notifying).await;
    app.clock.advance_ms(HOUR);
    app.await_events(1100).await;

    assert_eq!(keys(&app, "").await.len(), 100);
    assert_eq!(keys(&app, "limit=1000").await.len(), 1000);
}

#[tokio::test]
async fn bad_parameters_are_refused() {
    let app = TestApp::start().await;
    for query in [
        "limit=0",
        "limit=1001",
        "wait=61s",
        "wait=soon",
        "after=yesterday",
        "after=",
        "after=1-2-3",
        "after=99999999999999999999999-0",
        "cursor=now",
    ] {
        let answer = app.get(&format!("/v1/events?{query}")).await;
        answer.assert_invalid(query.split('=').next().unwrap());
    }
}

#[tokio::test]
async fn a_prefix_is_plain_text_and_its_pages_skip_nothing() {
    let app = TestApp::start().await;
    app.emit(&["a*1", "ab", "b", "a*2", "a*3", "c"]).await;
    assert_eq!(keys(&app, "prefix=").await.len(), 6);

    let first = app.get("/v1/events?prefix=a*&limit=2").await;
    assert_eq!(column(&first.array("events"), "key"), ["a*1", "a*2"]);
    let rest = format!("prefix=a*&after={}", first.string("cursor"));
    assert_eq!(keys(&app, &rest).await, ["a*3"]);
}

#[tokio::test]
async fn a_long_poll_finds_a_match_behind_thousands_of_other_events() {
    let app = TestApp::start().await;
    let notifying = json!({"ttl": "1h", "notify": true});
    app.fill("other", 3000, notifying).await;
    app.clock.advance_ms(HOUR);
    app.await_events(3000).await;
    app.emit(&["wanted"]).await;

    assert_eq!(keys(&app, "prefix=wanted&wait=30s").await, ["wanted"]);
}

#[tokio::test]
async fn a_long_poll_is_answered_by_the_first_match_from_any_replica() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    let poll = tokio::spawn(other.get("/v1/events?prefix=order:&wait=60s").send());
    app.emit(&["unrelated"]).await;
    assert!(!poll.is_finished());

    app.emit(&["order:1"]).await;
    let answer = tokio::time::timeout(PATIENCE, poll).await.unwrap().unwrap();
    assert_eq!(column(&answer.array("events"), "key"), ["order:1"]);
}

#[tokio::test]
async fn an_empty_long_poll_is_held_and_its_cursor_misses_nothing() {
    let app = TestApp::start().await;
    let started = Instant::now();
    let answer = app.get("/v1/events?after=now&wait=200ms").await;
    assert!(started.elapsed() >= Duration::from_millis(200));
    answer.assert_fields(json!({"events": []}));

    app.emit(&["next"]).await;
    let resumed = format!("after={}", answer.string("cursor"));
    assert_eq!(keys(&app, &resumed).await, ["next"]);
}

#[tokio::test]
async fn more_long_polls_than_connections_hold_up_nobody() {
    let app = TestApp::builder().flags(&["--pool-size", "4"]).start().await;
    let poll = |_| tokio::spawn(app.get("/v1/events?wait=60s").send());
    let polls: Vec<_> = (0..50).map(poll).collect();
    app.sweep(json!({})).await;
    app.emit(&["k"]).await;
    for poll in polls {
        assert_eq!(column(&poll.await.unwrap().array("events"), "key"), ["k"]);
    }
}

#[tokio::test]
async fn resuming_after_events_that_are_gone_gets_410() {
    let app = TestApp::builder().flags(&["--event-retention", "2h"]);
    let app = app.start().await;
    app.emit(&["old", "last of the old"]).await;
    app.clock.advance_ms(HOUR);
    app.emit(&["recent"]).await;
    let ids = column(&app.await_events(3).await, "id");

    app.clock.advance_ms(HOUR + MINUTE);
    await_oldest(&app, "recent").await;
    for path in ["/v1/events", "/v1/events/stream"] {
        let answer = app.get(&format!("{path}?after={}", ids[0])).await;
        answer.assert_problem(410, "cursor_expired");
    }
    assert_eq!(keys(&app, &format!("after={}", ids[1])).await, ["recent"]);
}

#[tokio::test]
async fn a_reader_that_is_up_to_date_outlives_the_whole_log() {
    let app = TestApp::start().await;
    app.emit(&["wanted", "filtered out"]).await;
    let cursor = app.get("/v1/events?prefix=wanted").await.string("cursor");
    app.clock.advance_ms(DAY + MINUTE);
    let is_empty = async || keys(&app, "").await.is_empty();
    eventually("the log is empty", is_empty).await;
    let from_empty = app.get("/v1/events").await.string("cursor");
    let from_now = app.get("/v1/events?after=now").await.string("cursor");

    app.emit(&["new"]).await;
    for cursor in [cursor, from_empty, from_now] {
        assert_eq!(keys(&app, &format!("after={cursor}")).await, ["new"]);
    }
}

#[tokio::test]
async fn a_log_over_a_quarter_of_the_memory_limit_keeps_one_hour() {
    let app = TestApp::builder().redis_args(&["--maxmemory", "24mb"]);
    let app = app.start().await;
    let large = json!({"ttl": "1m", "notify": true, "text": "x".repeat(60_000)});
    app.fill("large", 120, large).await;
    app.clock.advance_ms(MINUTE);
    app.await_events(120).await;
    let report = app.get("/v1/admin/eviction").await.json();
    assert!(report["event_log_bytes"].as_u64().unwrap() >= 120 * 60_000);

    app.clock.advance_ms(30 * MINUTE);
    app.emit(&["recent"]).await;
    assert_eq!(app.events_after(None).await.len(), 121);
    app.clock.advance_ms(31 * MINUTE);
    await_oldest(&app, "recent").await;
}

#[tokio::test]
async fn a_cursor_from_before_redis_lost_its_data_hides_no_new_event() {
    let app = TestApp::start().await;
    app.emit(&["a", "b", "c"]).await;
    let cursor = app.get("/v1/events").await.string("cursor");
    app.redis.command_everywhere(&["FLUSHALL"]);
    app.emit(&["new"]).await;

    assert_eq!(keys(&app, &format!("after={cursor}")).await, ["new"]);
}

#[tokio::test]
async fn namespaces_have_logs_of_their_own() {
    let app = TestApp::start().await;
    let neighbour = TestApp::builder().flags(&["--namespace", "neighbour"]);
    let neighbour = neighbour.start_on(app.redis.clone()).await;
    app.emit(&["ours"]).await;
    neighbour.emit(&["theirs"]).await;

    assert_eq!(keys(&app, "").await, ["ours"]);
    assert_eq!(keys(&neighbour, "").await, ["theirs"]);
}
