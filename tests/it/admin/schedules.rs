//! Schedules: a sweep for each occurrence of a cron pattern, once.

use serde_json::{Value, json};

use crate::support::*;

const PATH: &str = "/v1/admin/schedules/nightly";

/// First due four hours after [`NOON`].
fn nightly() -> Value {
    let sweep = json!({"select": "all", "pattern": "cache:*", "action": "delete"});
    json!({"cron": "0 0 * * *", "tz": "Asia/Shanghai", "sweep": sweep})
}

/// How many sweeps there are besides the witnesses' own, after the scheduler has made a whole
/// pass at the present time. Moves the clock by 2 s.
async fn settled_runs(app: &TestApp) -> usize {
    let witness = "/v1/admin/schedules/witness";
    let body = json!({"cron": "* * * * * *", "sweep": {"pattern": "witness"}});
    app.put_json(witness, body).await.assert_ok();
    for _ in 0..2 {
        let before = app.get(witness).await.json()["last_sweep"].take();
        app.clock.advance_ms(1000);
        let has_run = async || app.get(witness).await.json()["last_sweep"] != before;
        eventually("the witness runs", has_run).await;
    }
    app.delete(witness).await.assert_status(204);
    let sweeps = app.await_sweeps(2).await;
    let is_witness = |sweep: &&Value| sweep["pattern"] == "witness";
    sweeps.len() - sweeps.iter().filter(is_witness).count()
}

#[tokio::test]
async fn a_schedule_is_stored_shown_listed_and_deleted_on_any_replica() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    let stored = app.put_json(PATH, nightly()).await;
    stored.assert_ok().assert_fields(json!({
        "name": "nightly", "cron": "0 0 * * *", "tz": "Asia/Shanghai",
        "next_run": "2027-01-04T00:00:00+08:00", "last_sweep": null,
    }));
    assert_fields(&stored.json()["sweep"], nightly()["sweep"].take());

    assert_eq!(other.get(PATH).await.json(), stored.json());
    let list = other.get("/v1/admin/schedules").await;
    assert_eq!(list.array("schedules"), [stored.json()]);

    other.delete(PATH).await.assert_status(204);
    app.get(PATH).await.assert_miss();
    app.clock.advance_ms(DAY);
    assert_eq!(settled_runs(&app).await, 0);
}

#[tokio::test]
async fn a_bad_schedule_is_refused_when_it_is_stored_and_not_at_night() {
    let app = TestApp::start().await;
    for body in [
        json!({"sweep": {}}),
        json!({"cron": "0 0 * * *"}),
        json!({"cron": "at night", "sweep": {}}),
        json!({"cron": "0 0 30 2 *", "sweep": {}}),
        json!({"cron": "0 0 * * *", "tz": "CST", "sweep": {}}),
        json!({"cron": "0 0 * * *", "zone": "UTC", "sweep": {}}),
        json!({"cron": "0 0 * * *", "sweep": {"patern": "cache:*"}}),
        json!({"cron": "0 0 * * *", "sweep": {"select": "all"}}),
    ] {
        let answer = app.put_json(PATH, body).await;
        answer.assert_problem(400, "invalid_request");
    }
    app.get(PATH).await.assert_miss();
}

#[tokio::test]
async fn a_schedule_runs_at_its_time_and_names_its_last_sweep() {
    let app = TestApp::start().await;
    app.store("cache:a?expires=never").await;
    app.put_json(PATH, nightly()).await.assert_ok();
    app.clock.advance_ms(4 * HOUR - 2001);
    assert_eq!(settled_runs(&app).await, 0);

    app.clock.advance_ms(1);
    let sweep = app.await_sweeps(3).await.remove(0);
    assert_fields(&sweep, json!({"state": "done", "sample": ["cache:a"]}));
    app.get("/v1/cache/cache:a").await.assert_miss();
    let fields = json!({"last_sweep": sweep["id"], "next_run": "2027-01-05T00:00:00+08:00"});
    app.get(PATH).await.assert_fields(fields);
}

#[tokio::test]
async fn three_replicas_run_each_occurrence_once_though_one_starts_late() {
    let app = TestApp::start().await;
    let _second = app.replica().await;
    app.put_json(PATH, nightly()).await.assert_ok();
    app.clock.advance_ms(4 * HOUR);
    app.await_sweeps(1).await;

    let late = app.replica().await;
    for occurrences in 2..=4 {
        app.clock.advance_ms(DAY);
        late.await_sweeps(occurrences).await;
    }
    assert_eq!(settled_runs(&late).await, 4);
}

#[tokio::test]
async fn occurrences_missed_in_a_three_day_outage_run_once_in_all() {
    let mut app = TestApp::start().await;
    app.put_json(PATH, nightly()).await.assert_ok();
    app.kill();
    app.clock.advance_ms(3 * DAY);
    app.restart().await;
    let _second = app.replica().await;

    assert_eq!(settled_runs(&app).await, 1);
    let answer = app.get(PATH).await;
    answer.assert_fields(json!({"next_run": "2027-01-07T00:00:00+08:00"}));
}

#[tokio::test]
async fn storing_a_schedule_again_neither_repeats_nor_skips_an_occurrence() {
    let app = TestApp::start().await;
    app.put_json(PATH, nightly()).await.assert_ok();
    // As a deployment script would, in the very millisecond, before the scheduler has looked.
    app.clock.advance_ms(4 * HOUR);
    app.put_json(PATH, nightly()).await.assert_ok();
    let sweep = app.await_sweeps(1).await.remove(0);

    let answer = app.put_json(PATH, nightly()).await;
    answer.assert_fields(json!({"last_sweep": sweep["id"]}));
    assert_eq!(settled_runs(&app).await, 1);
}

#[tokio::test]
async fn a_changed_schedule_forgets_its_old_time() {
    let app = TestApp::start().await;
    app.put_json(PATH, nightly()).await.assert_ok();
    let mut later = nightly();
    later["cron"] = "0 3 * * *".into();
    app.put_json(PATH, later).await.assert_ok();

    app.clock.advance_ms(4 * HOUR);
    assert_eq!(settled_runs(&app).await, 0);
    app.clock.advance_ms(3 * HOUR);
    assert_eq!(settled_runs(&app).await, 1);
}

#[tokio::test]
async fn a_scheduled_rule_counts_from_each_run() {
    let app = TestApp::start().await;
    app.store("k?expires=never").await;
    let mut body = nightly();
    body["sweep"] = json!({"select": "all", "pattern": "*", "action": "expire", "ttl": "2d"});
    app.put_json(PATH, body).await.assert_ok();

    for runs in 1..=2 {
        app.clock.advance_ms(DAY);
        app.await_sweeps(runs).await;
        assert_eq!(app.ttl_ms("k").await, Some(2 * DAY));
    }
}

#[tokio::test]
async fn a_schedule_keeps_the_zone_of_the_server_that_stored_it() {
    let mut shanghai = TestApp::builder().flags(&["--timezone", "Asia/Shanghai"]).start().await;
    let body = json!({"cron": "0 0 * * *", "sweep": {}});
    shanghai.put_json(PATH, body).await.assert_ok();
    shanghai.kill();

    let utc = TestApp::builder().start_on(shanghai.redis.clone()).await;
    utc.clock.advance_ms(4 * HOUR);
    utc.await_sweeps(1).await;
    let answer = utc.get(PATH).await;
    answer.assert_fields(json!({"next_run": "2027-01-05T00:00:00+08:00"}));
}

#[tokio::test]
async fn a_scheduled_clean_up_runs_on_a_full_redis() {
    let app = TestApp::start().await;
    app.fill("cache:", 100, json!({})).await;
    app.put_json(PATH, nightly()).await.assert_ok();
    app.make_redis_full();
    app.clock.advance_ms(4 * HOUR);
    assert_eq!(app.await_sweeps(1).await[0]["changed"], 100);
}
