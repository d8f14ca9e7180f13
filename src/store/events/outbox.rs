//! Turns deadlines that have come into events, and moves them from each partition's outbox to the log.

use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::{Value, cmd};
use tokio::sync::Semaphore;

use super::stream;
use crate::{
    domain::{Millis, event::EventId},
    redis::{client::Lane, lane::ROUND_WEIGHT},
    store::{
        error::Result,
        format::keys::Partition,
        lua::{REAP, RELAY},
        namespace::Namespace,
        scan::{chunks::CHUNK_KEYS, walk::Walker},
    },
};

pub struct Outboxes {
    namespace: Arc<Namespace>,
}

impl Outboxes {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self { namespace: namespace.clone() }
    }

    /// Ends all that is due in one partition. `turns` limits the chunks under way across partitions.
    pub async fn reap(&self, partition: Partition, turns: &Semaphore) -> Result<()> {
        let names = self.namespace.keys.of(partition);
        loop {
            let now = self.namespace.now();
            let due = cmd("ZRANGE").arg(&names.due).arg(("-inf", now, "BYSCORE", "LIMIT", 0, CHUNK_KEYS)).take();
            let keys: Vec<Vec<u8>> = self.namespace.redis.query(names.slot, Lane::Quick, due).await?;
            if !keys.is_empty() {
                let _turn = turns.acquire().await;
                Walker { namespace: &self.namespace }.on_entries::<u64, _>(&REAP, &keys, |_| None::<u8>).await?;
            }
            if partition != Partition::HOME {
                self.relay(partition, turns).await?;
            }
            if keys.len() < CHUNK_KEYS {
                return Ok(());
            }
        }
    }

    /// How long the oldest deadline that is still to be recorded has waited.
    pub async fn lag(&self) -> Result<Millis> {
        let oldest = self.namespace.partitions()?.map(|partition| {
            let names = self.namespace.keys.of(partition);
            let first = cmd("ZRANGE").arg(&names.due).arg((0, 0, "WITHSCORES")).take();
            self.namespace.redis.query::<Vec<(Vec<u8>, f64)>>(names.slot, Lane::Quick, first)
        });
        let deadlines = try_join_all(oldest).await?.into_iter().flatten().map(|(_, deadline)| deadline as Millis);
        Ok(deadlines.min().map_or(0, |oldest| (self.namespace.now() - oldest).max(0)))
    }

    /// An event leaves its outbox only once the log has it, and the log knows which it has.
    async fn relay(&self, partition: Partition, turns: &Semaphore) -> Result<()> {
        let names = self.namespace.keys.of(partition);
        let home = self.namespace.keys.home();
        loop {
            let events = stream::after(&self.namespace, names, EventId::default()).await?;
            let Some(&(last, _)) = events.last() else { return Ok(()) };
            let _turn = turns.acquire().await;
            let events: Vec<_> = events.into_iter().map(|(id, event)| (id.to_string(), event)).collect();
            let arguments = (self.namespace.now(), format!("copied:{}", partition.0), events);
            self.namespace
                .redis
                .eval::<Value>(home.slot, Lane::Scan(ROUND_WEIGHT), &RELAY, &home.indexes(), arguments)
                .await?;
            stream::trim(&self.namespace, names, last).await?;
        }
    }
}
