//! Reads the event log, waits for it to grow, and drops what is old.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::{Buf, Bytes};
use redis::cmd;
use tokio::sync::watch;

use super::stream::{self, EVENTS_PER_READ};
use crate::{
    domain::{
        Millis,
        event::{Event, EventId},
        time::{duration::HOUR, zone::Zone},
    },
    store::{
        error::{Result, StoreError},
        format::{
            header::{Header, take_deadline},
            protocol::Flag,
        },
        namespace::Namespace,
    },
};

/// A read whose prefix matches few events stops after this long, and answers with what it has and a cursor.
const TIME_LIMIT: Duration = Duration::from_secs(1);
const MAX_READ_BYTES: usize = 4 << 20;

/// The id of the last event, as this replica last saw it. Waiting readers watch it.
pub type LogEnd = watch::Sender<EventId>;

pub struct Reading {
    pub events: Vec<Event>,
    /// Past every event looked at, wanted or not.
    pub cursor: EventId,
}

struct Bounds {
    /// The last event that is gone.
    trimmed: EventId,
    last: EventId,
}

#[derive(Clone)]
pub struct EventLog {
    namespace: Arc<Namespace>,
    end: LogEnd,
}

impl EventLog {
    pub fn new(namespace: &Arc<Namespace>, end: &LogEnd) -> Self {
        Self { namespace: namespace.clone(), end: end.clone() }
    }

    async fn bounds(&self) -> Result<Bounds> {
        let home = self.namespace.keys.home();
        let read = cmd("HMGET").arg(&home.state).arg(("trimmed", "last")).take();
        let (trimmed, last): (Option<String>, Option<String>) = self.namespace.query_home(read).await?;
        let id = |text: Option<String>| text.and_then(|text| EventId::parse(&text).ok()).unwrap_or_default();
        Ok(Bounds { trimmed: id(trimmed), last: id(last) })
    }

    /// Also wakes this replica's waiting readers, so that one poll serves them all.
    pub async fn end(&self) -> Result<EventId> {
        let last = self.bounds().await?.last;
        self.end.send_if_modified(|known| std::mem::replace(known, last) != last);
        Ok(last)
    }

    /// Returns when the log has grown past `cursor`, or after a second, so that the next read shows an outage.
    pub async fn grows_past(&self, cursor: EventId) {
        let mut end = self.end.subscribe();
        let _ =
            tokio::time::timeout(Duration::from_secs(1), async { end.wait_for(|&last| last > cursor).await.is_ok() })
                .await;
    }

    /// Up to `limit` events whose keys are `wanted`, after a place or from the oldest kept.
    pub async fn read(&self, after: Option<EventId>, limit: usize, wanted: impl Fn(&str) -> bool) -> Result<Reading> {
        let start = match after {
            Some(after) => after,
            None => self.bounds().await?.trimmed,
        };
        let mut reading = Reading { events: Vec::new(), cursor: start };
        let mut bytes = 0;
        let started = Instant::now();
        loop {
            let rows = stream::after(&self.namespace, self.namespace.keys.home(), reading.cursor).await?;
            // Asked after the read, because Redis skips trimmed events without a word.
            let trimmed = self.bounds().await?.trimmed;
            if trimmed > reading.cursor {
                if after.is_some() || !reading.events.is_empty() {
                    return if reading.events.is_empty() { Err(StoreError::CursorExpired) } else { Ok(reading) };
                }
                reading.cursor = trimmed;
                continue;
            }
            let at_end = rows.len() < EVENTS_PER_READ;
            for (id, stored) in rows {
                let size = stored.len();
                reading.cursor = id;
                if let Some(event) = self.decode_event(id, stored.into(), &wanted)? {
                    reading.events.push(event);
                    bytes += size;
                }
                if reading.events.len() == limit || bytes > MAX_READ_BYTES {
                    return Ok(reading);
                }
            }
            if at_end || started.elapsed() > TIME_LIMIT {
                return Ok(reading);
            }
        }
    }

    /// An event is its deadline, the time of recording, the Redis key with its length, then the entry as stored.
    fn decode_event(&self, id: EventId, mut stored: Bytes, wanted: impl Fn(&str) -> bool) -> Result<Option<Event>> {
        if stored.len() < 14 {
            return Err(StoreError::damaged());
        }
        let (expires_at, recorded_at) = (take_deadline(&mut stored).0, take_deadline(&mut stored).0);
        let key_length = usize::from(stored.get_u16_le());
        let redis_key = stored.split_to(key_length.min(stored.len()));
        let key = self.namespace.keys.user_key(&redis_key);
        if !wanted(key) {
            return Ok(None);
        }
        let header = Header::decode(&stored)?.ok_or_else(StoreError::damaged)?;
        let zone = Zone::from_stored(header.zone(&stored)).unwrap_or(Zone::UTC);
        let entry = header.entry(stored)?;
        let value_omitted = entry.value.body.len() < entry.size;
        let counter = header.fixed.has(Flag::Counter);
        Ok(Some(Event {
            id,
            key: key.to_owned(),
            expires_at,
            recorded_at,
            zone,
            value: entry.value,
            value_omitted,
            counter,
        }))
    }

    pub async fn bytes(&self) -> Result<u64> {
        let home = self.namespace.keys.home();
        let usage = cmd("MEMORY").arg("USAGE").arg(&home.outbox).arg(("SAMPLES", 100)).take();
        Ok(self.namespace.query_home::<Option<u64>>(usage).await?.unwrap_or(0))
    }

    /// Drops events past their retention that every webhook has.
    pub async fn trim(
        &self,
        mut retention: Millis,
        slowest_webhook: impl Future<Output = Result<Option<EventId>>>,
    ) -> Result<()> {
        let Bounds { trimmed, last } = self.bounds().await?;
        if trimmed == last {
            return Ok(());
        }
        let home = self.namespace.keys.home();
        let limit =
            self.namespace.redis.topology.with_routes(|routes| routes.node(home.slot).health.lock().max_memory)?;
        if limit > 0 && retention > HOUR && self.bytes().await? > limit / 4 {
            retention = HOUR;
        }
        let old = EventId { time: (self.namespace.now() - retention).max(0).unsigned_abs(), sequence: last.sequence };
        let through = slowest_webhook.await?.map_or(old, |slowest| slowest.min(old));
        stream::trim(&self.namespace, home, through).await
    }

    /// How many kept events lie after `cursor`.
    pub(super) async fn backlog(&self, cursor: Option<EventId>) -> Result<u64> {
        let Bounds { trimmed, last } = self.bounds().await?;
        Ok(last.sequence.saturating_sub(cursor.unwrap_or(trimmed).max(trimmed).sequence))
    }
}
