//! Repeating deadlines: a cron pattern in a zone.

use std::{cell::RefCell, ops::Range, sync::Arc};

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Year},
};
use parking_lot::Mutex;

use super::{
    pattern::Pattern,
    zone::{Zone, timestamp},
};
use crate::domain::{Millis, Parsed, quoted};

const MAX_PATTERN_BYTES: usize = 512;
const MAX_REMEMBERED: usize = 2048;
/// The year 4970. croner searches until 5000, and dates repeat their weekdays every 28 years, so a search from here
/// finds any pattern that can match and gives up on the rest a hundred times sooner than one from today.
const LAST_CYCLE_START: Millis = 94_670_899_200_000;

thread_local! {
    static REMEMBERED: RefCell<foldhash::HashMap<String, Parsed<Arc<Calendar>>>> = RefCell::default();
}

#[derive(Debug)]
pub struct Calendar {
    cron: Cron,
    zone: Zone,
    /// Why a request may not use this pattern, though a stored rule may.
    ambiguity: Option<String>,
    /// Every instant in this range has the range's end as its next match.
    period: Mutex<Range<Millis>>,
}

impl Calendar {
    /// Reads the pattern of a request.
    pub fn parse_new(pattern: &str, zone: &Zone) -> Parsed<Arc<Self>> {
        let calendar = Self::parse_stored(pattern, zone)?;
        calendar.ambiguity.clone().map_or(Ok(calendar), Err)
    }

    /// Reads a pattern that was stored. The same pattern and zone give the same calendar, so its next match is computed
    /// once a period.
    pub fn parse_stored(pattern: &str, zone: &Zone) -> Parsed<Arc<Self>> {
        if pattern.len() > MAX_PATTERN_BYTES || !pattern.is_ascii() {
            return Err(format!("{} is not a cron pattern; send at most 512 characters of ASCII", quoted(pattern)));
        }
        let name = [&zone.name(), pattern].join(" ");
        REMEMBERED.with_borrow_mut(|remembered| {
            if let Some(calendar) = remembered.get(&name) {
                return calendar.clone();
            }
            let calendar = Self::parse(pattern, zone).map(Arc::new);
            if remembered.len() >= MAX_REMEMBERED {
                remembered.clear();
            }
            remembered.insert(name, calendar.clone());
            calendar
        })
    }

    fn parse(text: &str, zone: &Zone) -> Parsed<Self> {
        let pattern = Pattern::new(text);
        let parser = CronParser::builder()
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .sloppy_ranges(true)
            .dom_and_dow(pattern.needs_both_days())
            .build();
        let mut cron = parser.parse(text).map_err(|error| pattern.unreadable(&error.to_string()))?;
        // croner takes `0/1` for a list of fixed times, which would not occur twice in a repeated hour as `*/1` does.
        cron.pattern.seconds.from_wildcard |= pattern.steps_through_the_day();
        let calendar = Self { cron, zone: zone.clone(), ambiguity: pattern.ambiguity(), period: Mutex::default() };
        calendar.next(LAST_CYCLE_START).ok_or_else(|| format!("{} never matches", quoted(text)))?;
        Ok(calendar)
    }

    /// The first match after `from`.
    pub fn next(&self, from: Millis) -> Option<Millis> {
        let mut period = self.period.lock();
        if !period.contains(&from) {
            let second = from - from.rem_euclid(1000);
            let start = timestamp(second).to_zoned_datetime(self.zone.rules().clone());
            *period = second..self.cron.find_next_occurrence(&start, false).ok()?.timestamp().as_millisecond();
        }
        Some(period.end)
    }
}
