//! Records expiry events as their deadlines come, wakes their readers, and drops old ones.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::repeat::every;
use crate::{
    config::Settings,
    store::{Store, events::Retention},
};

/// How often the clock is compared with the times of work to come. That sends nothing to Redis.
const TICK: Duration = Duration::from_millis(100);
const WATCH_EVERY: Duration = Duration::from_millis(50);
const TRIM_EVERY: Duration = Duration::from_secs(5);

/// Each partition has a loop of its own, so that a primary that is down delays no other's events.
pub async fn record(store: Arc<Store>) {
    let partitions = loop {
        match store.namespace.partitions() {
            Ok(partitions) => break partitions,
            Err(_) => tokio::time::sleep(TICK).await,
        }
    };
    let recorders: Vec<_> = partitions.map(|partition| store.outboxes.recorder(partition)).collect();
    join_all(recorders.iter().map(|recorder| every(TICK, "recording events", || recorder.step()))).await;
}

pub async fn watch_log(store: Arc<Store>) {
    every(WATCH_EVERY, "watching the event log", || store.events.watch()).await;
}

/// It also runs as soon as the clock has been moved.
pub async fn trim(store: Arc<Store>, settings: Settings) {
    let retention = Retention::new(&store.events, settings.event_retention);
    let last_done = Mutex::new(None::<(Instant, i64)>);
    let trim = || async {
        let now = store.namespace.now();
        let is_recent =
            |(done, clock): (Instant, i64)| done.elapsed().max(Duration::from_millis(now.abs_diff(clock))) < TRIM_EVERY;
        if last_done.lock().is_some_and(is_recent) {
            return Ok(());
        }
        let webhooks = settings.live.webhooks.borrow().iter().map(|webhook| webhook.name.to_string()).collect();
        retention.trim(store.webhooks.slowest(webhooks)).await?;
        *last_done.lock() = Some((Instant::now(), now));
        Ok(())
    };
    every(TICK, "trimming the event log", trim).await;
}
