//! Some hosts bill by the command, so a replica with nothing to do sends few.

use std::time::{Duration, Instant};

use crate::support::*;

/// Covers each background job's longest pause at least once.
const WINDOW: Duration = Duration::from_secs(5);

/// Runs the binary on the real clock. A slow machine makes timers late, which can only lower the rate. A stall can
/// also bring reconnections, so one quiet window is enough.
async fn assert_idles_within(redis: Backend, most_a_second: f64) {
    let service = Process::start(&mut curfew(&redis.flags())).await;
    service.put("/v1/cache/order?ttl=1h&notify=true&groups=g", "v").await.assert_ok();
    service.post("/v1/counters/calls?ttl=1h").await.assert_ok();
    let mut observers: Vec<_> = redis.primaries().iter().map(|primary| primary.connection().unwrap()).collect();
    // Redis counts the commands inside scripts too, and each observer's last question.
    let mut processed = || -> u64 {
        let ask = |observer| redis::cmd("INFO").query::<redis::InfoDict>(observer).unwrap();
        observers.iter_mut().map(|observer| ask(observer).get::<u64>("total_commands_processed").unwrap()).sum()
    };
    tokio::time::sleep(WINDOW / 2).await;
    eventually("the replica is quiet", async || {
        let (started, before) = (Instant::now(), processed());
        tokio::time::sleep(WINDOW).await;
        let sent = processed() - before - redis.primaries().len() as u64;
        let rate = sent as f64 / started.elapsed().as_secs_f64();
        println!("{rate:.1} commands a second");
        rate <= most_a_second
    })
    .await;
}

#[tokio::test]
async fn idle_replica_sends_at_most_15_commands_a_second() {
    assert_idles_within(Backend::single(&[]), 15.0).await;
}

#[tokio::test]
async fn idle_replica_sends_at_most_150_commands_a_second_to_a_cluster() {
    assert_idles_within(Backend::Cluster(Cluster::start(&[])), 150.0).await;
}
