//! What is stored under a key, and the conditions that a caller can set on it.

use bytes::Bytes;

use super::{Parsed, quoted, time::deadline::Deadline};

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";
pub const BINARY: &str = "application/octet-stream";

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub body: Bytes,
    /// Empty when the writer gave none.
    pub content_type: Bytes,
    pub content_encoding: Bytes,
}

impl Value {
    pub fn content_type(&self) -> &str {
        str::from_utf8(&self.content_type).ok().filter(|given| !given.is_empty()).unwrap_or(BINARY)
    }

    pub fn is_json(&self) -> bool {
        let essence = self.content_type().split(';').next().unwrap_or_default().trim();
        essence.rsplit(['/', '+']).next().is_some_and(|last| last.eq_ignore_ascii_case("json"))
    }
}

/// Checks a content type or encoding, which goes back out in a header.
pub fn parse_label(label: &[u8]) -> Parsed<Bytes> {
    let printable = label.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\t'));
    if printable && label.len() <= usize::from(u8::MAX) {
        Ok(Bytes::copy_from_slice(label.trim_ascii()))
    } else {
        Err("send at most 255 characters of printable ASCII".into())
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub deadline: Deadline,
    pub etag: Etag,
    /// The body's length, whether or not the body was fetched.
    pub size: usize,
    pub notify: bool,
    /// Joined by commas.
    pub groups: Bytes,
    pub value: Value,
}

impl Entry {
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        str::from_utf8(&self.groups).unwrap_or_default().split_terminator(',')
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Etag(pub u64);

impl Etag {
    pub fn random() -> Self {
        Self(fastrand::u64(..))
    }

    /// Sixteen hex digits in double quotes.
    pub fn quoted(self) -> [u8; 18] {
        let mut text = [b'"'; 18];
        for (place, digit) in text[1..17].iter_mut().rev().enumerate() {
            *digit = b"0123456789abcdef"[(self.0 >> (4 * place) & 15) as usize];
        }
        text
    }

    fn from_opaque(text: &str) -> Option<Self> {
        let etag = Self(u64::from_str_radix(text, 16).ok()?);
        (etag.quoted()[1..17] == *text.as_bytes()).then_some(etag)
    }
}

/// The value of `If-Match` or `If-None-Match`.
#[derive(Clone, Debug)]
pub enum Tags {
    Any,
    OneOf(Vec<Etag>),
}

impl Tags {
    /// `If-Match` compares strongly, so a weak tag never matches there (RFC 9110, section 13.1.1).
    /// A tag that lost its quotes in a shell still counts.
    pub fn parse(text: &str, weak_matches: bool) -> Parsed<Self> {
        const MAX_TAGS: usize = 64;
        let tags: Vec<_> = text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).take(MAX_TAGS + 1).collect();
        match tags[..] {
            ["*"] => Ok(Self::Any),
            _ if tags.is_empty() || tags.len() > MAX_TAGS || tags.contains(&"*") => {
                Err(format!("{} is not a condition; send * or 1 to {MAX_TAGS} ETags", quoted(text)))
            }
            _ => {
                let comparable = tags.iter().filter_map(|&tag| match tag.strip_prefix("W/") {
                    Some(weak) => weak_matches.then_some(weak),
                    None => Some(tag),
                });
                Ok(Self::OneOf(comparable.filter_map(|tag| Etag::from_opaque(tag.trim_matches('"'))).collect()))
            }
        }
    }

    pub fn matches(&self, etag: Etag) -> bool {
        match self {
            Self::Any => true,
            Self::OneOf(tags) => tags.contains(&etag),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub if_match: Option<Tags>,
    pub if_none_match: Option<Tags>,
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.if_match.is_none() && self.if_none_match.is_none()
    }
}
