//! Freeing the log: on demand, and after the clock was wrong.

use serde_json::json;

use super::webhooks::await_status;
use crate::support::*;

async fn kept(app: &Client) -> Vec<String> {
    column(&app.events_after(None).await, "key")
}

#[tokio::test]
async fn events_are_deleted_through_an_id_or_now() {
    let app = TestApp::start().await;
    app.delete("/v1/admin/events?through=now").await.assert_fields(json!({"deleted": 0}));
    app.emit(&["a", "b", "c"]).await;
    let ids = column(&app.await_events(3).await, "id");

    let path = format!("/v1/admin/events?through={}", ids[1]);
    app.delete(&path).await.assert_fields(json!({"deleted": 2}));
    app.delete(&path).await.assert_fields(json!({"deleted": 0}));
    assert_eq!(kept(&app).await, ["c"]);
    app.get(&format!("/v1/events?after={}", ids[0])).await.assert_problem(410, "cursor_expired");

    app.delete("/v1/admin/events?through=now").await.assert_fields(json!({"deleted": 1}));
    app.emit(&["d"]).await;
    assert_eq!(column(&app.events_after(Some(&ids[2])).await, "key"), ["d"]);
}

#[tokio::test]
async fn deleting_events_needs_a_place_within_the_log() {
    let app = TestApp::start().await;
    app.emit(&["a"]).await;
    for query in ["", "through=", "through=yesterday", "through=9999999999999-1"] {
        app.delete(&format!("/v1/admin/events?{query}")).await.assert_invalid("through");
    }
    assert_eq!(kept(&app).await, ["a"]);
}

#[tokio::test]
async fn deleting_events_frees_a_full_redis_and_moves_the_webhook_that_held_them() {
    let receiver = Receiver::start(Reply::Status(503)).await;
    let app = TestApp::builder().config(&receiver.config("billing")).start().await;
    app.fill("k", 5000, json!({"ttl": "1s", "notify": true})).await;
    app.clock.advance_ms(1000);
    await_status(&app, |status| status["backlog"] == 5000 && !status["last_error"].is_null()).await;
    app.make_redis_full();

    app.delete("/v1/admin/events?through=now").await.assert_fields(json!({"deleted": 5000}));
    let status = &app.get("/v1/admin/webhooks").await.json()["webhooks"][0];
    assert_fields(status, json!({"backlog": 0, "last_error": null}));
    let length = |log: &String| app.redis.command::<usize>(&["XLEN", log]);
    wait_until("no event is stored", || app.redis.keys("curfew:*}events").iter().map(length).sum::<usize>() == 0);

    app.configure_redis("maxmemory", "0");
    receiver.reply(Reply::Status(200));
    app.emit(&["next"]).await;
    assert_eq!(receiver.await_accepted(1).await.last().unwrap()["key"], "next");
}

/// A service that recorded `early` while its clock ran 56 days ahead, and whose clock is right again.
async fn app_after_a_wrong_time() -> TestApp {
    let app = TestApp::builder().flags(&["--event-retention", "2h"]).start().await;
    app.clock.advance_ms(56 * DAY);
    app.emit(&["early"]).await;
    app.clock.advance_ms(-56 * DAY);
    app
}

#[tokio::test]
async fn events_after_a_wrong_time_stay_for_their_retention_and_no_longer() {
    let mut app = app_after_a_wrong_time().await;
    app.emit(&["old 1", "old 2", "old 3"]).await;
    app.clock.advance_ms(HOUR);
    app.emit(&["recent 1", "recent 2"]).await;
    app.kill();

    app.clock.advance_ms(HOUR + MINUTE);
    app.restart().await;
    eventually("the old events go", async || kept(&app).await == ["recent 1", "recent 2"]).await;
    app.clock.advance_ms(HOUR);
    eventually("the rest go", async || kept(&app).await.is_empty()).await;
}

#[tokio::test]
async fn events_of_a_wrong_time_go_even_if_no_other_follows() {
    let app = app_after_a_wrong_time().await;
    let wrong_time = app.clock.now() + 56 * DAY;
    eventually("the event goes", async || {
        app.clock.advance_ms(10 * MINUTE);
        kept(&app).await.is_empty()
    })
    .await;
    assert!(app.clock.now() < wrong_time);
}

#[tokio::test]
async fn a_webhook_last_served_at_a_wrong_time_lets_go_once_it_is_removed() {
    let receiver = Receiver::start(Reply::Status(503)).await;
    let app = TestApp::builder().at("2028-01-03T12:00:00Z").config(&receiver.config("billing"));
    let mut app = app.start().await;
    app.emit(&["owed"]).await;
    receiver.await_requests(1).await;
    app.kill();

    let app = TestApp::builder().flags(&["--event-retention", "1h"]).start_on(app.redis.clone()).await;
    eventually("the event goes", async || {
        app.clock.advance_ms(10 * MINUTE);
        kept(&app).await.is_empty()
    })
    .await;
}
