//! The event log as one replica sees it: where it starts and ends, and the reads that its readers share.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use redis::cmd;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, watch};

use super::{
    recent::{Kept, Recent},
    stream::{self, PAGE_EVENTS, StoredEvent, Stream},
};
use crate::{
    domain::{
        event::{EventId, Place},
        json::EventJson,
    },
    store::{
        error::{Result, StoreError},
        memory::Reservation,
        namespace::Namespace,
    },
};

/// For all encoded events: the recent ones, and those that slow readers still hold.
const MEMORY_BYTES: usize = 128 << 20;
const WAIT_FOR_MEMORY: Duration = Duration::from_secs(1);
/// JSON takes six bytes for a control character, and adds the fields' names.
const JSON_GROWTH: usize = 7;
const SAMPLE_EVENTS: usize = 12;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Bounds {
    /// The last event that is gone.
    pub trimmed: EventId,
    pub last: EventId,
}

impl Bounds {
    pub fn resolve(self, place: Place) -> EventId {
        match place {
            Place::Oldest => self.trimmed,
            Place::After(id) => id,
            Place::Now => self.last,
        }
    }
}

/// What the latest look at the log showed.
#[derive(Default)]
pub(super) struct View {
    pub bounds: Bounds,
    asked_at: Option<Instant>,
    /// Set while Redis does not answer.
    pub outage: Option<StoreError>,
}

/// What all of a replica's readers have in common.
pub struct SharedLog {
    pub(super) view: watch::Sender<View>,
    pub(super) recent: watch::Sender<Recent>,
    /// One read is under way for the readers near the log's end, and one for those far behind.
    near_end: Mutex<()>,
    far_behind: Mutex<()>,
    memory: Arc<Semaphore>,
}

impl Default for SharedLog {
    fn default() -> Self {
        Self {
            view: watch::Sender::default(),
            recent: watch::Sender::default(),
            near_end: Mutex::default(),
            far_behind: Mutex::default(),
            memory: Arc::new(Semaphore::new(MEMORY_BYTES)),
        }
    }
}

#[derive(Clone)]
pub struct EventLog {
    pub(super) namespace: Arc<Namespace>,
    pub(super) shared: Arc<SharedLog>,
}

impl EventLog {
    pub fn new(namespace: &Arc<Namespace>, shared: &Arc<SharedLog>) -> Self {
        Self { namespace: namespace.clone(), shared: shared.clone() }
    }

    pub(super) fn stream(&self) -> Stream<'_> {
        Stream { namespace: &self.namespace, names: self.namespace.keys.home() }
    }

    /// Asks Redis, and wakes this replica's waiting readers if the answer is news.
    pub async fn bounds(&self) -> Result<Bounds> {
        let asked_at = Some(Instant::now());
        let read = cmd("HMGET").arg(&self.namespace.keys.home().state).arg(("trimmed", "last")).take();
        let (trimmed, last): (Option<String>, Option<String>) = self.namespace.query_home(read).await?;
        let id = |text: Option<String>| text.and_then(|text| EventId::parse(&text).ok()).unwrap_or_default();
        let bounds = Bounds { trimmed: id(trimmed), last: id(last) };
        self.shared.view.send_if_modified(|view| {
            // Answers on different connections can overtake each other.
            if asked_at < view.asked_at {
                return false;
            }
            let before = std::mem::replace(view, View { bounds, asked_at, outage: None });
            // A log only grows, unless Redis has lost events, which a failover or a restored backup can do.
            let replaced = bounds.last != before.bounds.last && bounds.last.sequence <= before.bounds.last.sequence;
            if replaced || before.outage.is_some() {
                self.shared.recent.send_modify(Recent::clear);
            }
            bounds != before.bounds || before.outage.is_some()
        });
        Ok(bounds)
    }

    /// Looks for new events on behalf of all readers, if there are any.
    pub async fn watch(&self) -> Result<()> {
        self.shared.recent.send_if_modified(|recent| {
            recent.drop_old();
            false
        });
        if self.shared.view.receiver_count() == 0 {
            return Ok(());
        }
        let outage = |error: &StoreError| self.shared.view.send_modify(|view| view.outage = Some(error.clone()));
        self.bounds().await.inspect_err(outage).map(drop)
    }

    /// Brings events after `cursor` into `recent`, or waits while another reader does. False if there are none.
    pub(super) async fn fetch(&self, cursor: EventId, most: usize) -> Result<bool> {
        let SharedLog { view, recent, near_end, far_behind, .. } = &*self.shared;
        let queued_at = Instant::now();
        let outcome = |recent: &Recent| match &recent.failure {
            _ if recent.after(cursor).next().is_some() => Some(Ok(true)),
            Some((at, error)) if *at > queued_at => Some(Err(error.clone())),
            _ => None,
        };
        let behind = view.borrow().bounds.last.sequence.saturating_sub(cursor.sequence);
        let turn = if behind <= PAGE_EVENTS as u64 { near_end } else { far_behind };
        let mut arrivals = recent.subscribe();
        let mut turn = std::pin::pin!(turn.lock());
        let mut held = None;
        loop {
            if let Some(outcome) = outcome(&arrivals.borrow_and_update()) {
                return outcome;
            }
            if held.is_some() {
                break;
            }
            tokio::select! {
                _ = arrivals.changed() => {}
                turn = &mut turn => held = Some(turn),
            }
        }
        let read = self.read_page(cursor, most).await;
        let outcome = read.as_ref().map(|events| !events.is_empty()).map_err(StoreError::clone);
        recent.send_modify(|recent| match read {
            Ok(events) => recent.add(events),
            Err(error) => recent.failure = Some((Instant::now(), error)),
        });
        outcome
    }

    async fn read_page(&self, cursor: EventId, most: usize) -> Result<Vec<(EventId, Kept)>> {
        let room = self.shared.memory.clone().acquire_many_owned((JSON_GROWTH * stream::worst_case(most)) as u32);
        let Ok(Ok(mut room)) = tokio::time::timeout(WAIT_FOR_MEMORY, room).await else {
            return Err(StoreError::Unavailable(
                "this replica has too many events on their way to slow readers".into(),
            ));
        };
        let page = self.stream().after(cursor, most).await?;
        // Asked after the read, because Redis skips trimmed events without a word.
        let start = cursor.max(self.bounds().await?.trimmed);
        let mut follows = start;
        let kept = page.iter().filter(|event| event.id > start).map(|event| {
            let key = event.key(&self.namespace).unwrap_or_default().into();
            (
                event.id,
                Kept { follows: std::mem::replace(&mut follows, event.id), key, json: self.encode(event, &mut room) },
            )
        });
        Ok(kept.collect())
    }

    /// The JSON keeps its share of `room` until its last reader lets go of it.
    fn encode(&self, event: &StoredEvent, room: &mut OwnedSemaphorePermit) -> Result<bytes::Bytes> {
        let json = EventJson::from(&event.decode(&self.namespace)?).to_line();
        Ok(Reservation(room.split(json.len().min(room.num_permits()))).attach(json))
    }

    /// Redis's memory that the log takes, worked out from a sample.
    pub async fn bytes(&self) -> Result<u64> {
        let home = self.namespace.keys.home();
        let usage = cmd("MEMORY").arg("USAGE").arg(&home.outbox).arg(("SAMPLES", 100)).take();
        if let Ok(bytes) = self.namespace.query_home::<Option<u64>>(usage).await {
            return Ok(bytes.unwrap_or(0));
        }
        // Some managed servers refuse MEMORY USAGE.
        let Bounds { trimmed, last } = self.bounds().await?;
        let sample = self.stream().after(trimmed, SAMPLE_EVENTS).await?;
        let mean = sample.iter().map(|event| event.bytes.len()).sum::<usize>() / sample.len().max(1);
        Ok(mean as u64 * last.sequence.saturating_sub(trimmed.sequence))
    }

    /// Drops every event at or before a place, and counts them.
    pub async fn drop_through(&self, place: EventId) -> Result<u64> {
        let Some(last) = self.stream().last_through(place).await? else { return Ok(0) };
        self.stream().trim(last).await
    }
}
