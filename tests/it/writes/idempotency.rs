//! Increments that repeat an `Idempotency-Key`.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

async fn increment(app: &Client, key_and_query: &str, idempotency_key: &str) -> Response {
    let request = app.post(&format!("/v1/counters/{key_and_query}"));
    request.header("idempotency-key", idempotency_key).await
}

#[tokio::test]
async fn repeat_gets_the_first_value_and_adds_nothing() {
    let app = TestApp::start().await;
    for (name, value) in [("a", 1), ("b", 2), ("a", 1), ("b", 2)] {
        increment(&app, "k?ttl=1h", name).await.assert_ok().assert_fields(json!({ "value": value }));
    }
    let repeat = json!({"op": "increment", "key": "k", "ttl": "1h", "idempotency_key": "a"});
    assert_fields(&app.batch([repeat]).await[0], json!({"status": 200, "value": 1}));
    app.get("/v1/cache/k").await.assert_body("2");
    assert_eq!(app.keys("/v1/cache").await, ["k"]);
}

#[tokio::test]
async fn racing_repeats_on_two_replicas_apply_once() {
    let first = TestApp::start().await;
    let replicas = [&first, &first.replica().await];
    let repeats = (0..50).map(|number| increment(replicas[number % 2], "k?ttl=1h", "order-7"));
    for answer in join_all(repeats).await {
        answer.assert_ok().assert_fields(json!({"value": 1}));
    }
    first.get("/v1/cache/k").await.assert_body("1");
}

#[tokio::test]
async fn idempotency_key_belongs_to_one_counter() {
    let app = TestApp::start().await;
    for (key, name) in [("a", "b:c"), ("a:b", "c"), ("x", "c"), ("ab", "c"), ("a", "bc")] {
        increment(&app, &format!("{key}?ttl=1h"), name).await.assert_ok();
    }
    for (key, count) in [("a", "2"), ("a:b", "1"), ("x", "1"), ("ab", "1")] {
        app.get(&format!("/v1/cache/{key}")).await.assert_body(count);
    }
}

#[tokio::test]
async fn refused_increment_is_not_remembered() {
    let app = TestApp::start().await;
    increment(&app, "k?ttl=1h&max=0", "a").await.assert_status(429);
    increment(&app, "k?ttl=1h&max=1", "a").await.assert_ok();
    app.get("/v1/cache/k").await.assert_body("1");
}

#[tokio::test]
async fn repeat_of_the_step_that_used_up_the_quota_still_succeeds() {
    let app = TestApp::start().await;
    for _ in 0..2 {
        let answer = increment(&app, "k?ttl=1h&max=1", "a").await;
        answer.assert_ok().assert_fields(json!({"value": 1, "remaining": 0}));
    }
}

#[tokio::test]
async fn repeat_after_midnight_is_not_charged_to_the_new_day() {
    let app = TestApp::at("2027-01-03T23:59:00Z").await;
    increment(&app, "k?expires=midnight&by=5", "a").await.assert_ok();
    app.set_clock("2027-01-04T00:01:00Z");
    let repeat = increment(&app, "k?expires=midnight&by=5", "a").await;
    repeat.assert_ok().assert_fields(json!({"value": 5}));
    app.get("/v1/cache/k").await.assert_miss();
}

#[tokio::test]
async fn idempotency_key_is_forgotten_after_ten_minutes() {
    let app = TestApp::start().await;
    for (wait_ms, value) in [(0, 1), (599_999, 1), (2, 2)] {
        app.clock.advance_ms(wait_ms);
        increment(&app, "k?ttl=1h", "a").await.assert_fields(json!({ "value": value }));
    }
}

#[tokio::test]
async fn only_a_repeat_is_marked_and_another_step_with_its_key_is_refused() {
    let app = TestApp::start().await;
    increment(&app, "k?ttl=1h", "a").await.assert_ok().assert_no_header("idempotent-replayed");
    increment(&app, "k?ttl=1h&by=-1", "a").await.assert_problem(422, "idempotency_mismatch");
    increment(&app, "k?ttl=59m&by=1&max=5", "a").await.assert_ok().assert_header("idempotent-replayed", "true");
    app.get("/v1/cache/k").await.assert_body("1");
}

#[tokio::test]
async fn header_of_a_batch_stands_for_each_operation_without_a_key() {
    let app = TestApp::start().await;
    let step = json!({"op": "increment", "key": "k", "ttl": "1h"});
    let keyed = json!({"op": "increment", "key": "k", "ttl": "1h", "idempotency_key": "own"});
    let batch = json!({"operations": [step, step, keyed, {"op": "charge", "key": "q", "day": 9}]});
    for (header, values, replayed) in
        [("a", [1, 2, 3], [false; 4]), ("a", [1, 2, 3], [true; 4]), ("b", [4, 5, 3], [false, false, true, false])]
    {
        let results =
            app.post_json("/v1/batch", batch.clone()).header("idempotency-key", header).await.array("results");
        assert_eq!(Vec::from_iter(results[..3].iter().map(|result| &result["value"])), values);
        assert_eq!(Vec::from_iter(results.iter().map(|result| result["replayed"] == true)), replayed);
    }
}

#[tokio::test]
async fn repeat_on_a_full_redis_gets_its_first_value() {
    let app = TestApp::start().await;
    increment(&app, "k?ttl=1h&by=7", "a").await.assert_ok();
    super::leave_no_room(&app);
    increment(&app, "k?ttl=1h&by=7", "a").await.assert_ok().assert_fields(json!({"value": 7}));
    increment(&app, "k?ttl=1h&by=7", "b").await.assert_problem(507, "out_of_memory");
    app.get("/v1/cache/k").await.assert_body("7");
}
