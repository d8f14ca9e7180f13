//! How instants, deadlines, values and events look in JSON, in answers and in webhook deliveries alike.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{
    Millis,
    entry::{Etag, JSON, Value},
    event::Event,
    time::{
        deadline::Deadline,
        zone::{Shown, Zone},
    },
};

impl Serialize for Shown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl Serialize for Etag {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(str::from_utf8(&self.quoted()).expect("an ETag is ASCII"))
    }
}

#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct DeadlineFields {
    /// Null for an entry that never ends, like the two below.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub expires_at: Option<Shown>,
    /// What is left, rounded up.
    #[schema(required)]
    pub ttl_seconds: Option<u64>,
    #[schema(required)]
    pub ttl_ms: Option<u64>,
}

impl DeadlineFields {
    pub fn new(deadline: Deadline, now: Millis, zone: &Zone) -> Self {
        let expires_at = deadline.instant().map(|end| zone.show(end));
        Self { expires_at, ttl_seconds: deadline.left_seconds(now), ttl_ms: deadline.left_ms(now) }
    }
}

/// At most one of `json`, `text` and `base64` is there.
#[derive(Default, Serialize, ToSchema)]
pub struct ValueFields<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_encoding: Option<&'a str>,
    /// The value, when its type is JSON and it parses.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub json: Option<&'a RawValue>,
    /// The value, when it is other UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<&'a str>,
    /// The value, when it is neither.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
}

impl<'a> ValueFields<'a> {
    pub fn without_body(value: &'a Value) -> Self {
        let content_encoding = str::from_utf8(&value.content_encoding).ok().filter(|given| !given.is_empty());
        Self { content_type: Some(value.content_type()), content_encoding, ..Self::default() }
    }

    pub fn new(value: &'a Value) -> Self {
        Self::with_body(value, value.is_json())
    }

    fn with_body(value: &'a Value, try_json: bool) -> Self {
        let labels = Self::without_body(value);
        let Ok(text) = str::from_utf8(&value.body) else {
            return Self { base64: Some(BASE64_STANDARD.encode(&value.body)), ..labels };
        };
        match try_json.then(|| serde_json::from_str(text).ok()).flatten() {
            Some(json) => Self { json: Some(json), ..labels },
            None => Self { text: Some(text), ..labels },
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Event)]
pub struct EventJson<'a> {
    id: String,
    key: &'a str,
    /// In the offset of the write's zone.
    #[schema(value_type = String, format = DateTime)]
    expires_at: Shown,
    #[schema(value_type = String, format = DateTime)]
    recorded_at: Shown,
    #[serde(flatten)]
    #[schema(inline)]
    value: ValueFields<'a>,
    /// True when the value was over 64 KiB.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    value_omitted: bool,
}

impl EventJson<'_> {
    /// A stored JSON value keeps its line breaks, which would end a server-sent event. In JSON they are only white space.
    pub fn to_line(&self) -> Box<[u8]> {
        let mut line = serde_json::to_vec(self).expect("an event is plain data");
        if self.value.json.is_some() {
            line.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
        }
        line.into()
    }
}

impl<'a> From<&'a Event> for EventJson<'a> {
    fn from(event: &'a Event) -> Self {
        let mut value = match event.value_omitted {
            true => ValueFields::without_body(&event.value),
            false => ValueFields::with_body(&event.value, event.counter || event.value.is_json()),
        };
        if event.counter && value.json.is_some() {
            value.content_type = Some(JSON);
        }
        let (expires_at, recorded_at) = (event.zone.show(event.expires_at), event.zone.show(event.recorded_at));
        Self {
            id: event.id.to_string(),
            key: &event.key,
            expires_at,
            recorded_at,
            value,
            value_omitted: event.value_omitted,
        }
    }
}
