//! Splits JSON into unparsed parts, so that a stored number keeps its digits and a batch's operation can fail alone.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::problem::{Code, Result};

pub const MAX_FIELDS: usize = 64;
pub const MAX_ITEMS: usize = 10_000;

/// A JSON string, borrowed unless it has escapes.
#[derive(Deserialize)]
pub struct JsonString<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// A JSON object whose values are not yet read, and whose repeated names are kept.
pub struct Object<'a>(pub Vec<(JsonString<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            if self.0.len() == MAX_FIELDS {
                return Err(serde::de::Error::custom("too many fields"));
            }
            self.0.push(field);
        }
        Ok(self)
    }
}

impl<'a> Object<'a> {
    pub fn parse(json: &'a [u8]) -> Result<Self> {
        serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)).map_err(|error| {
            let why: String = error.to_string().chars().take(200).collect();
            Code::InvalidRequest.because(format!("send one JSON object, in UTF-8: {why}"))
        })
    }

    /// A string field, before the object's shape is known.
    pub fn peek(&self, name: &str) -> Option<Cow<'a, str>> {
        self.0.iter().find(|(given, _)| given.0 == name).and_then(|(_, value)| string(value))
    }
}

pub fn string(json: &RawValue) -> Option<Cow<'_, str>> {
    serde_json::from_str(json.get()).map(|JsonString(text)| text).ok()
}

/// Keeps one item more than the limit and skips the rest, so that a long array of tiny items costs no memory.
struct Items;

impl<'de> Visitor<'de> for Items {
    type Value = Vec<&'de RawValue>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element::<&RawValue>()? {
            items.extend((items.len() <= MAX_ITEMS).then_some(item));
        }
        Ok(items)
    }
}

pub fn items(json: &str) -> Option<Vec<&RawValue>> {
    serde_json::Deserializer::from_str(json).deserialize_seq(Items).ok()
}
