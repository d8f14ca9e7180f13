//! Redis stopped, frozen, restarted or flushed.

use std::sync::Arc;
use std::time::Instant;

use curfew::Clock;
use futures_util::future::join_all;
use serde_json::json;

use super::assert_within;
use crate::support::*;

async fn assert_resumes(app: &TestApp) {
    let back = Instant::now();
    eventually("a write is accepted", async || app.put("/v1/cache/resumed", "v").await.status == 200).await;
    assert_within(2, "resuming", back.elapsed());
}

#[tokio::test]
async fn stopped_redis_gives_503_and_never_a_miss_or_an_empty_list() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k", "v").await.assert_ok();
    app.redis.stop();

    for path in [
        "/v1/cache/k",
        "/v1/cache/absent",
        "/v1/ttl/k",
        "/v1/cache",
        "/v1/groups",
        "/v1/groups/g",
        "/v1/groups/g/members",
        "/v1/events",
        "/v1/admin/sweeps",
        "/v1/admin/sweeps/1",
        "/v1/admin/schedules",
        "/v1/admin/eviction",
        "/v1/admin/forecast",
    ] {
        let answer = app.get(path).await;
        assert_eq!(answer.status, 503, "{path}: {answer:?}");
        answer.assert_problem(503, "unavailable");
        assert!(answer.header("retry-after").parse::<u32>().is_ok());
    }
    let results = app.batch([json!({"op": "get", "key": "k"})]).await;
    assert_fields(&results[0], json!({"status": 503, "code": "unavailable"}));
    app.get("/readyz").await.assert_status(503);
    app.get("/healthz").await.assert_ok();
}

#[tokio::test]
async fn service_starts_without_redis_and_serves_once_it_is_there() {
    let redis = Arc::new(Backend::start(&[] as &[&str]));
    redis.stop();
    let app = TestApp::builder().launch(redis, Clock::manual(NOON.parse().unwrap()));

    let refused = app.put("/v1/cache/k", "v").await;
    refused.assert_problem(503, "unavailable");

    app.redis.start_again();
    assert_resumes(&app).await;
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn restarts_under_load_lose_nothing_and_apply_nothing_twice() {
    // Redis logs each write before it answers, so what is lost is the service's doing.
    let durable = ["--appendonly", "yes", "--appendfsync", "always"];
    let app = TestApp::builder().redis_args(&durable).start().await;
    let load = Load::start(&app).await;

    for _ in 0..2 {
        let primaries = app.redis.primaries();
        primaries.into_iter().for_each(RedisServer::kill);
        load.is_failing().await;
        app.redis.start_again();
        assert_resumes(&app).await;
        load.is_served().await;
    }

    let audit = load.finish().await;
    audit.assert_nothing_lost();
    assert_within(2, "the slowest answer", audit.slowest);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn frozen_redis_is_answered_for_in_time_and_service_resumes() {
    let app = TestApp::start().await;
    let load = Load::start(&app).await;

    app.redis.freeze();
    load.is_failing().await;
    app.get("/readyz").await.assert_status(503);
    app.redis.thaw();
    assert_resumes(&app).await;

    let audit = load.finish().await;
    audit.assert_nothing_lost();
    assert_within(2, "the slowest answer", audit.slowest);
}

#[tokio::test]
async fn every_kind_of_call_gives_up_on_a_frozen_redis() {
    let app = TestApp::start().await;
    app.redis.freeze();

    let started = Instant::now();
    let calls = [
        app.put("/v1/cache/large", vec![7; 4 << 20]),
        app.get("/v1/cache"),
        app.delete("/v1/cache?prefix=k"),
        app.post("/v1/leases/k?wait=60s"),
        app.put_json("/v1/groups/g", json!({"expires": "midnight"})),
        app.post("/v1/groups/g/cutoff"),
        app.get("/v1/events?wait=60s"),
        app.post_json("/v1/admin/sweeps", json!({})),
        app.get("/v1/admin/eviction"),
        app.get("/v1/admin/forecast"),
    ];
    for answer in join_all(calls.map(|call| call.send())).await {
        assert!(matches!(answer.status, 503 | 504), "{answer:?}");
    }
    assert_within(2, "the slowest answer", started.elapsed());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn script_flush_under_load_reaches_no_caller() {
    let app = TestApp::start().await;
    let load = Load::start(&app).await;

    for _ in 0..10 {
        app.redis.command_everywhere(&["SCRIPT", "FLUSH"]);
        load.is_served().await;
    }

    load.finish().await.assert_nothing_lost().assert_no_errors();
}

#[tokio::test]
async fn large_value_written_after_script_flush_is_stored_whole() {
    let app = TestApp::start().await;
    app.put("/v1/cache/k", "old").await.assert_ok();
    let large = vec![7; 1 << 20];

    app.redis.command_everywhere(&["SCRIPT", "FLUSH"]);
    app.put("/v1/cache/k", &large).await.assert_ok();

    app.get("/v1/cache/k").await.assert_body(large);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn flushall_under_load_reaches_no_caller_as_an_error() {
    let app = TestApp::start().await;
    let load = Load::start(&app).await;

    for _ in 0..10 {
        app.redis.command_everywhere(&["FLUSHALL"]);
        load.is_served().await;
    }

    let audit = load.finish().await;
    audit.assert_no_errors();
    assert!(audit.misses > 0, "flushed entries were served: {audit:?}");
}

#[tokio::test]
async fn groups_and_events_work_after_flushall() {
    let app = TestApp::start().await;
    let rule = json!({"expires": "hour"});
    app.put_json("/v1/groups/g", rule).await.assert_ok();
    for key in ["before", "after"] {
        let path = format!("/v1/cache/{key}?ttl=1m&notify=true&groups=g");
        app.put(&path, "v").await.assert_ok();
        app.clock.advance_ms(60_000);

        let answer = app.get("/v1/events?wait=30s").await;
        let events = answer.assert_ok().array("events");
        assert_eq!(events.len(), 1, "{events:?}");
        assert_eq!(events[0]["key"], key);

        app.redis.command_everywhere(&["FLUSHALL"]);
    }
}
