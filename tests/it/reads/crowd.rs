//! Midnight's crowd of readers, on a Redis with little memory to spare for replies.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::*;

const CROWD: usize = 600;

async fn start() -> TestApp {
    let redis = ["--maxmemory", "200mb", "--maxmemory-policy", "volatile-lru"];
    let app = TestApp::builder().flags(&["--threads", "4"]).redis_args(&redis).start().await;
    app.fill("bystander:", 500, json!({"ttl": "1h"})).await;
    app
}

/// Leaves each primary room for the 16 MiB of replies that a replica may ask for, and little more.
fn nearly_fill(app: &TestApp) {
    for primary in app.redis.primaries() {
        let limit = primary.info::<u64>("used_memory") + (22 << 20);
        primary.command::<()>(&["CONFIG", "SET", "maxmemory", &limit.to_string()]);
    }
}

/// Returns once every request that was sent before has reached its wait.
async fn settle(app: &TestApp, connections: usize) {
    eventually("the crowd has asked Redis", async || {
        let metrics = app.get("/metrics").await.text();
        let jobs = metrics.lines().find_map(|line| line.strip_prefix("curfew_lane_jobs_total ")).unwrap();
        jobs.parse::<usize>().unwrap() > connections && metrics.contains("curfew_lane_queue 0")
    })
    .await;
}

#[tokio::test]
async fn waiters_on_one_lease_share_one_fetch_of_the_value() {
    let app = start().await;
    let writer = app.replica().await;
    let value = "v".repeat(180_000);
    let lease = writer.post("/v1/leases/k?hold=1m").await.assert_status(201).string("lease");
    nearly_fill(&app);
    let waiters: Vec<_> = (0..CROWD).map(|_| tokio::spawn(app.post("/v1/leases/k?wait=60s").send())).collect();
    settle(&app, CROWD).await;

    let before = app.redis.info_total("total_net_output_bytes");
    writer.put(&format!("/v1/cache/k?lease={lease}"), &value).await.assert_ok();
    for waiter in waiters {
        waiter.await.unwrap().assert_body(&value);
    }
    let copies_sent = (app.redis.info_total("total_net_output_bytes") - before) / 180_000;
    assert!(copies_sent < 20, "Redis sent {copies_sent} copies");
    assert_eq!(app.redis.info_total("evicted_keys"), 0);
}

#[tokio::test]
async fn crowd_on_large_values_after_many_misses_evicts_nothing() {
    let app = start().await;
    let value = |number: usize| format!("{number:03}").repeat(80_000);
    for number in 0..100 {
        app.put(&format!("/v1/cache/big:{number}"), value(number)).await.assert_ok();
        app.get(&format!("/v1/cache/absent:{number}")).await.assert_miss();
    }
    nearly_fill(&app);
    let read = async |number: usize| _ = app.get(&format!("/v1/cache/big:{number}")).await.assert_body(value(number));
    join_all((0..CROWD).map(|caller| read(caller % 100))).await;
    assert_eq!(app.redis.info_total("evicted_keys"), 0);
}

#[tokio::test]
async fn batches_that_read_what_they_write_evict_nothing() {
    let app = start().await;
    app.put("/v1/cache/big?ttl=1h", "v".repeat(1_000_000)).await.assert_ok();
    nearly_fill(&app);
    let batch = || [json!({"op": "set_ttl", "key": "big", "ttl": "2h"}), json!({"op": "get", "key": "big"})];
    for results in join_all((0..30).map(|_| app.batch(batch()))).await {
        assert_eq!(results[1]["text"].as_str().map(str::len), Some(1_000_000));
    }
    assert_eq!(app.redis.info_total("evicted_keys"), 0);
}

#[tokio::test]
async fn batch_that_reads_what_it_writes_keeps_its_order_across_sizes() {
    let app = start().await;
    let values = [10, 5_000, 10, 7_000, 40_000, 300_000, 10, 2_000_000, 5_000].map(|size| "v".repeat(size));
    let put_then_get = |value| [json!({"op": "put", "key": "k", "text": value}), json!({"op": "get", "key": "k"})];
    let results = app.batch(values.iter().flat_map(put_then_get)).await;
    for (value, pair) in values.iter().zip(results.chunks(2)) {
        assert!(pair[1]["text"] == *value && pair[0]["etag"] == pair[1]["etag"], "{} bytes", value.len());
    }
}

#[tokio::test]
async fn waiters_on_many_keys_each_get_their_own_value() {
    let app = start().await;
    let writer = app.replica().await;
    let path = |number: usize, query: &str| format!("/v1/leases/k{number}?{query}");
    for number in 0..CROWD / 2 {
        writer.post(&path(number, "hold=1m")).await.assert_status(201);
    }
    let waiters: Vec<_> =
        (0..CROWD / 2).map(|number| tokio::spawn(app.post(&path(number, "wait=60s")).send())).collect();
    settle(&app, CROWD / 2).await;
    writer.batch((0..CROWD / 2).map(|number| json!({"op": "put", "key": format!("k{number}"), "json": number}))).await;
    for (number, waiter) in waiters.into_iter().enumerate() {
        waiter.await.unwrap().assert_body(number.to_string());
    }
}
