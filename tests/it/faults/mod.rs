//! What callers see while Redis, the network, a replica or other callers misbehave.
//!
//! These tests print what they measure: add `--nocapture` to read it. Most run on several threads,
//! so that the load goes on while the test itself waits for a Redis.

mod connections;
mod failover;
pub mod full_redis;
mod idle;
mod layout;
mod outages;
#[cfg(target_os = "linux")] // Peak memory is read from /proc.
mod overload;
mod readiness;
mod rented_redis;
mod replicas;
mod resharding;
mod rolling_restart;
mod secured_redis;

use std::collections::HashSet;
use std::time::Duration;

use crate::support::{Client, eventually};

/// How much later than promised a busy test machine may make an answer.
const ALLOWANCE: Duration = Duration::from_secs(2);

#[track_caller]
fn assert_within(promised_seconds: u64, what: &str, took: Duration) {
    println!("{what}: {} ms", took.as_millis());
    let limit = Duration::from_secs(promised_seconds) + ALLOWANCE;
    assert!(took < limit, "{what}: {took:?}");
}

/// Waits for `count` events, at most 1,000, and checks that no two are for the same key.
async fn assert_one_event_each(client: &Client, count: usize) {
    let mut events = Vec::new();
    eventually("every event is recorded", async || {
        let answer = client.get("/v1/events?limit=1000").await;
        if answer.status != 503 {
            events = answer.array("events");
        }
        events.len() >= count
    })
    .await;
    let keys: HashSet<_> = events.iter().map(|event| event["key"].as_str()).collect();
    assert_eq!((events.len(), keys.len()), (count, count));
}
