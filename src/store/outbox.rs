//! Turns deadlines that have come into events, and moves them from each partition's outbox to the log.

use futures_util::future::try_join_all;
use redis::{Value, cmd};
use tokio::sync::Semaphore;

use super::{
    Partition, Result, Store,
    command::Lane,
    keys::Names,
    lane::{KEY_WEIGHT, ROUND_WEIGHT},
    script::{REAP, RELAY, TRIM},
    slice::SLICE_KEYS,
};
use crate::domain::{Millis, event::EventId};

/// An event may hold 64 KiB, so this keeps one reply to a few MiB.
pub const EVENTS_PER_READ: usize = 100;

impl Store {
    /// Ends all that is due in one partition. `turns` limits the slices under way across partitions.
    pub async fn reap(&self, partition: Partition, turns: &Semaphore) -> Result<()> {
        let names = self.keys.of(partition);
        loop {
            let now = self.clock.now();
            let due = cmd("ZRANGE").arg(&names.due).arg(("-inf", now, "BYSCORE", "LIMIT", 0, SLICE_KEYS)).take();
            let keys: Vec<Vec<u8>> = self.query(names.slot, Lane::Quick, due).await?;
            if !keys.is_empty() {
                let _turn = turns.acquire().await;
                self.on_entries::<u64, _>(&REAP, &keys, |_| None::<u8>).await?;
            }
            if partition != Partition::HOME {
                self.relay(partition, turns).await?;
            }
            if keys.len() < SLICE_KEYS {
                return Ok(());
            }
        }
    }

    /// How long the oldest deadline that is still to be recorded has waited.
    pub async fn event_lag(&self) -> Result<Millis> {
        let oldest = self.topology.partitions()?.map(|partition| {
            let names = self.keys.of(partition);
            let first = cmd("ZRANGE").arg(&names.due).arg((0, 0, "WITHSCORES")).take();
            self.query::<Vec<(Vec<u8>, f64)>>(names.slot, Lane::Quick, first)
        });
        let deadlines = try_join_all(oldest).await?.into_iter().flatten().map(|(_, deadline)| deadline as Millis);
        Ok(deadlines.min().map_or(0, |oldest| (self.clock.now() - oldest).max(0)))
    }

    /// An event leaves its outbox only once the log has it, and the log knows which it has.
    async fn relay(&self, partition: Partition, turns: &Semaphore) -> Result<()> {
        let (names, home) = (self.keys.of(partition), self.keys.home());
        loop {
            let events = self.stream_after(names, EventId::default()).await?;
            let Some(&(last, _)) = events.last() else { return Ok(()) };
            let _turn = turns.acquire().await;
            let events: Vec<_> = events.into_iter().map(|(id, event)| (id.to_string(), event)).collect();
            let arguments = (self.clock.now(), format!("copied:{}", partition.0), events);
            self.eval::<Value>(home.slot, Lane::Scan(ROUND_WEIGHT), &RELAY, &home.indexes(), arguments).await?;
            self.trim_stream(names, last).await?;
        }
    }

    pub(super) async fn stream_after(&self, names: &Names, after: EventId) -> Result<Vec<(EventId, Vec<u8>)>> {
        let range =
            cmd("XRANGE").arg(&names.outbox).arg(format!("({after}")).arg(("+", "COUNT", EVENTS_PER_READ)).take();
        let Value::Array(rows) = self.query(names.slot, Lane::Scan(8 * KEY_WEIGHT), range).await? else {
            return Ok(Vec::new());
        };
        let parse = |row| {
            let (id, (_, event)): (String, (Value, Vec<u8>)) = redis::from_redis_value(row)?;
            Ok((EventId::parse(&id).map_err(|_| super::header::damaged())?, event))
        };
        rows.into_iter().map(parse).collect()
    }

    pub(super) async fn trim_stream(&self, names: &Names, through: EventId) -> Result<()> {
        let (lane, through) = (Lane::Scan(ROUND_WEIGHT), through.to_string());
        while self.eval::<u64>(names.slot, lane, &TRIM, &names.indexes(), (self.clock.now(), &through)).await? > 0 {}
        Ok(())
    }
}
