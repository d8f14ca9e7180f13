//! Turns deadlines that have come into events, and moves them from each partition's outbox to the log.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use redis::{Value, cmd};
use tokio::sync::Semaphore;

use super::stream::{self, Stream};
use crate::{
    domain::{Millis, event::EventId, time::deadline::Deadline},
    redis::{client::Lane, lane::KEY_WEIGHT},
    store::{
        error::Result,
        format::keys::Partition,
        lua::{REAP, RELAY},
        namespace::Namespace,
        scan::{chunks::CHUNK_KEYS, walk::Walker},
    },
};

/// How often a replica asks for the deadlines that other replicas wrote, in case those have died.
const LOOK_EVERY: Duration = Duration::from_millis(1000);
/// Every other look also checks the outbox, for events whose recorder died before it could relay them.
const CHECK_OUTBOX_AFTER: Duration = Duration::from_millis(1900);
/// Across all partitions, so that readers never wait behind more than this many chunks.
const CHUNKS_UNDER_WAY: usize = 2;
/// The longest key, with Curfew's prefix.
const MAX_REDIS_KEY_BYTES: usize = 1280;

/// The field of the first partition's state that holds the last id copied from this outbox.
pub fn copied_field(partition: Partition) -> String {
    format!("copied:{}", partition.0)
}

pub struct Outboxes {
    namespace: Arc<Namespace>,
    turns: Semaphore,
}

impl Outboxes {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self { namespace: namespace.clone(), turns: Semaphore::new(CHUNKS_UNDER_WAY) }
    }

    pub fn recorder(&self, partition: Partition) -> Recorder<'_> {
        Recorder { outboxes: self, partition, looked_at: Mutex::default(), relayed_at: Mutex::default() }
    }

    /// How long the oldest deadline that is still to be recorded has waited.
    pub async fn lag(&self) -> Result<Millis> {
        let deadlines = try_join_all(self.namespace.partitions()?.map(|partition| self.earliest(partition))).await?;
        Ok(deadlines.into_iter().min().map_or(0, |oldest| (self.namespace.now() - oldest).max(0)))
    }

    /// Puts every event that is due into the log, without waiting for the recorders.
    pub async fn record_due(&self) -> Result<()> {
        try_join_all(self.namespace.partitions()?.map(|partition| self.reap(partition))).await.map(drop)
    }

    /// The first deadline in a partition's index.
    async fn earliest(&self, partition: Partition) -> Result<Millis> {
        let names = self.namespace.keys.of(partition);
        let first = cmd("ZRANGE").arg(&names.due).arg((0, 0, "WITHSCORES")).take();
        let rows: Vec<(Vec<u8>, f64)> = self.namespace.redis.query(names.slot, Lane::Quick, first).await?;
        Ok(rows.first().map_or(Deadline::NEVER.0, |(_, deadline)| *deadline as Millis))
    }

    /// Ends all that is due in one partition.
    async fn reap(&self, partition: Partition) -> Result<()> {
        let names = self.namespace.keys.of(partition);
        let lane = Lane::Scan(CHUNK_KEYS * MAX_REDIS_KEY_BYTES);
        loop {
            let turn = self.turns.acquire().await;
            let now = self.namespace.now();
            let due = cmd("ZRANGE").arg(&names.due).arg(("-inf", now, "BYSCORE", "LIMIT", 0, CHUNK_KEYS)).take();
            let keys: Vec<Vec<u8>> = self.namespace.redis.query(names.slot, lane, due).await?;
            Walker { namespace: &self.namespace }.on_entries::<u64, _>(&REAP, &keys, |_| None::<u8>).await?;
            drop(turn);
            self.relay(partition).await?;
            if keys.len() < CHUNK_KEYS {
                return Ok(());
            }
        }
    }

    /// An event leaves its outbox only once the log has it, and the log knows which it has.
    async fn relay(&self, partition: Partition) -> Result<()> {
        let Namespace { redis, keys, .. } = &*self.namespace;
        let outbox = Stream { namespace: &self.namespace, names: keys.of(partition) };
        let home = keys.home();
        // An empty outbox costs one command, and a primary that is down gets no turn.
        while partition != Partition::HOME && outbox.first_within(EventId::default(), EventId::MAX).await?.is_some() {
            let turn = self.turns.acquire().await;
            let events = outbox.after(EventId::default(), CHUNK_KEYS).await?;
            let Some(last) = events.last().map(|event| event.id) else { break };
            let events: Vec<_> = events.iter().map(|event| (event.id.to_string(), &*event.bytes)).collect();
            let lane = Lane::Scan(KEY_WEIGHT + stream::worst_case(events.len()));
            let arguments = (self.namespace.now(), copied_field(partition), events);
            redis.eval::<Value>(home.slot, lane, &RELAY, &home.indexes(), arguments).await?;
            drop(turn);
            outbox.trim(last).await?;
        }
        Ok(())
    }
}

/// Records one partition's events. It asks Redis only when the partition's alarm rings, and once a second.
pub struct Recorder<'a> {
    outboxes: &'a Outboxes,
    partition: Partition,
    looked_at: Mutex<Option<Instant>>,
    relayed_at: Mutex<Option<Instant>>,
}

fn has_been(since: &Mutex<Option<Instant>>, span: Duration) -> bool {
    since.lock().is_none_or(|since| since.elapsed() >= span)
}

impl Recorder<'_> {
    pub async fn step(&self) -> Result<()> {
        let namespace = &self.outboxes.namespace;
        if namespace.alarms.time(self.partition) > namespace.now() && !has_been(&self.looked_at, LOOK_EVERY) {
            return Ok(());
        }
        *self.looked_at.lock() = Some(Instant::now());
        let looked = self.look().await;
        if looked.is_err() {
            (*self.looked_at.lock(), *self.relayed_at.lock()) = (None, None);
        }
        looked
    }

    async fn look(&self) -> Result<()> {
        let Self { outboxes, partition, .. } = *self;
        let namespace = &outboxes.namespace;
        let expected = namespace.alarms.take(partition);
        let earliest = outboxes.earliest(partition).await?;
        // If that is due now, the next step looks again, and learns the deadline after it.
        namespace.alarms.set(partition, earliest);
        if earliest <= namespace.now() {
            outboxes.reap(partition).await?;
        } else if earliest > expected || has_been(&self.relayed_at, CHECK_OUTBOX_AFTER) {
            // A deadline that has left the index may have left an event, as when a late write replaces its entry.
            outboxes.relay(partition).await?;
        } else {
            return Ok(());
        }
        *self.relayed_at.lock() = Some(Instant::now());
        Ok(())
    }
}
