//! A full Redis's error, its finding and the report say what holds the memory.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

/// Enough for the kind under test to outweigh three empty primaries.
const KEYS: usize = 20_000;

async fn run_many(app: &Client, operation: impl Fn(usize) -> Value) {
    for start in (0..KEYS).step_by(1000) {
        let results = app.batch((start..start + 1000).map(&operation)).await;
        assert!(results.iter().all(|result| result["status"] == 200), "{}", results[0]);
    }
}

/// The data's own memory, without the buffers of connections.
fn dataset(app: &TestApp) -> u64 {
    app.redis.info_total("used_memory") - app.redis.info_total("mem_clients_normal")
}

/// Fills Redis up, and checks every place that names the holder. `empty` is the dataset's size before the data came.
async fn assert_held_by(app: &TestApp, empty: u64, kind: &str, words: &[&str]) {
    let grown = dataset(app) - empty;
    app.make_redis_full();
    let report = app.get("/v1/admin/eviction").await;
    let holders = report.assert_ok().array("memory_holders");
    let largest = holders.iter().find(|holder| holder["kind"] != "other").unwrap();
    assert_eq!(largest["kind"], kind, "{holders:?}");
    assert!((grown / 2..grown * 3 / 2).contains(&largest["bytes"].as_u64().unwrap()), "{largest} of {grown}");

    let names_it = |detail: &Value| words.iter().all(|word| detail.to_string().contains(word));
    let findings = report.array("findings");
    assert!(
        findings.iter().any(|found| found["code"] == "writes_refused" && names_it(&found["detail"])),
        "{findings:?}"
    );
    eventually("the 507 names it", async || {
        let crowd = join_all((0..50).map(|_| app.put("/v1/cache/k", "v").send())).await;
        let batch = app.batch([json!({"op": "put", "key": "k", "text": "v"})]).await;
        let singles = crowd.iter().map(|answer| answer.assert_problem(507, "out_of_memory").json());
        singles.chain(batch).all(|problem| names_it(&problem["detail"]))
    })
    .await;
}

#[tokio::test]
async fn event_log_is_named() {
    let app = TestApp::start().await;
    let empty = dataset(&app);
    let text = "x".repeat(2000);
    app.fill("k", 3000, json!({"ttl": "1m", "notify": true, "text": text})).await;
    app.clock.advance_ms(MINUTE);
    eventually("all are in the log", async || app.stored_entries() == 0).await;
    app.await_events(3000).await;
    assert_held_by(&app, empty, "events", &["the event log", "DELETE /v1/admin/events?through="]).await;
}

#[tokio::test]
async fn idempotency_records_are_named() {
    let app = TestApp::start().await;
    let empty = dataset(&app);
    let increment = |n: usize| json!({"op": "increment", "key": format!("c{}", n % 500), "ttl": "1h", "idempotency_key": n.to_string()});
    run_many(&app, increment).await;
    assert_held_by(&app, empty, "idempotency_records", &["idempotency records", "10 minutes"]).await;
}

#[tokio::test]
async fn permanent_entries_are_named() {
    let app = TestApp::start().await;
    let empty = dataset(&app);
    run_many(&app, |n| json!({"op": "put", "key": n.to_string(), "text": "x".repeat(100), "expires": "never"})).await;
    assert_held_by(&app, empty, "permanent_entries", &["permanent entries", "select=no_expiry"]).await;
}

#[tokio::test]
async fn counters_are_named() {
    let app = TestApp::start().await;
    let empty = dataset(&app);
    run_many(&app, |n| json!({"op": "increment", "key": n.to_string(), "ttl": "1h"})).await;
    assert_held_by(&app, empty, "counters", &["counters", "delete some"]).await;
}
