//! Turns a stored entry into the fields of a line, and back. Events and idempotency records are stored as entries too.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::line::{Line, LineType, Time, from_base64, required};
use crate::{
    domain::{
        Parsed,
        entry::{Etag, parse_label},
        name::Name,
    },
    store::{
        format::{
            header::{Fixed, Header, Labels},
            protocol::{Flag, Note},
            stand_in::StandIn,
        },
        writes::WINDOW_BYTES,
    },
};

/// As much as `lua/jobs/join.lua` lets an entry have.
const MAX_GROUPS_BYTES: usize = 8193;

/// `stored` holds at least the header. Unless it holds the whole value, the line gives the value's size instead.
pub fn describe<'a>(kind: LineType, header: &Header, stored: &'a [u8]) -> Line<'a> {
    let (fixed, labels) = (header.fixed, header.labels(stored));
    let text = |label: &'a [u8]| (!label.is_empty()).then(|| String::from_utf8_lossy(label));
    let is_note = labels.content_encoding.starts_with(&[0]);
    let stand_in = StandIn::decode(labels.zone).filter(|_| fixed.has(Flag::Stale));
    let line = Line {
        expires_at: Time::of(fixed.deadline),
        ceiling: Time::of(fixed.ceiling),
        etag: Some(format!("{:016x}", fixed.etag.0)),
        counter: fixed.has(Flag::Counter).then_some(true),
        notify: fixed.has(Flag::Notify).then_some(true),
        tz: if stand_in.is_some() { None } else { text(labels.zone) },
        stale_ms: stand_in.map(|stand_in| stand_in.stale as u32),
        groups: fixed.has(Flag::Grouped).then(|| header.groups(stored).map(Cow::from).collect()),
        content_type: text(labels.content_type),
        content_encoding: if is_note { None } else { text(labels.content_encoding) },
        note: is_note.then(|| BASE64_STANDARD.encode(labels.content_encoding)),
        ..Line::of(kind)
    };
    match &stored[header.length()..] {
        value if value.len() == fixed.size => line.with_value(value),
        _ => Line { size: Some(fixed.size), ..line },
    }
}

/// The header that a line describes, followed by the value if the line holds it.
pub fn rebuild(line: &Line) -> Parsed<(Fixed, Vec<u8>)> {
    let value = line.value()?;
    let size = match (&value, line.size) {
        (Some(value), None) => value.len(),
        (None, Some(size)) => size,
        _ => return Err("it needs just one of `text`, `base64` and `size`".into()),
    };
    let etag = u64::from_str_radix(required("etag", line.etag.as_deref())?.trim_matches('"'), 16);
    let etag = Etag(etag.map_err(|_| "`etag` is not 16 hex digits")?);

    let names = line.groups.as_deref().unwrap_or_default();
    names.iter().try_for_each(|name| Name::parse_group(name).map(drop))?;
    let groups = names.join(",");
    let (notify, counter) = (line.notify == Some(true), line.counter == Some(true));
    let stand_in = line.stale_ms.map(|stale| StandIn::encode(stale.into()));
    if groups.len() > MAX_GROUPS_BYTES {
        return Err("it has too many groups".into());
    } else if stand_in.is_some() && (notify || counter) {
        return Err("`stale_ms` cannot go with `notify` or `counter`".into());
    }
    let flags = [
        (notify, Flag::Notify),
        (counter, Flag::Counter),
        (!groups.is_empty(), Flag::Grouped),
        (line.kind == LineType::IdempotencyRecord, Flag::Receipt),
        (stand_in.is_some(), Flag::Stale),
    ];
    let flags = flags.iter().filter(|(set, _)| *set).map(|&(_, flag)| flag as u8).sum();

    let note = line.note.as_deref().map(parse_note).transpose()?;
    let encoding = label("content_encoding", line.content_encoding.as_deref())?;
    let zone = label("tz", line.tz.as_deref())?;
    let labels = Labels {
        groups: groups.as_bytes(),
        zone: stand_in.as_ref().map_or(zone, |field| field),
        content_type: label("content_type", line.content_type.as_deref())?,
        content_encoding: note.as_deref().unwrap_or(encoding),
    };
    let (deadline, ceiling) = (Time::or_never(line.expires_at), Time::or_never(line.ceiling));
    let fixed = Fixed { flags, size, deadline, ceiling, etag };
    let value = value.unwrap_or_default();
    let mut stored = Vec::with_capacity(64 + groups.len() + value.len());
    fixed.encode(labels, &mut stored);
    stored.extend_from_slice(&value);
    Ok((fixed, stored))
}

fn label<'a>(field: &str, text: Option<&'a str>) -> Parsed<&'a [u8]> {
    let Some(text) = text else { return Ok(&[]) };
    parse_label(text.as_bytes()).map(|_| text.as_bytes()).map_err(|why| format!("`{field}`: {why}"))
}

/// The scripts trust a note, so one of another shape would fail every later call on its key.
fn parse_note(encoded: &str) -> Parsed<Vec<u8>> {
    let note = from_base64("note", encoded)?;
    let is_window = |record: &[u8]| record.len() == WINDOW_BYTES && (1..=7).contains(&record[0]);
    let sound = match &note[..] {
        [0, kind, start @ ..] if *kind == Note::Start as u8 => start.len() == 6,
        [0, kind, windows @ ..] if *kind == Note::Quota as u8 => {
            (1..=7 * WINDOW_BYTES).contains(&windows.len()) && windows.chunks(WINDOW_BYTES).all(is_window)
        }
        _ => false,
    };
    sound.then_some(note).ok_or_else(|| "`note` is not one that Curfew wrote".into())
}
