//! Calendar periods: the minute, hour, day, week, month, quarter or year around an instant.

use std::{cell::RefCell, ops::Range};

use jiff::{
    Span,
    civil::{Date, DateTime, date},
};

use super::{
    duration::{HOUR, MINUTE, SECOND},
    instant,
    zone::{Zone, timestamp},
};
use crate::domain::{Millis, Parsed};

/// A stored rule keeps its anchor as it was written, and must stay small.
const MAX_ANCHOR_BYTES: usize = 256;

thread_local! {
    /// For each zone's name, the last period of each unit that was asked for with no anchor.
    static LATEST: RefCell<foldhash::HashMap<String, [Range<Millis>; Unit::ALL.len()]>> = RefCell::default();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Unit {
    pub const ALL: [Self; 7] =
        [Self::Minute, Self::Hour, Self::Day, Self::Week, Self::Month, Self::Quarter, Self::Year];

    pub const fn name(self) -> &'static str {
        ["minute", "hour", "day", "week", "month", "quarter", "year"][self as usize]
    }

    pub fn takes_anchor(self) -> bool {
        self >= Self::Day
    }

    /// The period that holds `at`. Minutes and hours ignore the anchor. `None` only at the ends of the year range.
    pub fn around(self, at: Millis, zone: &Zone, anchor: Option<Anchor>) -> Option<Range<Millis>> {
        if let Some(anchor) = anchor.filter(|_| self.takes_anchor()) {
            return self.compute(at, zone, anchor);
        }
        let name = zone.name();
        LATEST.with_borrow_mut(|latest| match latest.get(&*name).map(|periods| &periods[self as usize]) {
            Some(period) if period.contains(&at) => Some(period.clone()),
            _ => {
                let period = self.compute(at, zone, Anchor::CALENDAR)?;
                latest.entry(name.into_owned()).or_default()[self as usize] = period.clone();
                Some(period)
            }
        })
    }

    fn compute(self, at: Millis, zone: &Zone, anchor: Anchor) -> Option<Range<Millis>> {
        match self {
            Self::Minute => on_the_clock(MINUTE, at, zone),
            Self::Hour => on_the_clock(HOUR, at, zone),
            Self::Day => anchor.around(Stride::Days(1), at, zone),
            Self::Week => anchor.around(Stride::Days(7), at, zone),
            Self::Month => anchor.around(Stride::Months(1), at, zone),
            Self::Quarter => anchor.around(Stride::Months(3), at, zone),
            Self::Year => anchor.around(Stride::Months(12), at, zone),
        }
    }
}

/// How far apart two boundaries lie on the calendar.
#[derive(Clone, Copy)]
pub enum Stride {
    Days(i64),
    Months(i64),
}

impl Stride {
    /// How many strides lead from one date to another, give or take one.
    fn between(self, from: Date, to: Date) -> i64 {
        let month_number = |date: Date| i64::from(date.year()) * 12 + i64::from(date.month());
        match self {
            Self::Days(days) => (to.duration_since(from).as_hours() / 24).div_euclid(days),
            Self::Months(months) => (month_number(to) - month_number(from)).div_euclid(months),
        }
    }

    fn times(self, count: i64) -> Option<Span> {
        match self {
            Self::Days(days) => Span::new().try_days(days * count).ok(),
            Self::Months(months) => Span::new().try_months(months * count).ok(),
        }
    }
}

/// The local date and time of day that periods count from, forwards and backwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor(pub DateTime);

impl Anchor {
    /// A Monday that starts a year, so it gives every unit its usual periods.
    const CALENDAR: Self = Self(date(2001, 1, 1).at(0, 0, 0, 0));

    pub fn parse(text: &str, zone: &Zone) -> Parsed<Self> {
        if text.len() > MAX_ANCHOR_BYTES {
            return Err(format!("it is {} bytes long; send an instant such as 2026-11-30", text.len()));
        }
        instant::parse_local(text, zone).map(Self)
    }

    /// The period that holds `at`. Each boundary is counted from the anchor itself, not from the one before, so
    /// 31 January leads to 28 February and then to 31 March.
    pub fn around(self, stride: Stride, at: Millis, zone: &Zone) -> Option<Range<Millis>> {
        let boundary = |count| zone.reaches(self.0.checked_add(stride.times(count)?).ok()?).map(instant::rounded_up);
        let mut count = stride.between(self.0.date(), zone.rules().to_datetime(timestamp(at)).date());
        let mut period = boundary(count)?..boundary(count + 1)?;
        while at < period.start {
            count -= 1;
            period = boundary(count)?..period.start;
        }
        while at >= period.end {
            count += 1;
            period = period.end..boundary(count + 1)?;
        }
        Some(period)
    }
}

/// From when the zone's clock last showed a whole `length` until it next does. Lord Howe's clock goes from 02:00 back
/// to 01:30, so that hour lasts 90 minutes.
fn on_the_clock(length: Millis, at: Millis, zone: &Zone) -> Option<Range<Millis>> {
    let rules = zone.rules();
    let past_whole = |at| (at + Millis::from(rules.to_offset(timestamp(at)).seconds()) * SECOND).rem_euclid(length);
    let (mut start, mut end) = (at, at + 1);
    // Each step stops at a clock change, if there is one on the way, and looks at the clock again.
    while past_whole(start) != 0 {
        let change = rules.preceding(timestamp(start + SECOND - start.rem_euclid(SECOND))).next();
        let before_change = change.map_or(Millis::MIN, |change| change.timestamp().as_millisecond() - 1);
        start = (start - past_whole(start)).max(before_change);
    }
    while past_whole(end) != 0 {
        let change = rules.following(timestamp(end - end.rem_euclid(SECOND))).next();
        end = (end + length - past_whole(end)).min(change.map_or(Millis::MAX, |it| it.timestamp().as_millisecond()));
    }
    jiff::Timestamp::from_millisecond(end).is_ok().then_some(start..end)
}

/// Periods of one unit, one after another.
#[derive(Clone, Debug)]
pub struct Periods {
    pub unit: Unit,
    pub zone: Zone,
    pub anchor: Option<Anchor>,
}

impl Periods {
    pub fn around(&self, at: Millis) -> Option<Range<Millis>> {
        self.unit.around(at, &self.zone, self.anchor)
    }
}
