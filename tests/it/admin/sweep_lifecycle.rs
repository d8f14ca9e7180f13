//! A sweep as a job: starting, watching, pacing, cancelling, and surviving its replica.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

fn paced(keys_per_second: u32) -> Value {
    json!({
        "select": "all", "pattern": "*", "action": "delete",
        "max_keys_per_second": keys_per_second,
    })
}

/// Starts a sweep and returns its path once it has saved some progress.
async fn start_and_await_progress(app: &Client, body: Value) -> String {
    let answer = app.post_json("/v1/admin/sweeps", body).await;
    let path = format!("/v1/admin/{}", answer.assert_status(202).header("location"));
    let has_begun = async || app.get(&path).await.json()["changed"].as_u64() > Some(0);
    eventually("the sweep makes progress", has_begun).await;
    path
}

#[tokio::test]
async fn a_sweep_answers_202_with_a_location_that_any_replica_serves() {
    let app = TestApp::start().await;
    let other = app.replica().await;
    app.fill("k", 2000, json!({})).await;

    let answer = app.post_json("/v1/admin/sweeps?wait=50ms", paced(50)).await;
    let path = format!("/v1/admin/sweeps/{}", answer.string("id"));
    let through_gateway = url::Url::parse("https://gateway.test/cache/v1/admin/sweeps?wait=50ms").unwrap();
    let followed = through_gateway.join(answer.assert_status(202).header("location")).unwrap();
    assert_eq!(followed.as_str(), format!("https://gateway.test/cache{path}"));
    answer.assert_fields(json!({"state": "running", "finished_at": null}));

    eventually("progress shows on the other replica", async || {
        let progress = other.get(&path).await.json()["progress"].as_f64().unwrap();
        assert!((0.0..1.0).contains(&progress));
        progress > 0.0
    })
    .await;
}

#[tokio::test]
async fn the_rate_limit_holds_for_all_workers_together() {
    let app = TestApp::start().await;
    app.fill("k", 600, json!({})).await;
    let mut body = paced(500);
    body["workers"] = 8.into();

    let started = Instant::now();
    assert_eq!(app.sweep(body).await["changed"], 600);
    assert!(started.elapsed() >= Duration::from_millis(900));
}

#[tokio::test]
async fn a_sweep_is_cancelled_from_another_replica_and_stays_so() {
    let mut app = TestApp::start().await;
    let other = app.replica().await;
    app.fill("k", 5000, json!({})).await;
    let path = start_and_await_progress(&app, paced(100)).await;

    let answer = other.delete(&path).await;
    answer.assert_fields(json!({"state": "cancelled"}));
    assert_eq!(unix_ms(&answer.json()["finished_at"]), app.clock.now());
    // At this pace a running sweep deletes a key every 10 ms.
    eventually("the deleting stops", async || {
        let before = app.stored_entries();
        tokio::time::sleep(Duration::from_millis(500)).await;
        app.stored_entries() == before
    })
    .await;

    app.kill();
    other.clock.advance_ms(MINUTE);
    other.sweep(json!({})).await;
    let answer = other.get(&path).await;
    answer.assert_fields(json!({"state": "cancelled"}));
    assert!(other.stored_entries() > 1000);
}

#[tokio::test]
async fn cancelling_a_finished_or_unknown_sweep_changes_nothing() {
    let app = TestApp::start().await;
    let done = app.sweep(json!({})).await;
    let path = format!("/v1/admin/sweeps/{}", done["id"].as_str().unwrap());
    assert_eq!(app.delete(&path).await.json(), done);

    for id in ["999", "nonsense"] {
        let path = format!("/v1/admin/sweeps/{id}");
        app.delete(&path).await.assert_miss();
        app.get(&path).await.assert_miss();
    }
}

#[tokio::test]
async fn the_list_holds_the_last_100_newest_first() {
    let app = TestApp::start().await;
    let mut ids = Vec::new();
    for _ in 0..103 {
        ids.insert(0, app.sweep(json!({})).await["id"].as_str().unwrap().to_owned());
    }
    assert_eq!(column(&app.await_sweeps(100).await, "id"), ids[..100]);
}

#[tokio::test]
async fn another_replica_finishes_a_sweep_whose_own_was_killed() {
    let mut app = TestApp::start().await;
    app.fill("k", 3000, json!({})).await;
    let path = start_and_await_progress(&app, paced(1000)).await;
    app.kill();
    assert!(app.stored_entries() > 0, "the sweep ended before the kill");

    let other = app.replica().await;
    other.clock.advance_ms(MINUTE);
    let sweeps = other.await_sweeps(1).await;
    assert_eq!(sweeps, [other.get(&path).await.json()]);
    assert_eq!(sweeps[0]["state"], "done");
    assert_eq!(other.stored_entries(), 0);
}

#[tokio::test]
async fn a_resumed_sweep_goes_on_from_where_it_was() {
    let mut app = TestApp::start().await;
    app.fill("k", 3000, json!({})).await;
    let mut body = paced(1000);
    (body["action"], body["ttl"]) = ("expire".into(), "1h".into());
    let path = start_and_await_progress(&app, body).await;
    eventually("a third is done", async || app.get(&path).await.json()["changed"].as_u64() > Some(1000)).await;
    app.restart().await;
    app.clock.advance_ms(MINUTE);

    let sweep = app.await_sweeps(1).await.remove(0);
    assert_eq!(sweep["state"], "done");
    // Only the page that was under way is done again.
    assert!((3000..3600).contains(&sweep["changed"].as_u64().unwrap()), "{sweep}");
    let entries = app.entries("/v1/cache?limit=1000").await;
    let within_the_hour = |entry: &Value| entry["ttl_ms"].as_i64().unwrap() <= HOUR;
    assert!(entries.iter().all(within_the_hour));
}

#[tokio::test]
async fn a_sweep_outlasts_a_restart_of_redis() {
    let app = TestApp::start().await;
    app.fill("k", 3000, json!({})).await;
    start_and_await_progress(&app, paced(1000)).await;
    app.redis.restart();
    app.ready().await;
    app.clock.advance_ms(MINUTE);

    assert_eq!(app.await_sweeps(1).await[0]["state"], "done");
    assert_eq!(app.stored_entries(), 0);
}

#[tokio::test]
async fn a_sweeps_rule_counts_from_its_start_for_every_match() {
    let app = TestApp::start().await;
    app.fill("k", 1000, json!({"expires": "never"})).await;
    let mut body = paced(1000);
    (body["action"], body["ttl"]) = ("expire".into(), "1h".into());
    start_and_await_progress(&app, body).await;
    app.clock.advance_ms(1000);

    app.await_sweeps(1).await;
    let entries = app.entries("/v1/cache?limit=1000").await;
    assert!(entries.len() >= 1000 && entries.iter().all(|entry| entry["ttl_ms"] == HOUR - 1000));
}

#[tokio::test]
async fn no_more_than_32_sweeps_run_at_once_and_a_schedule_waits_for_its_turn() {
    let app = TestApp::start().await;
    app.fill("k", 300, json!({})).await;
    let mut slow = paced(1);
    slow["dry_run"] = true.into();
    for _ in 0..31 {
        app.post_json("/v1/admin/sweeps", slow.clone()).await.assert_status(202);
    }
    for name in ["a", "b"] {
        let schedule = json!({"cron": "* * * * * *", "sweep": slow});
        app.put_json(&format!("/v1/admin/schedules/{name}"), schedule).await.assert_ok();
    }
    app.clock.advance_ms(1000);
    let count = async || app.get("/v1/admin/sweeps").await.array("sweeps").len();
    eventually("one schedule runs", async || count().await >= 32).await;
    app.post_json("/v1/admin/sweeps", json!({})).await.assert_problem(429, "limit_reached");
    assert_eq!(count().await, 32);

    app.delete("/v1/admin/sweeps/1").await.assert_ok();
    eventually("the other one runs", async || count().await == 33).await;
}
