//! One line of an export, as JSON.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::domain::{
    Millis, Parsed,
    cutoff::CutoffText,
    quoted,
    sweep::Schedule,
    time::{deadline::Deadline, zone::timestamp},
};

/// The number of the form. It is not that of the stored format, which an export hides.
pub const FORM: u32 = 1;
/// A larger value follows its entry in `part` lines of this size, so that no line is long.
pub const PART_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineType {
    Export,
    Webhook,
    Log,
    Event,
    Group,
    Cutoffs,
    #[default]
    Entry,
    Part,
    IdempotencyRecord,
    Schedule,
    End,
}

/// Declares the fields that a line may leave out.
macro_rules! line_with {
    ($($name:ident: $kind:ty,)+) => {
        /// All types share one struct, because serde reads a tagged enum through a copy of the whole line.
        #[derive(Default, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Line<'a> {
            #[serde(rename = "type")]
            pub kind: LineType,
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $name: Option<$kind>,)+
        }
    };
}

line_with! {
    line: u64,
    version: u32,
    id: Cow<'a, str>,
    name: Cow<'a, str>,
    key: Cow<'a, str>,
    partition: usize,
    started_at: Time,
    expires_at: Time,
    recorded_at: Time,
    ceiling: Time,
    etag: String,
    counter: bool,
    notify: bool,
    tz: Cow<'a, str>,
    stale_ms: u32,
    groups: Vec<Cow<'a, str>>,
    content_type: Cow<'a, str>,
    content_encoding: Cow<'a, str>,
    note: String,
    size: usize,
    text: Cow<'a, str>,
    base64: String,
    cursor: String,
    last_success: Time,
    trimmed: String,
    rule: Box<CutoffText>,
    schedule: Box<Schedule>,
    lines: u64,
}

impl<'a> Line<'a> {
    pub fn of(kind: LineType) -> Self {
        Self { kind, ..Self::default() }
    }

    /// A JSON value goes as text too. A tool that reads and writes the file would otherwise change its bytes.
    pub fn with_value(mut self, value: &'a [u8]) -> Self {
        match str::from_utf8(value) {
            Ok(text) => self.text = Some(text.into()),
            Err(_) => self.base64 = Some(BASE64_STANDARD.encode(value)),
        }
        self
    }

    /// `None` if the line holds no value.
    pub fn value(&self) -> Parsed<Option<Cow<'_, [u8]>>> {
        match (&self.text, &self.base64) {
            (Some(_), Some(_)) => Err("it has both `text` and `base64`".into()),
            (Some(text), None) => Ok(Some(text.as_bytes().into())),
            (None, encoded) => encoded.as_ref().map(|encoded| Ok(from_base64("base64", encoded)?.into())).transpose(),
        }
    }
}

pub fn from_base64(field: &str, encoded: &str) -> Parsed<Vec<u8>> {
    BASE64_STANDARD.decode(encoded).map_err(|_| format!("`{field}` is not base64"))
}

pub fn required<T>(field: &str, value: Option<T>) -> Parsed<T> {
    value.ok_or_else(|| format!("`{field}` is missing"))
}

/// An instant, written in UTC.
#[derive(Clone, Copy)]
pub struct Time(pub Millis);

impl Time {
    pub fn of(deadline: Deadline) -> Option<Self> {
        deadline.instant().map(Self)
    }

    pub fn or_never(time: Option<Self>) -> Deadline {
        time.map_or(Deadline::NEVER, |time| Deadline(time.0))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&timestamp(self.0))
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let time = text.parse().ok().map(jiff::Timestamp::as_millisecond).filter(|time| *time >= 0);
        time.map(Self).ok_or_else(|| D::Error::custom(format!("{} is not an RFC 3339 time", quoted(&text))))
    }
}
