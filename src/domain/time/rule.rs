//! When something ends, and the one grammar that says so.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    calendar::{
        Calendar, {self},
    },
    deadline::Deadline,
    duration::{
        TEN_YEARS, {self},
    },
    instant::When,
    zone::Zone,
};
use crate::domain::{Millis, Parsed, one_of};

#[derive(Clone, Debug)]
pub enum Rule {
    Repeating(Arc<Calendar>),
    After(Millis),
    At(When),
    Never,
}

/// Why a rule gives no deadline that can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleError {
    Passed,
    /// Carries the parameter at fault.
    TooFar(&'static str),
    Missing,
}

impl Rule {
    /// The deadline counted from `from`, which may not lie over 10 years after `now`.
    pub fn deadline(&self, from: Millis, now: Millis) -> Result<Deadline, RuleError> {
        let (instant, parameter) = match self {
            Self::Repeating(calendar) => (calendar.next(from), "cron"),
            Self::After(lifetime) => (Some(from + lifetime), "ttl"),
            Self::At(when) => (when.resolve(from), "at"),
            Self::Never => return Ok(Deadline::NEVER),
        };
        instant.filter(|instant| instant - now <= TEN_YEARS).map(Deadline).ok_or(RuleError::TooFar(parameter))
    }
}

/// A value of `expires`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Word {
    Calendar(&'static str),
    Ttl,
    At,
    Cron,
    Never,
    Keep,
}

const WORDS: [(&str, Word); 10] = {
    const fn named(index: usize) -> (&'static str, Word) {
        (calendar::WORDS[index].0, Word::Calendar(calendar::WORDS[index].1))
    }
    [
        named(2),
        ("ttl", Word::Ttl),
        ("at", Word::At),
        named(0),
        named(1),
        named(3),
        named(4),
        ("cron", Word::Cron),
        ("never", Word::Never),
        ("keep", Word::Keep),
    ]
};

/// A rule as it was written. Stored rules keep this form, so that they follow later zone data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleText {
    pub expires: Option<String>,
    pub ttl: Option<String>,
    pub at: Option<String>,
    pub cron: Option<String>,
}

/// What a request says about its deadline.
#[derive(Clone, Debug)]
pub enum Stated {
    Rule(Rule),
    Keep,
    Nothing,
}

/// The parameter at fault, and what to send instead.
pub type Mistake = (&'static str, String);

impl RuleText {
    pub fn parse(&self, zone: &Zone) -> Result<Stated, Mistake> {
        let word =
            self.expires.as_deref().map(|text| one_of(text, &WORDS)).transpose().map_err(|why| ("expires", why))?;
        let arguments = [("ttl", Word::Ttl, &self.ttl), ("at", Word::At, &self.at), ("cron", Word::Cron, &self.cron)];
        let mut given = arguments.iter().filter_map(|(name, word, text)| Some((*name, *word, text.as_deref()?)));
        let Some((name, implied, text)) = given.next() else {
            return match word {
                None => Ok(Stated::Nothing),
                Some(Word::Keep) => Ok(Stated::Keep),
                Some(Word::Never) => Ok(Stated::Rule(Rule::Never)),
                Some(Word::Calendar(pattern)) => {
                    repeating(pattern, zone).map(Stated::Rule).map_err(|why| ("expires", why))
                }
                Some(Word::Ttl) => Err(("ttl", "expires=ttl needs one; send ttl=90 or ttl=15m".into())),
                Some(Word::At) => Err(("at", "expires=at needs one; send at=2027-01-04T09:00:00Z".into())),
                Some(Word::Cron) => Err(("cron", "expires=cron needs one; send cron=0 6 * * *".into())),
            };
        };
        if let Some((other, ..)) = given.next() {
            return Err((other, format!("it contradicts `{name}`; send only one of them")));
        }
        if word.is_some_and(|word| word != implied) {
            return Err((name, format!("it contradicts `expires`; leave one out, or send expires={name}")));
        }
        let rule = match implied {
            Word::Ttl => duration::parse_positive(text).map(Rule::After),
            Word::At => When::parse(text, zone).map(Rule::At),
            _ => repeating(text, zone),
        };
        rule.map(Stated::Rule).map_err(|why| (name, why))
    }
}

fn repeating(pattern: &str, zone: &Zone) -> Parsed<Rule> {
    Calendar::get(pattern, zone).map(Rule::Repeating)
}

/// The server's rule for writes that give none. It takes each request's zone.
#[derive(Clone, Copy, Debug)]
pub enum DefaultRule {
    Calendar(&'static str),
    After(Millis),
    Never,
}

impl DefaultRule {
    pub fn parse(text: &str) -> Parsed<Self> {
        match one_of(text, &WORDS) {
            Ok(Word::Calendar(pattern)) => Ok(Self::Calendar(pattern)),
            Ok(Word::Never) => Ok(Self::Never),
            _ => duration::parse_positive(text)
                .map(Self::After)
                .map_err(|why| format!("{why}; minute, hour, midnight, week, month and never also work")),
        }
    }

    pub fn in_zone(self, zone: &Zone) -> Parsed<Rule> {
        match self {
            Self::Calendar(pattern) => repeating(pattern, zone),
            Self::After(lifetime) => Ok(Rule::After(lifetime)),
            Self::Never => Ok(Rule::Never),
        }
    }
}
