//! Repeating deadlines: a cron pattern in a zone.

use std::{cell::RefCell, ops::Range, sync::Arc};

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Year},
};
use parking_lot::Mutex;

use super::zone::{Zone, timestamp};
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
    /// Every instant in this range has the range's end as its next match.
    period: Mutex<Range<Millis>>,
}

impl Calendar {
    /// The same pattern and zone give the same calendar, so its next match is computed once a period.
    pub fn get(pattern: &str, zone: &Zone) -> Parsed<Arc<Self>> {
        if pattern.len() > MAX_PATTERN_BYTES || !pattern.is_ascii() {
            return Err(refusal(pattern, "is not a cron pattern"));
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

    fn parse(pattern: &str, zone: &Zone) -> Parsed<Self> {
        // Crontab takes either day field as enough, unless one starts with `*`: `*/2` narrows the other.
        let mut day_fields = pattern.split_whitespace().rev().step_by(2).take(2);
        let parser = CronParser::builder()
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .sloppy_ranges(true)
            .dom_and_dow(day_fields.any(|field| field.starts_with('*')))
            .build();
        let cron =
            parser.parse(pattern).map_err(|error| refusal(pattern, &format!("is not a cron pattern ({error})")))?;
        let calendar = Self { cron, zone: zone.clone(), period: Mutex::default() };
        calendar.next(LAST_CYCLE_START).ok_or_else(|| refusal(pattern, "never matches"))?;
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

fn refusal(pattern: &str, why: &str) -> String {
    format!("{} {why}; send five fields (minute hour day month weekday), or six with seconds first", quoted(pattern))
}
