//! A group's rule: when its members are cut off.

use serde::{Deserialize, Serialize};

use super::{
    Millis,
    time::{
        deadline::Deadline,
        instant::When,
        rule::{Mistake, Rule, RuleError, RuleText, Stated},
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
    pub fn parse(text: CutoffText) -> Result<Self, Mistake> {
        let zone = Zone::from_stored(&text.tz).map_err(|why| ("tz", why))?;
        match text.rule.parse(&zone)? {
            Stated::Rule(rule @ (Rule::Repeating(_) | Rule::At(_))) => Ok(Self { text, zone, rule }),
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

    /// The first cut-off after `from`. A single cut-off that is over leaves a plain tag.
    pub fn next(&self, from: Millis) -> Option<Millis> {
        self.rule.deadline(from, from).ok()?.instant().filter(|&cutoff| cutoff > from)
    }

    /// The latest deadline of a member that joins at `from`.
    pub fn ceiling(&self, from: Millis) -> Deadline {
        self.next(from).map_or(Deadline::NEVER, |cutoff| Deadline(cutoff + self.text.grace_ms))
    }

    /// The ceiling that a new rule gives to those that were members before it. A single cut-off binds them even if
    /// it passes while they are being reached.
    pub fn ceiling_of_present(&self, now: Millis) -> Deadline {
        self.rule.deadline(now, now).map_or(Deadline::NEVER, |cutoff| cutoff.delayed(self.text.grace_ms))
    }
}
