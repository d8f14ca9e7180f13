//! The values of the `expires` parameter.

use super::period::Unit;
use crate::domain::{Parsed, one_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Midnight,
    Ttl,
    At,
    /// The end of the current minute, hour, day and so on.
    End(Unit),
    Cron,
    Never,
    Keep,
}

impl Word {
    /// In the order that the documentation and error messages list them.
    const NAMES: &[(&str, Self)] = &[
        ("midnight", Self::Midnight),
        ("ttl", Self::Ttl),
        ("at", Self::At),
        Self::end(Unit::Minute),
        Self::end(Unit::Hour),
        Self::end(Unit::Day),
        Self::end(Unit::Week),
        Self::end(Unit::Month),
        Self::end(Unit::Quarter),
        Self::end(Unit::Year),
        ("cron", Self::Cron),
        ("never", Self::Never),
        ("keep", Self::Keep),
    ];

    const fn end(unit: Unit) -> (&'static str, Self) {
        (unit.name(), Self::End(unit))
    }

    pub fn parse(text: &str) -> Parsed<Self> {
        one_of(text, Self::NAMES)
    }

    /// As `parse`, for text that may well be something else, so that no error message is built.
    pub fn find(text: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())).map(|&(_, word)| word)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, word)| *word == self).expect("every word has a name").0
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::NAMES.iter().map(|&(_, word)| word)
    }

    /// The calendar words, which stand for the end of a period.
    pub fn calendar() -> impl Iterator<Item = Self> {
        Self::all().filter(|word| word.unit().is_some())
    }

    /// Adds the calendar words to the refusal of a parameter that takes them too.
    pub fn offer_calendar(why: &str) -> String {
        format!("{why}; or one of {}", Self::calendar().map(Self::name).collect::<Vec<_>>().join(", "))
    }

    pub fn unit(self) -> Option<Unit> {
        match self {
            Self::Midnight => Some(Unit::Day),
            Self::End(unit) => Some(unit),
            Self::Ttl | Self::At | Self::Cron | Self::Never | Self::Keep => None,
        }
    }
}
