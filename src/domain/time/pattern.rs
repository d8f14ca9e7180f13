//! The text of a cron pattern: where the dialects of cron differ, and why a pattern is refused.

use super::zone::Zone;
use crate::domain::quoted;

const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

pub struct Pattern<'a> {
    text: &'a str,
    fields: Vec<&'a str>,
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, fields: text.split_whitespace().collect() }
    }

    /// The day of the month, and the weekday.
    fn days(&self) -> [&str; 2] {
        match self.fields[..] {
            [.., day, _, weekday] => [day, weekday],
            _ => ["*"; 2],
        }
    }

    /// Crontab takes either day field as enough, unless one starts with `*`: `*/2` narrows the other.
    pub fn needs_both_days(&self) -> bool {
        self.days().iter().any(|field| field.starts_with('*'))
    }

    /// Whether the seconds, minutes or hours have a step.
    pub fn steps_through_the_day(&self) -> bool {
        self.fields.iter().rev().skip(3).any(|field| field.contains('/'))
    }

    /// With six fields, Spring wants both day fields to match, and other programs either. A `+` asks for both.
    pub fn ambiguity(&self) -> Option<String> {
        let [day, weekday] = self.days();
        let clear = self.needs_both_days() || day == "?" || weekday == "?" || weekday.starts_with('+');
        (self.fields.len() == 6 && !clear).then(|| {
            format!(
                "{} has both a day of the month and a weekday: with six fields, Spring wants both to match and \
                 others either; put `?` in one, as in `0 0 8 ? * SAT#1` for the first Saturday, or send five \
                 fields to mean either",
                quoted(self.text)
            )
        })
    }

    /// The refusal of a pattern that cannot be parsed. `otherwise` is the cause if it is none of the common ones.
    pub fn unreadable(&self, otherwise: &str) -> String {
        let cause = self.cause().map_or_else(
            || {
                format!(
                    "is not a cron pattern ({otherwise}); send five fields (minute hour day month weekday), or six \
                     with seconds first"
                )
            },
            str::to_owned,
        );
        format!("{} {cause}", quoted(self.text))
    }

    fn cause(&self) -> Option<&'static str> {
        let [day, weekday] = self.days().map(str::to_ascii_uppercase);

        Some(if self.fields.iter().any(|field| names_a_zone(field)) {
            "has a time zone in it; leave that out, and send it as `tz`"
        } else if self.fields.len() == 7 && !weekday.contains(char::is_alphabetic) {
            "has seven fields, as in Quartz, where the last is the year; leave that out, and send weekdays by name, \
             since Quartz's 1 is Sunday and here it is Monday"
        } else if day.contains("L-") {
            "counts back from the month's last day with `L-`, which is not supported; send `L` for the last day itself"
        } else if weekday.split(',').any(wraps_around_the_week) {
            "has a range of weekdays that wraps around the week; send two, such as `FRI-SUN,MON`"
        } else if self.text.trim_start().starts_with('@') {
            "is not one of @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually"
        } else {
            return None;
        })
    }
}

/// `CRON_TZ=Asia/Tokyo`, `TZ=UTC`, or a zone's name alone.
fn names_a_zone(field: &str) -> bool {
    field.to_ascii_uppercase().contains("TZ=") || field.starts_with(char::is_alphabetic) && Zone::parse(field).is_ok()
}

fn wraps_around_the_week(range: &str) -> bool {
    let number = |day: &str| WEEKDAYS.iter().position(|&name| name == day).or_else(|| day.parse().ok());
    let ends = range.split_once('-').filter(|&(_, last)| last != "SUN");
    ends.and_then(|(first, last)| number(first).zip(number(last))).is_some_and(|(first, last)| first > last)
}
