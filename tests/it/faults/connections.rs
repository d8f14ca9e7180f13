//! Connections to Redis that are cut at each point of an exchange, or closed while idle.

use std::sync::Arc;

use serde_json::json;

use super::assert_within;
use crate::support::*;

const INCREMENT: &str = "/v1/counters/marked?ttl=1d";

async fn behind_a_proxy() -> (TestApp, Proxy) {
    let redis = Arc::new(Backend::single(&[]));
    let proxy = Proxy::to(redis.primaries()[0]).await;
    let settings = TestApp::builder().flags(&["--redis-url", &proxy.url()]);
    (settings.start_on(redis).await, proxy)
}

/// Sends a second increment through `cut`, and returns its answer and the count afterwards.
async fn increment_through(cut: Cut) -> (Response, String) {
    let (app, proxy) = behind_a_proxy().await;
    app.post(INCREMENT).await.assert_ok();
    proxy.cut_next(cut, "marked");
    let answer = app.post(INCREMENT).await;
    proxy.wait_for_the_cut().await;
    let count = app.get("/v1/cache/marked").await.assert_ok().text();
    (answer, count)
}

#[tokio::test]
async fn write_that_never_reached_redis_is_not_acknowledged() {
    for cut in [Cut::BeforeRequest, Cut::DuringRequest] {
        let (answer, count) = increment_through(cut).await;
        answer.assert_problem(504, "outcome_unknown");
        assert_eq!(count, "1", "{cut:?}");
    }
}

#[tokio::test]
async fn write_whose_reply_was_lost_gets_504_and_applies_once() {
    for cut in [Cut::BeforeReply, Cut::DuringReply, Cut::Silence] {
        let (answer, count) = increment_through(cut).await;
        answer.assert_problem(504, "outcome_unknown");
        assert_eq!(count, "2", "{cut:?}");
    }
}

#[tokio::test]
async fn write_whose_connection_ends_after_the_reply_is_acknowledged() {
    let (answer, count) = increment_through(Cut::AfterReply).await;
    answer.assert_ok().assert_fields(json!({"value": 2}));
    assert_eq!(count, "2");
}

#[tokio::test]
async fn idempotency_key_makes_a_504_safe_to_repeat() {
    let (app, proxy) = behind_a_proxy().await;
    app.post(INCREMENT).await.assert_ok();
    let increment = || app.post(INCREMENT).header("idempotency-key", "order-7");

    proxy.cut_next(Cut::BeforeReply, "marked");
    increment().await.assert_problem(504, "outcome_unknown");

    increment().await.assert_fields(json!({"value": 2}));
    app.get("/v1/cache/marked").await.assert_body("2");
}

#[tokio::test]
async fn large_value_cut_on_its_way_leaves_the_old_one() {
    let (app, proxy) = behind_a_proxy().await;
    app.put("/v1/cache/k", "old").await.assert_ok();
    let value = "x".repeat(1 << 20) + &"halfway".repeat(100_000);

    proxy.cut_next(Cut::DuringRequest, "halfway");
    let answer = app.put("/v1/cache/k", value).await;

    assert!(matches!(answer.status, 503 | 504), "{answer:?}");
    app.get("/v1/cache/k").await.assert_body("old");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn cuts_under_load_lose_nothing_and_apply_nothing_twice() {
    let (app, proxy) = behind_a_proxy().await;
    let load = Load::start(&app).await;

    let cuts = [Cut::BeforeRequest, Cut::DuringRequest, Cut::BeforeReply, Cut::DuringReply, Cut::AfterReply];
    for cut in cuts.repeat(3).into_iter().chain([Cut::Silence]) {
        for marker in [LOAD_READS, LOAD_WRITES] {
            proxy.cut_next(cut, marker);
            proxy.wait_for_the_cut().await;
            load.is_served().await;
        }
    }

    let audit = load.finish().await;
    audit.assert_nothing_lost();
    assert!(audit.unknown > 0, "no cut met a write: {audit:?}");
    assert_within(2, "the slowest answer", audit.slowest);
}

#[tokio::test]
async fn idle_connections_that_redis_closes_cost_no_caller_an_error() {
    let app = TestApp::start().await;
    for value in 1..=5 {
        let answer = app.post(INCREMENT).await;
        answer.assert_ok().assert_fields(json!({ "value": value }));
        assert_eq!(app.keys("/v1/cache").await, ["marked"]);

        // What `timeout` in redis.conf does, without the wait.
        let close_all = ["CLIENT", "KILL", "TYPE", "normal"];
        app.redis.command_everywhere(&close_all);
        // The service's one thread has seen the closes by the time it has answered this.
        app.get("/healthz").await.assert_ok();
    }
}
