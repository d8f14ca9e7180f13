//! One reader's way through the event log, for a poll, a stream or a webhook. It has a place and no queue.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use tokio::sync::watch;

use super::{
    log::{EventLog, View},
    stream::PAGE_EVENTS,
};
use crate::{
    domain::event::{EventId, Place},
    store::error::{Result, StoreError},
};

/// A read whose prefix matches few events stops after this long, and answers with what it has and a cursor.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// A read stops once it has either this many events or this many bytes of JSON.
#[derive(Clone, Copy)]
pub struct PageSize {
    pub events: usize,
    pub bytes: usize,
}

pub struct FoundEvents {
    pub id: EventId,
    pub key: Arc<str>,
    /// One line, shared with the other readers.
    pub json: Bytes,
}

#[derive(Default)]
pub struct Reading {
    pub events: Vec<FoundEvents>,
    bytes: usize,
    /// Past every event looked at, wanted or not.
    pub cursor: EventId,
}

impl Reading {
    fn has(&self, amount: PageSize) -> bool {
        self.events.len() >= amount.events || self.bytes >= amount.bytes
    }

    /// The events' JSON, with commas in between.
    pub fn json_items(self) -> impl Iterator<Item = Bytes> {
        self.events.into_iter().flat_map(|event| [Bytes::from_static(b","), event.json]).skip(1)
    }
}

pub struct LogReader {
    log: EventLog,
    view: watch::Receiver<View>,
    wanted: Box<dyn Fn(&str) -> bool + Send + Sync>,
    /// `None` until a reader that starts at the oldest event has read.
    cursor: Option<EventId>,
    /// The last read got to the end of the log.
    at_end: bool,
}

impl LogReader {
    /// Sees at least the events that were in the log when it was opened. `wanted` chooses among their keys.
    pub async fn open(
        log: &EventLog,
        after: Place,
        wanted: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Result<Self> {
        let bounds = log.bounds().await?;
        let cursor = (after != Place::Oldest).then(|| bounds.resolve(after));
        Ok(Self {
            log: log.clone(),
            view: log.shared.view.subscribe(),
            wanted: Box::new(wanted),
            cursor,
            at_end: false,
        })
    }

    pub fn cursor(&self) -> EventId {
        self.cursor.unwrap_or_else(|| self.view.borrow().bounds.trimmed)
    }

    /// Goes back, to read the events after `cursor` again.
    pub fn rewind(&mut self, cursor: EventId) {
        (self.cursor, self.at_end) = (Some(cursor), false);
    }

    /// Reads on without waiting for new events. If it is cancelled, the reader's place stays as it was.
    pub async fn read(&mut self, amount: PageSize) -> Result<Reading> {
        let mut reading = Reading::default();
        self.at_end = false;
        match self.fill(&mut reading, amount).await {
            Err(error) if reading.events.is_empty() => return Err(error),
            // After an error, the next read meets it again.
            outcome => self.at_end = outcome.unwrap_or(false),
        }
        self.cursor = Some(reading.cursor);
        Ok(reading)
    }

    /// True if it got to the end of the log.
    async fn fill(&mut self, reading: &mut Reading, amount: PageSize) -> Result<bool> {
        reading.cursor = self.cursor();
        let started = Instant::now();
        let mut passed_over = false;
        let mut fetched = None;
        loop {
            let bounds = self.view.borrow_and_update().bounds;
            if bounds.trimmed > reading.cursor {
                if self.cursor.is_some() || !reading.events.is_empty() {
                    return Err(StoreError::CursorExpired);
                }
                (reading.cursor, fetched) = (bounds.trimmed, None);
            }
            passed_over |= self.take_recent(reading, amount)?;
            if reading.cursor >= bounds.last || fetched == Some(false) {
                return Ok(true);
            }
            if reading.has(amount) || (passed_over || !reading.events.is_empty()) && started.elapsed() > TIME_LIMIT {
                return Ok(false);
            }
            // A reader that wants every event reads no more of them than it needs.
            let most = if passed_over { PAGE_EVENTS } else { (amount.events - reading.events.len()).min(PAGE_EVENTS) };
            fetched = Some(self.log.fetch(reading.cursor, most).await?);
        }
    }

    /// Takes the events that the replica already has. True if it passed over any.
    fn take_recent(&self, reading: &mut Reading, amount: PageSize) -> Result<bool> {
        let mut passed_over = false;
        for (id, event) in self.log.shared.recent.borrow().after(reading.cursor) {
            if reading.has(amount) {
                break;
            }
            if (self.wanted)(&event.key) {
                let json = event.json.clone()?;
                reading.bytes += json.len();
                reading.events.push(FoundEvents { id, key: event.key.clone(), json });
            } else {
                passed_over = true;
            }
            reading.cursor = id;
        }
        Ok(passed_over)
    }

    /// Returns when there may be more to read, or fails when Redis does not answer.
    pub async fn more(&mut self) -> Result<()> {
        if self.at_end {
            let _ = self.view.changed().await;
        } else {
            // A read from memory never waits, so a reader that is far behind would keep the thread to itself.
            tokio::task::yield_now().await;
        }
        self.view.borrow().outage.clone().map_or(Ok(()), Err)
    }
}
