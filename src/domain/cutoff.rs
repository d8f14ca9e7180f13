//! A group's rule: when its members are cut off.

use serde::{Deserialize, Serialize};

use super::{
    Millis,
    time::{
        deadline::Deadline,
        instant::When,
        rule::{BadParameter, Rule, RuleError, RuleText, Stated, Word},
        zone::{Zone, timestamp},
    },
};

/// A group's rule as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CutoffText {
    pub rule: RuleText,
    pub tz: String,
    pub grace_ms: Millis,
}

#[derive(Debug)]
pub struct Cutoff {
    pub text: CutoffText,
    pub zone: Zone,
    rule: Rule,
}

impl Cutoff {
    /// The values of `expires` that a group's rule may have.
    pub fn words() -> Vec<Word> {
        Word::calendar().chain([Word::Cron, Word::At]).collect()
    }

    pub fn parse_new(rule: RuleText, zone: Zone, grace_ms: Millis) -> Result<Self, BadParameter> {
        let stated = rule.parse_new(&zone)?;
        Self::new(CutoffText { rule, tz: zone.name().into(), grace_ms }, zone, stated)
    }

    pub fn parse_stored(text: CutoffText) -> Result<Self, BadParameter> {
        let zone = Zone::from_stored(&text.tz).map_err(|why| ("tz", why))?;
        let stated = text.rule.parse_stored(&zone)?;
        Self::new(text, zone, stated)
    }

    fn new(text: CutoffText, zone: Zone, stated: Stated) -> Result<Self, BadParameter> {
        match stated {
            Stated::Rule(rule @ (Rule::Periodic(_) | Rule::Repeating(_) | Rule::At(_))) => {
                Ok(Self { text, zone, rule })
            }
            _ => Err(("expires", "a group needs a calendar word such as midnight, a `cron` pattern or `at`".into())),
        }
    }

    /// Checks a new rule. A time of day is pinned to its next occurrence, since `at` is a single cut-off.
    pub fn starting(mut self, now: Millis) -> Result<Self, RuleError> {
        let first = self.rule.deadline(now, now)?;
        if first.has_passed(now) {
            return Err(RuleError::Passed);
        }
        if let Rule::At(when) = &mut self.rule {
            *when = When::Exact(timestamp(first.0));
            self.text.rule.at = Some(self.zone.show(first.0).0.to_string());
        }
        Ok(self)
    }

    /// The first cut-off after `from`. `None` once a single cut-off is over: the group then limits no one.
    pub fn next(&self, from: Millis) -> Option<Millis> {
        self.rule.deadline(from, from).ok()?.instant().filter(|&cutoff| cutoff > from)
    }

    /// The ceiling of a member that joins at `from`: the latest deadline that this group lets it have.
    pub fn ceiling(&self, from: Millis) -> Deadline {
        self.next(from).map_or(Deadline::NEVER, |cutoff| Deadline(cutoff + self.text.grace_ms))
    }

    /// The ceiling for entries that were already members when this rule was set. Updating them takes time, and a
    /// single cut-off applies to them even if it passes meanwhile.
    pub fn ceiling_of_present(&self, now: Millis) -> Deadline {
        self.rule.deadline(now, now).map_or(Deadline::NEVER, |cutoff| cutoff.delayed(self.text.grace_ms))
    }
}
