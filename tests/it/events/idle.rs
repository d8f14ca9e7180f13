//! A replica asks Redis little about events while there are none, and still finds those that another left behind.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::support::*;

/// The commands that only events send while a replica is idle.
fn event_commands(app: &TestApp) -> u64 {
    let calls = |line: &str| {
        let (name, rest) = line.strip_prefix("cmdstat_")?.split_once(":calls=")?;
        ["zrange", "xrange", "xrevrange", "xtrim"]
            .contains(&name)
            .then(|| rest.split(',').next()?.parse::<u64>().ok())?
    };
    let stats = app.redis.primaries().into_iter().map(|primary| primary.command::<String>(&["INFO", "commandstats"]));
    stats.map(|stats| stats.lines().filter_map(calls).sum::<u64>()).sum()
}

#[tokio::test]
async fn an_idle_replica_asks_each_partition_for_deadlines_about_once_a_second() {
    let app = TestApp::start().await;
    app.emit(&["past"]).await;
    app.fill("later", 300, json!({"ttl": "1h", "notify": true})).await;
    let partitions = app.redis.keys("curfew:*}due").len() as f64;

    let (started, before) = (Instant::now(), event_commands(&app));
    tokio::time::sleep(Duration::from_secs(2)).await;
    let sent = (event_commands(&app) - before) as f64;
    assert!(sent <= 2.0 * partitions * (started.elapsed().as_secs_f64() + 1.0), "{sent} commands");
}

#[tokio::test]
async fn entries_whose_writer_died_are_recorded_by_another_replica() {
    let mut writer = TestApp::start().await;
    let other = writer.replica().await;
    writer.fill("k", 100, json!({"ttl": "1s", "notify": true})).await;
    writer.kill();
    other.clock.advance_ms(1000);

    other.settled_events(100).await;
}

#[tokio::test]
async fn an_event_whose_recorder_died_before_relaying_it_reaches_the_log() {
    let app = TestApp::builder().start_on(Arc::new(Backend::Cluster(Cluster::start(&[])))).await;
    app.store("stranded?expires=never").await;
    let key = app.redis.keys("curfew:*}e:stranded").remove(0);
    let record = "local key = KEYS[1]
        local event = struct.pack('<I6I6I2c0', 1, 1, #key, key) .. redis.call('GET', key)
        local outbox, state = key:gsub('e:stranded', 'events'), key:gsub('e:stranded', 'state')
        redis.call('XADD', outbox, '1-1', 'e', event)
        redis.call('HSET', state, 'last', '1-1')";
    app.redis.eval_beside(&key, record);

    assert_eq!(column(&app.await_events(1).await, "key"), ["stranded"]);
}
