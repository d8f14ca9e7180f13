//! What the listings say of sweeps and schedules, however many more have run since.

use serde_json::json;

use crate::support::*;

async fn run_a_hundred_more(app: &TestApp) {
    for _ in 0..101 {
        app.sweep(json!({"pattern": "none"})).await;
    }
}

#[tokio::test]
async fn a_sweep_that_outlasts_a_hundred_others_is_listed_while_it_runs_and_after() {
    let app = TestApp::start().await;
    app.fill("k", 600, json!({})).await;
    let slow = json!({"select": "all", "pattern": "k*", "action": "delete", "max_keys_per_second": 1});
    app.post_json("/v1/admin/sweeps", slow).await.assert_status(202);
    run_a_hundred_more(&app).await;
    let oldest = async || app.get("/v1/admin/sweeps").await.array("sweeps").pop().unwrap();
    assert_fields(&oldest().await, json!({"id": "1", "state": "running"}));

    app.delete("/v1/admin/sweeps/1").await.assert_ok();
    app.sweep(json!({})).await;
    assert_fields(&oldest().await, json!({"id": "1", "state": "cancelled"}));
}

#[tokio::test]
async fn a_schedule_shows_its_last_run_after_the_history_has_forgotten_it() {
    let app = TestApp::start().await;
    let path = "/v1/admin/schedules/last-hour";
    let sweep = json!({"select": "all", "pattern": "*", "action": "expire", "ttl": "1h", "tz": "Asia/Shanghai"});
    let schedule = json!({"cron": "0 0 * * *", "tz": "Asia/Shanghai", "sweep": sweep});
    app.put_json(path, schedule).await.assert_fields(json!({"last_run": null, "last_state": null}));
    app.clock.advance_ms(4 * HOUR);
    let shown = json!({"schedule": "last-hour", "expires_at": "2027-01-04T01:00:00+08:00"});
    assert_fields(&app.await_sweeps(1).await[0], shown);
    assert_fields(&app.sweep(json!({})).await, json!({"schedule": null, "expires_at": null}));

    run_a_hundred_more(&app).await;
    app.get("/v1/admin/sweeps/1").await.assert_miss();
    let last = json!({"last_sweep": "1", "last_run": "2027-01-04T00:00:00+08:00", "last_state": "done"});
    app.get(path).await.assert_fields(last);
}

#[tokio::test]
async fn a_sweep_too_large_to_store_is_refused() {
    let app = TestApp::start().await;
    let ttl = format!("1h{}1m", " ".repeat(9000));
    let body = json!({"select": "all", "pattern": "*", "action": "expire", "ttl": ttl});
    app.post_json("/v1/admin/sweeps", body).await.assert_problem(413, "too_large");
}

#[tokio::test]
async fn an_idle_replica_looks_for_sweeps_and_schedules_once_a_second_at_most() {
    let app = TestApp::start().await;
    let looks = || {
        let calls = |server: &&RedisServer| {
            let stats: String = server.command(&["INFO", "commandstats"]);
            let calls = stats.split_once("cmdstat_hkeys:calls=").and_then(|(_, rest)| rest.split_once(','));
            calls.map_or(0, |(calls, _)| calls.parse().unwrap())
        };
        app.redis.primaries().iter().map(calls).sum::<u64>()
    };
    let (started, before) = (std::time::Instant::now(), looks());
    eventually("it has looked three times", async || looks() >= before + 3).await;
    assert!(started.elapsed().as_secs() >= 1, "a slow machine only makes this longer");
}
