//! `--test-clock`: a clock that users' tests move through the API.

use std::sync::Arc;

use curfew::Clock;
use serde_json::{Value, json};

use crate::support::*;

const CLOCK: &str = "/v1/admin/clock";

async fn app() -> TestApp {
    TestApp::builder().flags(&["--test-clock"]).start().await
}

async fn move_clock(app: &Client, body: Value) -> String {
    app.post_json(CLOCK, body).await.assert_ok().string("now")
}

async fn await_time(app: &Client, now: &str) {
    eventually(&format!("the clock shows {now}"), async || app.get(CLOCK).await.string("now").starts_with(now)).await;
}

#[tokio::test]
async fn any_service_shows_its_time_but_only_one_for_tests_moves_it() {
    let app = TestApp::start().await;
    app.post_json(CLOCK, json!({"advance": "1h"})).await.assert_problem(403, "forbidden");
    assert_eq!(app.get(CLOCK).await.string("now"), "2027-01-03T12:00:00+00:00");
}

#[tokio::test]
async fn every_replica_follows_and_what_is_due_fires() {
    let app = app().await;
    let other = app.replica().await;
    app.store("order?expires=midnight&notify=true").await;
    app.put_json("/v1/admin/schedules/nightly", json!({"cron": "0 0 * * *", "sweep": {}})).await.assert_ok();

    move_clock(&app, json!({"at": "2027-01-04T07:59:59", "tz": "Asia/Shanghai"})).await;
    await_time(&other, "2027-01-03T23:59:59").await;
    other.get("/v1/cache/order").await.assert_body("v");

    assert_eq!(move_clock(&other, json!({"advance": 1})).await, "2027-01-04T00:00:00+00:00");
    other.get("/v1/cache/order").await.assert_miss();
    assert_eq!(column(&app.await_events(1).await, "key"), ["order"]);
    assert_eq!(app.await_sweeps(1).await[0]["schedule"], "nightly");
    assert_eq!(app.replica().await.get(CLOCK).await.string("now"), "2027-01-04T00:00:00+00:00");
}

#[tokio::test]
async fn moving_back_reopens_periods_and_schedules_even_by_a_second() {
    let app = app().await;
    app.put_json("/v1/admin/schedules/nightly", json!({"cron": "0 0 * * *", "sweep": {}})).await.assert_ok();
    for turn in 1..=2 {
        move_clock(&app, json!({"at": "2027-01-03T23:59:59Z"})).await;
        let counted = app.post("/v1/counters/daily?expires=midnight&notify=true").await;
        counted.assert_deadline("2027-01-04T00:00:00Z").assert_fields(json!({"value": 1}));
        move_clock(&app, json!({"advance": "1s"})).await;
        app.await_events(turn).await;
        app.await_sweeps(turn).await;
    }
}

#[tokio::test]
async fn after_a_move_back_redis_keeps_entries_until_their_deadlines_even_when_full() {
    let app = app().await;
    app.fill("k", 600, json!({"ttl": "10m"})).await;
    app.make_redis_full();
    move_clock(&app, json!({"at": "2027-01-02T12:00:00Z"})).await;
    let keys = app.redis.keys("curfew:*}e:*");
    assert_eq!(keys.len(), 600);
    assert!(keys.iter().step_by(20).all(|key| app.redis.command::<i64>(&["PTTL", key]) > DAY));
}

#[tokio::test]
async fn a_crowd_of_advances_adds_up() {
    let app = app().await;
    let other = app.replica().await;
    let moves = (0..20).map(|turn| move_clock(if turn % 2 == 0 { &app } else { &other }, json!({"advance": "1m"})));
    futures_util::future::join_all(moves).await;
    await_time(&app, "2027-01-03T12:20:00").await;
}

#[tokio::test]
async fn it_runs_on_from_where_it_was_put_and_survives_a_flush() {
    let redis = Arc::new(Backend::start(&[""; 0]));
    let app = TestApp::builder().flags(&["--test-clock"]).launch(redis, Clock::system());
    app.ready().await;
    move_clock(&app, json!({"at": "2001-02-03T23:59:59.900Z"})).await;
    await_time(&app, "2001-02-04T00:0").await;
    app.redis.command_everywhere(&["FLUSHALL"]);
    eventually("the shift is stored again", async || !app.redis.keys("curfew:*}clocks").is_empty()).await;
    await_time(&*app.replica().await, "2001-02-04T00:0").await;
}

#[tokio::test]
async fn a_bad_move_is_refused_and_moves_nothing() {
    let app = app().await;
    for (body, parameter) in [
        (json!({}), "at"),
        (json!({"at": "soon"}), "at"),
        (json!({"at": "1969-12-31"}), "at"),
        (json!({"at": "9999-01-01"}), "at"),
        (json!({"advance": "-1h"}), "advance"),
        (json!({"at": "2030-01-01", "advance": "1h"}), "advance"),
    ] {
        app.post_json(CLOCK, body).await.assert_invalid(parameter);
    }
    assert_eq!(app.get(CLOCK).await.string("now"), "2027-01-03T12:00:00+00:00");
}

#[tokio::test]
async fn a_namespace_is_for_tests_or_not_from_its_first_start() {
    let real = TestApp::start().await;
    let refusal = async |more: &[&str]| {
        let flags = [real.redis.flags(), more.iter().map(|&flag| flag.into()).collect()].concat();
        Process::refusal(&mut curfew(&flags)).await
    };
    assert!(refusal(&["--test-clock"]).await.contains("choose a new --namespace"));
    real.replica().await;

    let for_tests = TestApp::builder().flags(&["--test-clock", "--namespace", "tests"]);
    drop(for_tests.start_on(real.redis.clone()).await);
    assert!(refusal(&["--namespace", "tests"]).await.contains("add --test-clock"));
}

#[tokio::test]
async fn events_are_still_dropped_on_time_after_a_visit_to_the_future() {
    let app = TestApp::builder().flags(&["--test-clock", "--event-retention", "1h"]).start().await;
    for (count, start) in [(1, "2030-01-01"), (2, NOON)] {
        move_clock(&app, json!({"at": start})).await;
        app.store("order?ttl=1s&notify=true").await;
        move_clock(&app, json!({"advance": "1s"})).await;
        app.await_events(count).await;
    }
    move_clock(&app, json!({"advance": "2h"})).await;
    eventually("both events are dropped", async || app.events_after(None).await.is_empty()).await;
}
