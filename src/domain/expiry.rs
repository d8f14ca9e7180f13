//! A write's deadline: its rule, its groups' cut-offs, `from` and `jitter` taken together.

use super::{
    Millis,
    cutoff::Cutoff,
    time::{
        deadline::Deadline,
        rule::{Rule, RuleError},
    },
};

#[derive(Clone, Debug, Default)]
pub struct Expiry {
    pub rule: Option<Rule>,
    /// Applies when neither the write nor any of its groups has a rule.
    pub fallback: Option<Rule>,
    /// Gives a ceiling, as a group's rule does. It is boxed so that the many writes without one stay small.
    pub until: Option<Box<Rule>>,
    pub jitter: Millis,
    pub from: Option<Millis>,
    /// When the write's lease was given. Calendar rules and cut-offs count from then; a TTL counts from the write.
    pub leased_at: Option<Millis>,
}

#[derive(Clone, Copy, Debug)]
pub struct Resolved {
    pub deadline: Deadline,
    /// The latest deadline that `until` and the entry's groups allow. No later change moves the deadline past it.
    pub ceiling: Deadline,
    /// The deadline before jitter. Once it has passed, what was read before it is stale.
    pub period_end: Deadline,
    /// Whether many other entries probably end on the same millisecond.
    pub shared: bool,
}

impl Expiry {
    pub fn resolve<'a>(&self, now: Millis, cutoffs: impl Iterator<Item = &'a Cutoff>) -> Result<Resolved, RuleError> {
        let from = self.from.map_or(now, |from| from.min(now));
        let calendar_from = self.leased_at.map_or(from, |leased_at| leased_at.min(from));
        let until = self.until.as_ref().map_or(Ok(Deadline::NEVER), |until| until.deadline(calendar_from, now));
        let until = until.map_err(|_| RuleError::TooFar("until"))?;
        let ceiling = cutoffs.map(|cutoff| cutoff.ceiling(calendar_from)).fold(until, Deadline::min);
        let rule = match &self.rule {
            Some(rule) => rule,
            None if ceiling != Deadline::NEVER => &Rule::Never,
            None => self.fallback.as_ref().ok_or(RuleError::Missing)?,
        };
        let relative = matches!(rule, Rule::After(_));
        let own = rule.deadline(if relative { from } else { calendar_from }, now)?;
        Ok(Resolved {
            deadline: jittered(own, self.jitter).min(ceiling),
            ceiling,
            period_end: own.min(ceiling),
            shared: !relative || ceiling < own,
        })
    }
}

pub fn jittered(deadline: Deadline, jitter: Millis) -> Deadline {
    if jitter == 0 { deadline } else { deadline.delayed(fastrand::i64(0..=jitter)) }
}
