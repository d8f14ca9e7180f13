//! When something ends, and the one grammar that says so.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use super::word::Word;
use super::{
    calendar::Calendar,
    deadline::Deadline,
    duration::{self, TEN_YEARS},
    instant::When,
    period::{Anchor, Periods, Unit},
    zone::Zone,
};
use crate::domain::{Millis, Parsed};

#[derive(Clone, Debug)]
pub enum Rule {
    /// The end of the current period. Santiago has no 00:00 on 2027-09-05, so the day before ends at 01:00.
    Periodic(Periods),
    /// The next match of a cron pattern.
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
            Self::Periodic(periods) => (periods.around(from).map(|period| period.end), "expires"),
            Self::Repeating(calendar) => (calendar.next(from), "cron"),
            Self::After(lifetime) => (Some(from + lifetime), "ttl"),
            Self::At(when) => (when.resolve(from), "at"),
            Self::Never => return Ok(Deadline::NEVER),
        };
        instant.filter(|instant| instant - now <= TEN_YEARS).map(Deadline).ok_or(RuleError::TooFar(parameter))
    }

    /// The deadline that follows the one at `last`, for a rule that repeats.
    pub fn following(&self, last: Millis) -> Option<Millis> {
        match self {
            Self::Periodic(periods) => periods.around(last).map(|period| period.end),
            Self::Repeating(calendar) => calendar.next(last),
            Self::After(_) | Self::At(_) | Self::Never => None,
        }
    }

    /// The end of a period, for a calendar word.
    fn periodic(unit: Unit, zone: &Zone, anchor: Option<Anchor>) -> Self {
        Self::Periodic(Periods { unit, zone: zone.clone(), anchor })
    }
}

/// A rule as it was written. Stored rules keep this form, so that they follow later zone data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleText {
    pub expires: Option<String>,
    pub ttl: Option<String>,
    pub at: Option<String>,
    pub cron: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anchor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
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
            Some(text) => Word::find(text),
            None => self.arguments().next().map(|(word, _)| word),
        }
    }

    /// Reads the rule of a request.
    pub fn parse_new(&self, zone: &Zone) -> Result<Stated, BadParameter> {
        self.read(zone, duration::parse_positive, Calendar::parse_new)
    }

    /// Reads a rule that was stored. It keeps its meaning, even if a request with that text is refused as ambiguous.
    pub fn parse_stored(&self, zone: &Zone) -> Result<Stated, BadParameter> {
        self.read(zone, duration::parse_stored, Calendar::parse_stored)
    }

    /// The rule that gives the ceiling.
    pub fn until(&self, zone: &Zone) -> Result<Option<Box<Rule>>, BadParameter> {
        let Some(text) = &self.until else { return Ok(None) };
        let rule = match Word::find(text).and_then(Word::unit) {
            Some(unit) => Rule::periodic(unit, zone, self.anchor(zone)?),
            None => Rule::At(When::parse(text, zone).map_err(|why| ("until", Word::offer_calendar(&why)))?),
        };
        Ok(Some(Box::new(rule)))
    }

    fn anchor(&self, zone: &Zone) -> Result<Option<Anchor>, BadParameter> {
        let Some(text) = &self.anchor else { return Ok(None) };
        let mut units = [&self.expires, &self.until].into_iter().filter_map(|word| Word::find(word.as_ref()?)?.unit());
        if !units.any(Unit::takes_anchor) {
            return Err(("anchor", "it needs expires=day, week, month, quarter or year; or leave it out".into()));
        }
        Anchor::parse(text, zone).map(Some).map_err(|why| ("anchor", why))
    }

    fn read(
        &self,
        zone: &Zone,
        read_ttl: impl Fn(&str) -> Parsed<Millis>,
        read_cron: impl Fn(&str, &Zone) -> Parsed<Arc<Calendar>>,
    ) -> Result<Stated, BadParameter> {
        let word = self.expires.as_deref().map(Word::parse).transpose().map_err(|why| ("expires", why))?;
        let anchor = self.anchor(zone)?;
        let mut given = self.arguments().map(|(word, text)| (word.name(), word, text));
        let Some((name, implied, text)) = given.next() else {
            return match word {
                // As in a group that has a rule, an entry with no rule of its own lasts until its ceiling.
                None if self.until.is_some() => Ok(Stated::Rule(Rule::Never)),
                None => Ok(Stated::Nothing),
                Some(Word::Keep) if self.until.is_some() => {
                    Err(("until", "it contradicts expires=keep, which leaves the ceiling as it is".into()))
                }
                Some(Word::Keep) => Ok(Stated::Keep),
                Some(Word::Never) => Ok(Stated::Rule(Rule::Never)),
                Some(Word::Ttl) => Err(("ttl", "expires=ttl needs one; send ttl=90 or ttl=15m".into())),
                Some(Word::At) => Err(("at", "expires=at needs one; send at=2027-01-04T09:00:00Z".into())),
                Some(Word::Cron) => Err(("cron", "expires=cron needs one; send cron=0 6 * * *".into())),
                Some(Word::Midnight) => Ok(Stated::Rule(Rule::periodic(Unit::Day, zone, anchor))),
                Some(Word::End(unit)) => Ok(Stated::Rule(Rule::periodic(unit, zone, anchor))),
            };
        };
        if let Some((other, ..)) = given.next() {
            return Err((other, format!("it contradicts `{name}`; send only one of them")));
        }
        if word.is_some_and(|word| word != implied) {
            return Err((name, format!("it contradicts `expires`; leave one out, or send expires={name}")));
        }
        let rule = match implied {
            Word::Ttl => read_ttl(text).map(Rule::After),
            Word::At => When::parse(text, zone).map(Rule::At),
            _ => read_cron(text, zone).map(Rule::Repeating),
        };
        rule.map(Stated::Rule).map_err(|why| (name, why))
    }
}

/// The server's rule for writes that give none. It takes each request's zone.
#[derive(Clone, Copy, Debug)]
pub enum DefaultRule {
    Calendar(Unit),
    After(Millis),
    Never,
}

impl DefaultRule {
    pub fn parse(text: &str) -> Parsed<Self> {
        let word = Word::find(text);
        if let Some(unit) = word.and_then(Word::unit) {
            return Ok(Self::Calendar(unit));
        }
        if word == Some(Word::Never) {
            return Ok(Self::Never);
        }
        duration::parse_positive(text).map(Self::After).map_err(|why| Word::offer_calendar(&why) + ", never")
    }

    pub fn in_zone(self, zone: &Zone) -> Rule {
        match self {
            Self::Calendar(unit) => Rule::periodic(unit, zone, None),
            Self::After(lifetime) => Rule::After(lifetime),
            Self::Never => Rule::Never,
        }
    }
}
