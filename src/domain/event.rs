//! The record of an entry's end.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Millis, Parsed, entry::Value, name::Name, quoted, time::zone::Zone};

/// A place in the event log. `sequence` counts every event, so two ids also give a backlog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EventId {
    pub time: u64,
    pub sequence: u64,
}

impl EventId {
    /// After every id. Lua's numbers hold no more exactly.
    pub const MAX: Self = Self { time: 1 << 53, sequence: 1 << 53 };

    pub fn parse(text: &str) -> Parsed<Self> {
        let number = |digits: &str| digits.parse().ok().filter(|&number| number < Self::MAX.time);
        let parts = text.trim().split_once('-').and_then(|(time, sequence)| number(time).zip(number(sequence)));
        parts
            .map(|(time, sequence)| Self { time, sequence })
            .ok_or_else(|| format!("{} is not a place in the log; send an event's id, a cursor or `now`", quoted(text)))
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}", self.time, self.sequence)
    }
}

/// Where a reader starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Before the oldest event that is kept.
    Oldest,
    After(EventId),
    /// After the last event so far.
    Now,
}

impl Place {
    pub fn parse(text: &str) -> Parsed<Self> {
        match &*text.trim().to_ascii_lowercase() {
            "oldest" => Ok(Self::Oldest),
            "now" => Ok(Self::Now),
            _ => EventId::parse(text).map(Self::After),
        }
    }
}

#[derive(Debug)]
pub struct Event {
    pub id: EventId,
    pub key: String,
    pub expires_at: Millis,
    pub recorded_at: Millis,
    /// The zone of the write.
    pub zone: Zone,
    pub value: Value,
    pub value_omitted: bool,
    /// The value is a counter's closing total.
    pub counter: bool,
}

/// A receiver of events.
#[derive(Clone, PartialEq)]
pub struct Webhook {
    pub name: Name,
    pub url: url::Url,
    /// Signs each delivery.
    pub key: Vec<u8>,
    pub prefix: String,
}
