//! A negative increment with `from` goes only to the window that was charged.

use serde_json::json;

use crate::support::*;

async fn refund(app: &Client, counter: &str, from: &str) -> Response {
    app.post(&format!("{counter}&by=-1&from=2027-01-03T{from}Z")).await
}

#[tokio::test]
async fn window_of_a_ttl_starts_with_its_counter() {
    let app = TestApp::start().await;
    let counter = "/v1/counters/k?max=2&ttl=1s&notify=true";
    for wait_ms in [700, 500] {
        app.post(counter).await.assert_ok();
        app.clock.advance_ms(wait_ms);
    }
    refund(&app, counter, "12:00:00.700").await.assert_problem(422, "deadline_passed");
    app.post(counter).await.assert_fields(json!({"value": 1}));
    refund(&app, counter, "12:00:00.700").await.assert_problem(422, "deadline_passed");
    app.get("/v1/cache/k").await.assert_body("1").assert_no_header("content-encoding");
    app.put("/v1/cache/k?expires=keep", "1").await.assert_ok();
    refund(&app, counter, "12:00:00.700").await.assert_problem(422, "deadline_passed");
    refund(&app, counter, "12:00:01.200").await.assert_fields(json!({"value": 0}));
}

#[tokio::test]
async fn calendar_window_starts_with_its_period() {
    let app = TestApp::at("2027-01-03T12:00:00.900Z").await;
    for counter in ["/v1/counters/a?expires=midnight", "/v1/counters/b?expires=midnight&groups=g"] {
        app.post(&format!("{counter}&by=2")).await.assert_ok();
        refund(&app, counter, "12:00:00").await.assert_fields(json!({"value": 1}));
        refund(&app, counter, "00:00:00").await.assert_fields(json!({"value": 0}));
    }
}

#[tokio::test]
async fn calendar_window_starts_again_at_a_cut_off() {
    let app = TestApp::start().await;
    let counter = "/v1/counters/k?expires=midnight&groups=g";
    app.post(counter).await.assert_ok();
    app.clock.advance_ms(500);
    app.post("/v1/groups/g/cutoff").await.assert_ok();
    refund(&app, counter, "12:00:00").await.assert_problem(422, "deadline_passed");
    app.set_clock("2027-01-03T13:00:00.500Z");
    app.post(counter).await.assert_fields(json!({"value": 1}));
    refund(&app, counter, "12:00:00").await.assert_problem(422, "deadline_passed");
    refund(&app, counter, "13:00:00").await.assert_fields(json!({"value": 0}));
}

#[tokio::test]
async fn window_lasts_through_the_grace_of_a_cut_off() {
    let app = TestApp::at("2027-01-03T11:59:59.500Z").await;
    app.put_json("/v1/groups/ruled", json!({"at": NOON, "grace": "1m"})).await.assert_ok();
    let counters = ["/v1/counters/a?expires=midnight&groups=ruled", "/v1/counters/b?expires=midnight&groups=tag"];
    for counter in counters {
        app.post(&format!("{counter}&by=5")).await.assert_ok();
    }
    app.set_clock(NOON);
    app.post("/v1/groups/tag/cutoff?grace=1m").await.assert_ok();
    app.set_clock("2027-01-03T12:00:30Z");
    for counter in counters {
        refund(&app, counter, "11:59:59").await.assert_fields(json!({"value": 4}));
    }
    app.set_clock("2027-01-03T12:02:00Z");
    for counter in counters {
        app.post(counter).await.assert_fields(json!({"value": 1}));
        refund(&app, counter, "12:00:30").await.assert_problem(422, "deadline_passed");
    }
}
