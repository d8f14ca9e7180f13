//! When something ends, and the one grammar that says so.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    calendar::Calendar,
    deadline::Deadline,
    duration::{self, TEN_YEARS},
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
    /// Counts the rule from `from`. The deadline may not lie over 10 years after `now`.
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

/// A value of the `expires` parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Midnight,
    Ttl,
    At,
    Minute,
    Hour,
    Week,
    Month,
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
        ("minute", Self::Minute),
        ("hour", Self::Hour),
        ("week", Self::Week),
        ("month", Self::Month),
        ("cron", Self::Cron),
        ("never", Self::Never),
        ("keep", Self::Keep),
    ];

    pub fn parse(text: &str) -> Parsed<Self> {
        one_of(text, Self::NAMES)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, word)| *word == self).expect("every word has a name").0
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::NAMES.iter().map(|&(_, word)| word)
    }

    /// The words that stand for a cron pattern.
    pub fn calendar() -> impl Iterator<Item = Self> {
        Self::all().filter(|word| word.pattern().is_some())
    }

    fn pattern(self) -> Option<&'static str> {
        match self {
            Self::Minute => Some("* * * * *"),
            Self::Hour => Some("0 * * * *"),
            // Santiago has no 00:00 on 2027-09-05; that day starts at 01:00.
            Self::Midnight => Some("0 0 * * *"),
            Self::Week => Some("0 0 * * 1"),
            Self::Month => Some("0 0 1 * *"),
            Self::Ttl | Self::At | Self::Cron | Self::Never | Self::Keep => None,
        }
    }
}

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
pub type BadParameter = (&'static str, String);

impl RuleText {
    /// Those of `ttl`, `at` and `cron` that were given, each with the word that it implies.
    fn arguments(&self) -> impl Iterator<Item = (Word, &str)> {
        let arguments = [(Word::Ttl, &self.ttl), (Word::At, &self.at), (Word::Cron, &self.cron)];
        arguments.into_iter().filter_map(|(word, text)| Some((word, text.as_deref()?)))
    }

    /// The word that `expires` states or, without it, that an argument implies.
    pub fn word(&self) -> Option<Word> {
        match &self.expires {
            Some(text) => Word::parse(text).ok(),
            None => self.arguments().next().map(|(word, _)| word),
        }
    }

    pub fn parse(&self, zone: &Zone) -> Result<Stated, BadParameter> {
        let word = self.expires.as_deref().map(Word::parse).transpose().map_err(|why| ("expires", why))?;
        let mut given = self.arguments().map(|(word, text)| (word.name(), word, text));
        let Some((name, implied, text)) = given.next() else {
            return match word {
                None => Ok(Stated::Nothing),
                Some(Word::Keep) => Ok(Stated::Keep),
                Some(Word::Never) => Ok(Stated::Rule(Rule::Never)),
                Some(Word::Ttl) => Err(("ttl", "expires=ttl needs one; send ttl=90 or ttl=15m".into())),
                Some(Word::At) => Err(("at", "expires=at needs one; send at=2027-01-04T09:00:00Z".into())),
                Some(Word::Cron) => Err(("cron", "expires=cron needs one; send cron=0 6 * * *".into())),
                Some(calendar) => {
                    let pattern = calendar.pattern().expect("the other words are calendar words");
                    repeating(pattern, zone).map(Stated::Rule).map_err(|why| ("expires", why))
                }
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
        let word = Word::parse(text).ok();
        if let Some(pattern) = word.and_then(Word::pattern) {
            return Ok(Self::Calendar(pattern));
        }
        if word == Some(Word::Never) {
            return Ok(Self::Never);
        }
        duration::parse_positive(text).map(Self::After).map_err(|why| {
            let words: Vec<_> = Word::calendar().map(Word::name).collect();
            format!("{why}; {} and {} also work", words.join(", "), Word::Never.name())
        })
    }

    pub fn in_zone(self, zone: &Zone) -> Parsed<Rule> {
        match self {
            Self::Calendar(pattern) => repeating(pattern, zone),
            Self::After(lifetime) => Ok(Rule::After(lifetime)),
            Self::Never => Ok(Rule::Never),
        }
    }
}
