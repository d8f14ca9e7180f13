//! Records expiry events as their deadlines come, wakes their readers, and drops old ones.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::repeat::every;
use crate::{config::Settings, store::Store};

const RECORD_EVERY: Duration = Duration::from_millis(100);
const WATCH_EVERY: Duration = Duration::from_millis(50);
const TRIM_EVERY: Duration = Duration::from_millis(500);
/// Across all partitions, so that readers never wait behind more than this many chunks.
const CHUNKS_UNDER_WAY: usize = 2;

/// Each partition has a loop of its own, so that a primary that is down delays no other's events.
pub async fn record(store: Arc<Store>) {
    let partitions = loop {
        match store.namespace.partitions() {
            Ok(partitions) => break partitions,
            Err(_) => tokio::time::sleep(RECORD_EVERY).await,
        }
    };
    let store = &store;
    let turns = &Semaphore::new(CHUNKS_UNDER_WAY);
    join_all(
        partitions
            .map(|partition| every(RECORD_EVERY, "recording events", move || store.outboxes.reap(partition, turns))),
    )
    .await;
}

pub async fn watch_log(store: Arc<Store>) {
    every(WATCH_EVERY, "watching the event log", || async { store.events.end().await.map(drop) }).await;
}

pub async fn trim(store: Arc<Store>, settings: Settings) {
    let webhooks: Vec<_> = settings.webhooks.iter().map(|webhook| &*webhook.name).collect();
    let trim = || async { store.events.trim(settings.event_retention, store.webhooks.slowest(&webhooks)).await };
    every(TRIM_EVERY, "trimming the event log", trim).await;
}
