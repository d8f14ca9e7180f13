//! Lengths of time as people and programs write them.

use jiff::{Span, SpanRelativeTo};

use crate::domain::{Millis, Parsed, quoted};

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;
pub const TEN_YEARS: Millis = 3653 * DAY;

/// Reads a duration of zero or more, rounded up to a whole millisecond.
pub fn parse(text: &str) -> Parsed<Millis> {
    let millis = parse_stored(text)?;
    match text.trim().strip_suffix('M').filter(|number| !number.contains(char::is_alphabetic)).map(str::trim) {
        Some(number) => Err(format!(
            "{} is minutes to some and months to others; send {number}m for minutes, or days (30d), or use expires=month",
            quoted(text.trim())
        )),
        None => Ok(millis),
    }
}

/// As `parse`, but `1M` is a minute, which is what it means in a rule that is already stored.
pub fn parse_stored(text: &str) -> Parsed<Millis> {
    let text = text.trim();
    let nanos = match text.parse::<f64>() {
        // Rounded to microseconds first, or the float nearest to 0.1 would round up to 101 ms.
        Ok(seconds) if seconds.is_finite() => ((seconds * 1e6).round() * 1e3) as i128 + sub_microsecond(seconds),
        _ => span_nanos(text)?,
    };
    match u128::try_from(nanos).map(|nanos| Millis::try_from(nanos.div_ceil(1_000_000))) {
        Ok(Ok(millis)) if millis <= TEN_YEARS => Ok(millis),
        Ok(_) => Err(format!("{} is over 10 years; a plain number counts seconds", quoted(text))),
        Err(_) => Err(format!("{} is negative; send a length of time such as 90 or 15m", quoted(text))),
    }
}

pub fn parse_positive(text: &str) -> Parsed<Millis> {
    match parse(text)? {
        0 => Err(format!("{} is no time at all; send a length above zero, such as 90 or 15m", quoted(text))),
        millis => Ok(millis),
    }
}

pub fn at_most(millis: Millis, limit: Millis) -> Parsed<Millis> {
    (millis <= limit).then_some(millis).ok_or_else(|| format!("send at most {} seconds", limit / SECOND))
}

/// In a form that `parse` reads back, such as `1h 30m`.
pub fn show(millis: Millis) -> String {
    format!("{:#}", jiff::SignedDuration::from_millis(millis))
}

/// One nanosecond, with its sign, for a number so small that it would round to zero.
fn sub_microsecond(seconds: f64) -> i128 {
    if seconds != 0.0 && seconds.abs() < 1e-6 { seconds.signum() as i128 } else { 0 }
}

fn span_nanos(text: &str) -> Parsed<i128> {
    let unreadable = |_| {
        format!("{} is not a duration; send seconds (90), or 250ms, 15m, 1h30m, 7d, PT15M or 0:30:00", quoted(text))
    };
    let span: Span = dotnet_days(text).unwrap_or_else(|| text.to_lowercase()).parse().map_err(unreadable)?;
    if span.get_years() != 0 || span.get_months() != 0 {
        return Err("months and years vary in length; send days (30d), or use expires=month".into());
    }
    Ok(span.to_duration(SpanRelativeTo::days_are_24_hours()).map_err(unreadable)?.as_nanos())
}

/// Spells out the days of a .NET `TimeSpan`, which prints 26 hours as `1.02:00:00` or `1:2:00:00`.
fn dotnet_days(text: &str) -> Option<String> {
    let (days, clock) = text.split_once(['.', ':'])?;
    let (hours, rest) = clock.split_once(':')?;
    // `1.5:00:00` is not something that .NET prints, and could be meant as an hour and a half.
    let padded = hours.len() == 2 || text[days.len()..].starts_with(':');
    (padded && rest.contains(':') && days.parse::<u32>().is_ok() && hours.parse::<u8>().ok()? < 24)
        .then(|| format!("{days}d {clock}"))
}
