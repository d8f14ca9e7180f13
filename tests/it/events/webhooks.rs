//! Webhooks: signed, in order, at least once, and independent of each other.

use serde_json::{Value, json};
use standardwebhooks::Webhook;

use crate::support::*;

pub async fn app_with(receiver: &Receiver) -> TestApp {
    let config = receiver.config("billing");
    TestApp::builder().config(&config).start().await
}

/// The first webhook's status, once `holds` is true of it.
pub async fn await_status(app: &Client, holds: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    eventually("the webhook's status changes", async || {
        status = app.get("/v1/admin/webhooks").await.json()["webhooks"][0].take();
        holds(&status)
    })
    .await;
    status
}

#[tokio::test]
async fn a_delivery_verifies_with_the_standard_webhooks_library() {
    let receiver = Receiver::start(Reply::Status(204)).await;
    // The library compares the timestamp with the real clock.
    let app = TestApp::builder().at(&jiff::Timestamp::now().to_string());
    let app = app.config(&receiver.config("billing")).start().await;
    app.emit(&["订单:1"]).await;

    let delivery = receiver.await_requests(1).await.remove(0);
    assert_eq!((&*delivery.method, &*delivery.path), ("POST", "/hook"));
    assert_eq!(delivery.headers["content-type"], "application/json");
    assert_eq!(delivery.events(), app.await_events(1).await);
    let verify = |secret| {
        let webhook = Webhook::new(secret).unwrap();
        webhook.verify(&delivery.body, &delivery.headers)
    };
    verify(WEBHOOK_SECRET).unwrap();
    verify("whsec_YW5vdGhlciBzZWNyZXQ=").unwrap_err();
}

#[tokio::test]
async fn two_replicas_deliver_the_log_in_order_and_once() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let app = app_with(&receiver).await;
    let other = app.replica().await;
    let notifying = json!({"ttl": "1s", "notify": true});
    app.fill("k", 2500, notifying).await;
    app.clock.advance_ms(1000);

    let log = app.await_events(2500).await;
    let status = await_status(&other, |status| status["backlog"] == 0).await;
    assert_eq!(receiver.await_accepted(2500).await, log);
    assert_fields(&status, json!({"name": "billing", "last_error": null}));
    assert_eq!(unix_ms(&status["last_success"]), app.clock.now());
}

#[tokio::test]
async fn a_new_webhook_starts_at_the_oldest_event_and_gets_only_its_prefix() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let app = TestApp::start().await;
    let none = app.get("/v1/admin/webhooks").await;
    none.assert_fields(json!({"webhooks": []}));
    app.emit(&["order:1", "cart:1", "order:2", "cart:2"]).await;

    let config = receiver.config("orders") + "prefix = 'order:'";
    let newer = TestApp::builder().config(&config);
    let newer = newer.launch(app.redis.clone(), app.clock.clone());
    let delivered = receiver.await_accepted(2).await;
    assert_eq!(column(&delivered, "key"), ["order:1", "order:2"]);
    await_status(&newer, |status| status["backlog"] == 0).await;
}

#[tokio::test]
async fn a_refused_delivery_is_retried_under_its_id_until_a_2xx() {
    let receiver = Receiver::start(Reply::Status(500)).await;
    let app = app_with(&receiver).await;
    app.emit(&["first"]).await;
    let status = await_status(&app, |status| !status["last_error"].is_null()).await;
    assert_fields(&status, json!({"backlog": 1, "last_success": null}));
    assert!(status["last_error"].to_string().contains("500"), "{status}");

    let tries = receiver.await_requests(2).await;
    let id = |delivery: &Delivery| delivery.headers["webhook-id"].clone();
    assert_eq!(id(&tries[0]), id(&tries[1]));

    // A receiver that drops repeated ids must not lose the event that comes meanwhile.
    app.emit(&["second"]).await;
    receiver.reply(Reply::Status(202));
    let delivered = receiver.await_accepted(2).await;
    assert_eq!(column(&delivered, "key"), ["first", "second"]);
    for delivery in receiver.await_requests(3).await {
        assert_eq!(id(&delivery) == id(&tries[0]), delivery.body == tries[0].body);
    }
    await_status(&app, |status| status["backlog"] == 0).await;
}

#[tokio::test]
async fn a_receiver_with_a_size_limit_gets_smaller_deliveries() {
    let receiver = Receiver::start(Reply::UpToBytes(10_000)).await;
    let app = app_with(&receiver).await;
    app.fill("k", 600, json!({"ttl": "1s", "notify": true})).await;
    app.clock.advance_ms(1000);

    assert_eq!(receiver.await_accepted(600).await, app.await_events(600).await);
}

#[tokio::test]
async fn a_redirect_is_a_failure_and_is_not_followed() {
    let receiver = Receiver::start(Reply::Status(307)).await;
    let app = app_with(&receiver).await;
    app.emit(&["k"]).await;

    for delivery in receiver.await_requests(2).await {
        assert_eq!(delivery.path, "/hook");
    }
    await_status(&app, |status| status["backlog"] == 1).await;
}

#[tokio::test]
async fn a_silent_webhook_delays_no_other_and_loses_nothing() {
    let silent = Receiver::start(Reply::Silence).await;
    let healthy = Receiver::start(Reply::Status(200)).await;
    let config = silent.config("a-silent") + &healthy.config("b-healthy");
    let app = TestApp::builder().config(&config).start().await;
    app.emit(&["a"]).await;
    silent.await_requests(1).await;
    app.emit(&["b", "c"]).await;

    let log = app.await_events(3).await;
    assert_eq!(healthy.await_accepted(3).await, log);
    await_status(&app, |status| status["backlog"] == 3).await;
    silent.reply(Reply::Status(200));
    assert_eq!(silent.await_accepted(3).await, log);
}

#[tokio::test]
async fn events_outlast_their_retention_until_a_dead_webhook_has_them() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let app = app_with(&receiver).await;
    app.emit(&["delivered"]).await;
    await_status(&app, |status| status["backlog"] == 0).await;
    assert!(!app.findings().await.contains(&"webhook_behind".into()));
    receiver.reply(Reply::Status(503));
    app.emit(&["owed"]).await;
    await_status(&app, |status| !status["last_error"].is_null()).await;

    app.clock.advance_ms(3 * DAY);
    let kept = async || column(&app.events_after(None).await, "key");
    eventually("the log is trimmed", async || kept().await == ["owed"]).await;
    assert!(app.findings().await.contains(&"webhook_behind".into()));

    receiver.reply(Reply::Status(200));
    assert_eq!(receiver.await_accepted(2).await[1]["key"], "owed");
    await_status(&app, |status| status["backlog"] == 0).await;
    app.clock.advance_ms(MINUTE);
    eventually("the log is empty", async || kept().await.is_empty()).await;
}

#[tokio::test]
async fn a_replica_that_does_not_know_a_webhook_keeps_its_events() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let mut app = app_with(&receiver).await;
    app.emit(&["delivered"]).await;
    await_status(&app, |status| status["backlog"] == 0).await;
    receiver.reply(Reply::Status(503));
    app.emit(&["owed"]).await;
    app.kill();

    // As in a rolling change of the config file, with the old replica the only one up for a moment.
    let older = TestApp::builder().flags(&["--event-retention", "1m"]);
    let older = older.launch(app.redis.clone(), app.clock.clone());
    older.ready().await;
    app.clock.advance_ms(2 * MINUTE);
    let trimmed = async || column(&older.events_after(None).await, "key") == ["owed"];
    eventually("only the delivered event is dropped", trimmed).await;
}

#[tokio::test]
async fn a_webhook_that_was_removed_from_the_config_stops_holding_events() {
    let receiver = Receiver::start(Reply::Status(503)).await;
    let mut app = app_with(&receiver).await;
    app.emit(&["owed"]).await;
    receiver.await_requests(1).await;
    app.kill();

    let app = TestApp::builder().launch(app.redis.clone(), app.clock.clone());
    app.ready().await;
    app.clock.advance_ms(2 * DAY);
    let is_empty = async || app.events_after(None).await.is_empty();
    eventually("the log is empty", is_empty).await;
}

#[tokio::test]
async fn another_replica_takes_over_a_delivery_whose_sender_died() {
    let receiver = Receiver::start(Reply::Status(200)).await;
    let mut app = app_with(&receiver).await;
    app.emit(&["done"]).await;
    await_status(&app, |status| status["backlog"] == 0).await;
    receiver.reply(Reply::Silence);
    app.emit(&["under way"]).await;
    receiver.await_requests(2).await;

    let other = app.replica().await;
    app.kill();
    other.clock.advance_ms(MINUTE);
    let tries = receiver.await_requests(3).await;
    assert_eq!(column(&tries[2].events(), "key"), ["under way"]);
    receiver.reply(Reply::Status(200));
    await_status(&other, |status| status["backlog"] == 0).await;
}
