//! The events that this replica has lately read from the log, encoded once for all its readers.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound::{Excluded, Unbounded},
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;

use crate::{
    domain::event::EventId,
    store::error::{Result, StoreError},
};

const MAX_BYTES: usize = 16 << 20;
/// Long enough for every reader that keeps up. It also limits how long an event that Redis has lost can be shown.
const KEEP_FOR: Duration = Duration::from_secs(10);
/// What an event takes here besides its key and its JSON.
const OVERHEAD_BYTES: usize = 256;

pub struct Kept {
    /// The log has no event between that place and this event.
    pub follows: EventId,
    pub key: Arc<str>,
    /// An event that cannot be decoded stops only the readers that want it.
    pub json: Result<Bytes>,
}

impl Kept {
    fn bytes(&self) -> usize {
        OVERHEAD_BYTES + self.key.len() + self.json.as_ref().map_or(0, Bytes::len)
    }
}

#[derive(Default)]
pub struct Recent {
    events: BTreeMap<EventId, Kept>,
    /// In the order that they came, which is the order that they go.
    arrivals: VecDeque<(Instant, EventId)>,
    bytes: usize,
    /// The last read that failed. Readers that were queued behind it share its error, rather than each wait for its own.
    pub failure: Option<(Instant, StoreError)>,
}

impl Recent {
    /// The events that come after `cursor` in the log, as far as they are here without a gap.
    pub fn after(&self, mut cursor: EventId) -> impl Iterator<Item = (EventId, &Kept)> {
        self.events
            .range((Excluded(cursor), Unbounded))
            .map_while(move |(&id, event)| (event.follows <= std::mem::replace(&mut cursor, id)).then_some((id, event)))
    }

    pub fn add(&mut self, events: Vec<(EventId, Kept)>) {
        for (id, event) in events {
            if let Some(known) = self.events.get_mut(&id) {
                known.follows = known.follows.min(event.follows);
            } else {
                self.bytes += event.bytes();
                self.events.insert(id, event);
                self.arrivals.push_back((Instant::now(), id));
            }
        }
        self.drop_old();
    }

    pub fn drop_old(&mut self) {
        while let Some((_, id)) =
            self.arrivals.pop_front_if(|(at, _)| self.bytes > MAX_BYTES || at.elapsed() > KEEP_FOR)
        {
            self.bytes -= self.events.remove(&id).map_or(0, |event| event.bytes());
        }
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }
}
