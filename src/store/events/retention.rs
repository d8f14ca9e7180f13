//! Decides which events are old enough to go.
//!
//! An event's age is in its id. But the time in ids never falls, so after a clock that ran ahead was put right, new
//! events keep the wrong time until the clock gets there. Those are judged by their times of recording.

use parking_lot::Mutex;

use super::log::EventLog;
use crate::{
    clock::MAX_LEAD,
    domain::{
        Millis,
        event::EventId,
        time::duration::{HOUR, MINUTE},
    },
    store::error::Result,
};

/// A search takes a few dozen reads.
const SEARCH_EVERY: Millis = MINUTE;

/// What is known of a log whose ids are ahead of the clock.
#[derive(Clone, Copy)]
struct Ahead {
    /// When this replica noticed, and the log's last id then. No event up to that one can be younger.
    noticed: (Millis, EventId),
    /// When it last searched, the log's last id then, and the last old event that it found.
    searched: (Millis, EventId, EventId),
}

pub struct Retention {
    log: EventLog,
    keep_for: Millis,
    ahead: Mutex<Option<Ahead>>,
}

impl Retention {
    pub fn new(log: &EventLog, keep_for: Millis) -> Self {
        Self { log: log.clone(), keep_for, ahead: Mutex::default() }
    }

    /// Drops events past their retention that every webhook has.
    pub async fn trim(&self, slowest_webhook: impl Future<Output = Result<Option<EventId>>>) -> Result<()> {
        let last = self.log.bounds().await?.last;
        if last == EventId::default() {
            return Ok(());
        }
        let keep_for = if self.keep_for > HOUR && self.log_is_large().await? { HOUR } else { self.keep_for };
        let now = self.log.namespace.now();
        let by_id = EventId { time: (now - keep_for).max(0).unsigned_abs(), sequence: last.sequence };
        let old = by_id.max(self.old_despite_id(last, now, now - keep_for).await?);
        let through = slowest_webhook.await?.map_or(old, |slowest| slowest.min(old));
        self.log.drop_through(through).await.map(drop)
    }

    async fn log_is_large(&self) -> Result<bool> {
        let namespace = &self.log.namespace;
        let slot = namespace.keys.home().slot;
        let limit = namespace.redis.topology.with_routes(|routes| routes.node(slot).health.lock().max_memory)?;
        Ok(limit > 0 && self.log.bytes().await? > limit / 4)
    }

    /// The last event that was in the log at the time `old`, although its id is ahead of the clock.
    async fn old_despite_id(&self, last: EventId, now: Millis, old: Millis) -> Result<EventId> {
        if last.time.cast_signed() <= now + MAX_LEAD {
            *self.ahead.lock() = None;
            return Ok(EventId::default());
        }
        let known = self.ahead.lock().filter(|known| known.noticed.0 <= now && known.searched.1 <= last);
        let searched = match known {
            Some(Ahead { searched, .. }) if (now - searched.0).abs() < SEARCH_EVERY => searched,
            _ => (now, last, self.search(last, now, old).await?),
        };
        let noticed = known.map_or((now, last), |known| known.noticed);
        *self.ahead.lock() = Some(Ahead { noticed, searched });
        Ok(if noticed.0 <= old { searched.2.max(noticed.1) } else { searched.2 })
    }

    /// Bisects the events that share the last id's time. First come those that the wrong clock recorded, then the rest
    /// in the order of their true times.
    async fn search(&self, last: EventId, now: Millis, old: Millis) -> Result<EventId> {
        let mut found = EventId::default();
        let (mut low, mut high) = (1, last.sequence);
        while low <= high {
            let middle = EventId { sequence: low.midpoint(high), ..last };
            let Some(event) = self.log.stream().first_within(middle, last).await? else { break };
            match event.recorded_at()? {
                time if time <= old => (found, low) = (event.id, event.id.sequence + 1),
                time if time > now + MAX_LEAD => low = event.id.sequence + 1,
                _ => high = middle.sequence - 1,
            }
        }
        Ok(found)
    }
}
