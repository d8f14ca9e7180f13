//! Keys, prefixes, and the names of groups and schedules.

use std::{ops::Deref, sync::Arc};

use serde::Serialize;

use super::{Parsed, quoted};

const MAX_KEY_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 128;
pub const MAX_GROUPS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Key(Arc<str>);

impl Key {
    pub fn parse(text: &str) -> Parsed<Self> {
        match text.trim() {
            "" => Err("it is empty or only white space; send 1 to 1,024 bytes of UTF-8".into()),
            _ if text == "." || text == ".." => Err("clients rewrite `.` and `..` in a URL; send another key".into()),
            _ => within_key_length(text).map(|key| Self(key.into())),
        }
    }
}

impl Deref for Key {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// For keys, and for the prefixes and patterns that match them.
pub fn within_key_length(text: &str) -> Parsed<&str> {
    match text.len() {
        ..=MAX_KEY_BYTES => Ok(text),
        length => Err(format!("it is {length} bytes long; send at most 1,024")),
    }
}

/// The name of a group, a schedule or a webhook.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Name(String);

impl Name {
    /// A schedule's or a webhook's, which operators type into commands and metric queries.
    pub fn parse(text: &str) -> Parsed<Self> {
        if (1..=MAX_NAME_BYTES).contains(&text.len()) && text.bytes().all(is_plain) {
            Self::parse_group(text)
        } else {
            Err(format!("{} is not a name; send 1 to 128 of A-Z a-z 0-9 _ - . :", quoted(text)))
        }
    }

    /// Commas join the names in a header, and a zero byte ends one in an index row. A space may be a `+` that a query
    /// lost, and a cut-off of the name in a path would then miss the member.
    pub fn parse_group(text: &str) -> Parsed<Self> {
        let why = if text == "." || text == ".." {
            "clients rewrite `.` and `..` in a URL; send another name"
        } else if !(1..=MAX_NAME_BYTES).contains(&text.len()) {
            "send 1 to 128 bytes of UTF-8"
        } else if text.contains([',', '，']) {
            "it has a comma; only a plain one, between names, is allowed"
        } else if text.contains(|next: char| next.is_whitespace() || next.is_control()) {
            "it has a space or a control character; in a query, send `+` as %2B"
        } else {
            return Ok(Self(text.to_owned()));
        };
        Err(format!("{} is not a name: {why}", quoted(text)))
    }

    /// Reads group names, each of which may itself be a list joined by commas.
    pub fn parse_groups(lists: &[String]) -> Parsed<Vec<Self>> {
        let names = lists.iter().flat_map(|list| list.split(',')).map(|name| Self::parse_group(name.trim()));
        let mut names = names.collect::<Parsed<Vec<_>>>()?;
        names.sort();
        names.dedup();
        match names.len() {
            ..=MAX_GROUPS => Ok(names),
            count => Err(format!("it names {count} groups; send at most {MAX_GROUPS}")),
        }
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

/// Checks the name that keeps one deployment's keys apart from another's.
pub fn parse_namespace(text: &str) -> Parsed<String> {
    let refusal = || format!("{} is not a namespace; use 1 to 64 of A-Z a-z 0-9 _ - . :", quoted(text));
    is_namespace(text.as_bytes()).then(|| text.to_owned()).ok_or_else(refusal)
}

pub fn is_namespace(name: &[u8]) -> bool {
    (1..=64).contains(&name.len()) && name.iter().copied().all(is_plain)
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte)
}
