//! Records expiry events as their deadlines come, wakes their readers, and drops old ones.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::every;
use crate::{config::Settings, store::Store};

const RECORD_EVERY: Duration = Duration::from_millis(100);
const WATCH_EVERY: Duration = Duration::from_millis(50);
const TRIM_EVERY: Duration = Duration::from_millis(500);
/// Across all partitions, so that readers never wait behind more than this many slices.
const SLICES_UNDER_WAY: usize = 2;

/// Each partition has a loop of its own, so that a primary that is down delays no other's events.
pub async fn record(store: Store) {
    let partitions = loop {
        match store.topology.partitions() {
            Ok(partitions) => break partitions,
            Err(_) => tokio::time::sleep(RECORD_EVERY).await,
        }
    };
    let (store, turns) = (&store, &Semaphore::new(SLICES_UNDER_WAY));
    join_all(partitions.map(|partition| every(RECORD_EVERY, "recording events", move || store.reap(partition, turns))))
        .await;
}

pub async fn watch_log(store: Store) {
    every(WATCH_EVERY, "watching the event log", || async { store.log_end().await.map(drop) }).await;
}

pub async fn trim(store: Store, settings: Settings) {
    let webhooks: Vec<_> = settings.webhooks.iter().map(|webhook| &*webhook.name).collect();
    every(TRIM_EVERY, "trimming the event log", || store.trim_log(settings.event_retention, &webhooks)).await;
}
