//! Instants that spell out the weekday and the month, as HTTP, JavaScript and Java print them.

use jiff::{Timestamp, civil::DateTime, fmt::strtime};

use super::zone::Zone;

/// Java has abbreviations for zones that the zone database only gives a number, such as `+08` for Singapore. These
/// are those of the larger ones, with their minutes east of Greenwich.
const JAVA_ABBREVIATIONS: &[(&str, i32)] = &[];

pub fn parse(text: &str, zone: &Zone) -> Option<Timestamp> {
    with_offset(text).or_else(|| with_abbreviation(text, zone))
}

/// The local time and the zone's abbreviation in `Mon Jul 05 18:30:15 CST 2027`, which Java's `Date` and `date` print.
pub fn split_abbreviation(text: &str) -> Option<(DateTime, &str)> {
    let (rest, year) = text.rsplit_once(' ')?;
    let (before, abbreviation) = rest.rsplit_once(' ')?;
    let local = DateTime::strptime("%a %b %d %H:%M:%S %Y", format!("{before} {year}")).ok()?;
    abbreviation.starts_with(char::is_alphabetic).then_some((local, abbreviation))
}

/// `CST` is China's and Chicago's, so it must be the zone's own. In a repeated hour it also says which time is meant.
fn with_abbreviation(text: &str, zone: &Zone) -> Option<Timestamp> {
    let (local, abbreviation) = split_abbreviation(text)?;
    let candidates = zone.rules().to_ambiguous_timestamp(local);
    [candidates.earlier(), candidates.later()].into_iter().flatten().find(|&instant| {
        let then = zone.rules().to_offset_info(instant);
        let javas = |&(name, minutes): &(&str, i32)| {
            name.eq_ignore_ascii_case(abbreviation) && minutes * 60 == then.offset().seconds()
        };
        let named = match then.abbreviation() {
            own if own.starts_with(['+', '-']) => JAVA_ABBREVIATIONS.iter().any(javas),
            own => own.eq_ignore_ascii_case(abbreviation),
        };
        named && then.offset().to_datetime(instant) == local
    })
}

fn with_offset(text: &str) -> Option<Timestamp> {
    const FORMATS: [&str; 5] = [
        "%a, %d %b %Y %H:%M:%S %z", // HTTP
        "%A, %d-%b-%y %H:%M:%S %z", // HTTP, obsolete
        "%a %b %d %Y %H:%M:%S %z",  // JavaScript's Date
        "%a %b %d %H:%M:%S %z %Y",  // Java's Date, and `date -u`
        "%a %b %d %H:%M:%S %:z %Y", // Java's Date at a fixed offset
    ];
    let text = text.split(" (").next()?.to_ascii_uppercase().replace("UTC", "GMT");
    // URL decoding may have left a space for the `+` of the offset, which comes last or follows GMT.
    let (before, last) = text.rsplit_once(' ')?;
    [text.clone(), format!("{before}+{last}"), text.replace("GMT ", "GMT+")].iter().find_map(|text| {
        let numeric = text.replace("GMT+", "+").replace("GMT-", "-").replace("GMT", "+0000");
        FORMATS.iter().find_map(|format| strtime::parse(format, &numeric).ok()?.to_timestamp().ok())
    })
}
