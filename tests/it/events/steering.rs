//! What an operator can do to a webhook: see what it refuses, move it, and change it in the config file.

use serde_json::{Value, json};

use super::webhooks::{app_with, await_status};
use crate::support::*;

async fn move_after(app: &Client, place: &str) -> Response {
    app.put_json("/v1/admin/webhooks/billing/cursor", json!({"after": place})).await
}

#[tokio::test]
async fn events_before_a_refused_one_arrive_and_those_after_it_once_it_is_skipped() {
    let receiver = Receiver::start(Reply::Refusing("k70", 422)).await;
    let app = TestApp::start().await;
    app.fill("k", 100, json!({"ttl": "1s", "notify": true})).await;
    app.clock.advance_ms(1000);
    let mut log = app.await_events(100).await;
    let bad = log.iter().position(|event| event["key"] == "k70").unwrap();
    let sender = TestApp::builder().config(&receiver.config("billing")).launch(app.redis.clone(), app.clock.clone());
    sender.ready().await;

    let status = await_status(&sender, |status| !status["refused_event"].is_null()).await;
    assert_fields(&status, json!({"refused_event": {"id": log[bad]["id"], "key": "k70"}, "backlog": 100 - bad}));
    assert_eq!(receiver.await_accepted(bad).await, log[..bad]);

    let other = sender.replica().await;
    let moved = move_after(&other, log.remove(bad)["id"].as_str().unwrap()).await;
    moved.assert_fields(json!({"name": "billing", "refused_event": null, "last_error": null}));
    assert_eq!(receiver.await_accepted(99).await, log);
}

#[tokio::test]
async fn a_webhook_that_is_moved_back_gets_those_events_again() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let app = app_with(&receiver).await;
    app.emit(&["a", "b", "c"]).await;
    let ids = column(&receiver.await_accepted(3).await, "id");

    for (place, count) in [(&*ids[0], 5), ("oldest", 8)] {
        let status = await_status(&app, |status| status["backlog"] == 0).await;
        assert_eq!(status["cursor"], ids[2]);
        move_after(&app, place).await.assert_ok();
        receiver.await_accepted(count).await;
    }
    assert_eq!(column(&receiver.await_accepted(8).await, "key"), ["a", "b", "c", "b", "c", "a", "b", "c"]);
}

#[tokio::test]
async fn a_webhook_is_moved_to_now_on_a_full_redis() {
    let receiver = Receiver::start(Reply::Status(500)).await;
    let app = app_with(&receiver).await;
    app.emit(&["a", "b"]).await;
    receiver.await_requests(1).await;
    app.make_redis_full();

    move_after(&app, "now").await.assert_fields(json!({"backlog": 0}));
}

#[tokio::test]
async fn a_webhook_can_be_moved_only_to_a_place_that_the_log_has() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let app = app_with(&receiver).await;
    app.emit(&["a", "b"]).await;
    let ids = column(&app.await_events(2).await, "id");
    app.delete("/v1/admin/events?through=now").await.assert_ok();

    move_after(&app, &ids[0]).await.assert_problem(410, "cursor_expired");
    for after in [json!("9999999999999-1"), json!("later"), json!(7), Value::Null] {
        app.put_json("/v1/admin/webhooks/billing/cursor", json!({"after": after})).await.assert_invalid("after");
    }
    app.put_json("/v1/admin/webhooks/other/cursor", json!({"after": "now"})).await.assert_problem(404, "not_found");
}

#[tokio::test]
async fn webhooks_start_change_and_stop_with_the_config_file() {
    let (old, new) = (Receiver::start(Reply::Status(200)).await, Receiver::start(Reply::Status(200)).await);
    let added = Receiver::start(Reply::Status(200)).await;
    let app = app_with(&old).await;
    app.emit(&["a"]).await;
    await_status(&app, |status| status["backlog"] == 0).await;

    std::fs::write(&app.config_file, new.config("billing") + &added.config("audit")).unwrap();
    added.await_accepted(1).await;
    app.emit(&["b"]).await;
    assert_eq!(column(&new.await_accepted(1).await, "key"), ["b"], "the same name keeps its place");

    std::fs::write(&app.config_file, added.config("audit")).unwrap();
    await_status(&app, |status| status["name"] == "audit").await;
    app.emit(&["c"]).await;
    assert_eq!(column(&added.await_accepted(3).await, "key"), ["a", "b", "c"]);
    assert_eq!((old.await_accepted(1).await.len(), new.await_accepted(1).await.len()), (1, 1));
}
