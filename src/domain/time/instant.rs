//! Instants as people and programs write them.

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
    tz::Offset,
};

use super::{
    spelled,
    zone::{Zone, parse_offset, prefixed_offset, timestamp},
};
use crate::domain::{Millis, Parsed, quoted};

/// The last days of year 0. Earlier instants fall in a negative year in some zone, and RFC 3339 has none.
const EARLIEST_UNIX_SECOND: i64 = -62_135_769_600;

#[derive(Clone, Debug)]
pub enum When {
    Exact(Timestamp),
    /// The next time that the zone's clock reaches this.
    TimeOfDay(Time, Zone),
}

impl When {
    /// `zone` applies where the text names no offset or zone of its own.
    pub fn parse(text: &str, zone: &Zone) -> Parsed<Self> {
        let text = text.trim();
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let parsed = match (digits, text.as_bytes().get(digits)) {
            (10 | 13, None | Some(b'.')) => unix(text, digits).map(Self::Exact),
            (4, Some(b'-' | b'/')) => dated(text, zone)?.map(Self::Exact),
            (1 | 2, Some(b':')) => time_of_day(text, zone)?,
            (0, _) => spelled::parse(text, zone).map(Self::Exact),
            _ => None,
        };
        let too_early = |when: &Self| matches!(when, Self::Exact(at) if at.as_second() < EARLIEST_UNIX_SECOND);
        parsed.filter(|when| !too_early(when)).ok_or_else(|| {
            if spelled::split_abbreviation(text).is_some() {
                return format!(
                    "{} has an abbreviation that {} does not use at that time; send its zone as `tz`, or send RFC 3339",
                    quoted(text),
                    zone.name()
                );
            }
            format!(
                "{} is not an instant with one meaning; send RFC 3339 (2027-01-04T09:00:00+08:00), a date with \
                 the year first, a 24-hour time of day (06:00), or Unix seconds (10 digits) or milliseconds (13)",
                quoted(text)
            )
        })
    }

    /// The instant meant, seen from `from`, rounded up to a whole millisecond.
    pub fn resolve(&self, from: Millis) -> Option<Millis> {
        let instant = match self {
            Self::Exact(instant) => *instant,
            Self::TimeOfDay(time, zone) => {
                let from = timestamp(from);
                let today = zone.rules().to_datetime(from).date();
                std::iter::successors(Some(today), |day| day.tomorrow().ok())
                    .map_while(|day| zone.reaches(day.to_datetime(*time)))
                    .find(|&instant| instant > from)?
            }
        };
        Some(rounded_up(instant))
    }
}

pub fn rounded_up(instant: Timestamp) -> Millis {
    instant.as_millisecond() + Millis::from(instant.subsec_nanosecond() % 1_000_000 > 0)
}

/// Reads the instant that a rule counts from. It rounds down: 23:59:59.9999 is still that day.
pub fn parse_start(text: &str, zone: &Zone) -> Parsed<Millis> {
    Ok(exact(text, zone)?.as_nanosecond().div_euclid(1_000_000) as Millis)
}

/// Reads an instant as the date and time of day that `zone` has then. A local time stays as it was written, even if
/// the clock skips it on that date.
pub fn parse_local(text: &str, zone: &Zone) -> Parsed<DateTime> {
    let instant = exact(text, zone)?;
    Ok(match split_date(text.trim()) {
        Some((local, "")) => local,
        _ => zone.rules().to_datetime(instant),
    })
}

fn exact(text: &str, zone: &Zone) -> Parsed<Timestamp> {
    match When::parse(text, zone)? {
        When::Exact(instant) => Ok(instant),
        When::TimeOfDay(..) => Err(format!("{} could be on any day; send the date too", quoted(text))),
    }
}

fn unix(text: &str, digits: usize) -> Option<Timestamp> {
    let fraction = text.get(digits + 1..).unwrap_or_default();
    fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(())?;
    let places = if digits == 10 { 9 } else { 6 };
    Timestamp::from_nanosecond(format!("{}{fraction:0<places$.places$}", &text[..digits]).parse().ok()?).ok()
}

/// A date with the year first, its time of day or else midnight, and the text that follows.
fn split_date(text: &str) -> Option<(DateTime, &str)> {
    let (day, rest) = text.split_at(text.find(['T', 't', ' ', '[']).unwrap_or(text.len()));
    let (time, suffix) = match rest.strip_prefix(['T', 't', ' ']) {
        Some(rest) => split_time(rest.trim_start()),
        None => (Some(Time::midnight()), rest),
    };
    Some((Date::strptime("%Y-%m-%d", day.replace('/', "-")).ok()?.to_datetime(time?), suffix))
}

fn dated(text: &str, default: &Zone) -> Parsed<Option<Timestamp>> {
    let Some((local, suffix)) = split_date(text) else { return Ok(None) };
    let Some(place) = ZoneSuffix::parse(suffix)? else { return Ok(None) };
    let Some(offset) = place.offset else { return Ok(place.zone.as_ref().unwrap_or(default).reaches(local)) };
    let instant = offset.to_timestamp(local).ok();
    match (instant, place.zone) {
        // RFC 9557: `Z` beside a zone says nothing about that zone's offset.
        (Some(instant), Some(zone)) if !suffix.starts_with(['Z', 'z']) && zone.rules().to_offset(instant) != offset => {
            Err(format!("{} has another offset at that time; send the offset or the zone alone", zone.name()))
        }
        _ => Ok(instant),
    }
}

fn time_of_day(text: &str, default: &Zone) -> Parsed<Option<When>> {
    let (time, suffix) = split_time(text);
    Ok(time.zip(ZoneSuffix::parse(suffix)?).map(|(time, place)| {
        When::TimeOfDay(time, place.offset.map(Zone::fixed).or(place.zone).unwrap_or_else(|| default.clone()))
    }))
}

fn split_time(text: &str) -> (Option<Time>, &str) {
    let end = text.find(|next: char| !next.is_ascii_digit() && !":.,".contains(next)).unwrap_or(text.len());
    let (time, suffix) = text.split_at(end);
    let time = match time.find(':') {
        Some(1) => format!("0{time}").parse().ok(),
        Some(2) => time.parse().ok(),
        _ => None,
    };
    (time, suffix)
}

/// What follows a time: an offset, a zone in brackets, both or neither.
struct ZoneSuffix {
    offset: Option<Offset>,
    zone: Option<Zone>,
}

impl ZoneSuffix {
    fn parse(text: &str) -> Parsed<Option<Self>> {
        let (text, zone) = match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
            // Java prints `+08:00[GMT+08:00]`, where the offset settles which way the name is meant.
            Some((before, name)) => match prefixed_offset(name).filter(|_| !before.trim().is_empty()) {
                Some(offset) => (before, Some(Zone::fixed(offset))),
                None => (before, Some(Zone::parse(name)?)),
            },
            None => (text, None),
        };
        let words: Vec<_> = text.split_whitespace().collect();
        let offset = match words[..] {
            [] => return Ok(Some(Self { offset: None, zone })),
            [word] if ["UTC", "GMT"].iter().any(|name| name.eq_ignore_ascii_case(word)) => Some(Offset::UTC),
            // Go prints the zone's abbreviation and a monotonic reading after the offset.
            [offset] | [offset, _] => parse_offset(&format!(" {offset}")),
            [offset, _, reading, ..] if reading.starts_with("m=") => parse_offset(&format!(" {offset}")),
            _ => None,
        };
        Ok(offset.map(|offset| Self { offset: Some(offset), zone }))
    }
}
