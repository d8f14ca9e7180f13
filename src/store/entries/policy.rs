//! The cache's policy: what an operation must pass before it is sent, and what a read may show afterwards.

use crate::{
    domain::{
        Millis,
        entry::Conditions,
        expiry::Expiry,
        operation::{Action, Increment, Outcome, Terms},
        time::{
            rule::{DefaultRule, RuleError},
            zone::Zone,
        },
    },
    store::{
        error::{Result, StoreError},
        namespace::Namespace,
    },
    telemetry::Metrics,
};

#[derive(Clone, Copy)]
pub struct EntryPolicy {
    pub default_rule: DefaultRule,
    pub max_value_size: usize,
    pub local_cache_size: u64,
}

impl EntryPolicy {
    /// Gives the server's default to an expiry that has no rule of its own.
    pub fn apply_default(&self, expiry: &mut Expiry, zone: &Zone) {
        if expiry.rule.is_none() {
            expiry.fallback = Some(self.default_rule.in_zone(zone));
        }
    }

    /// Completes an action, or gives the result that it gets without being sent.
    pub(super) fn refusal(&self, action: &mut Action, namespace: &Namespace) -> Option<Result<Outcome>> {
        if action.body_bytes() > self.max_value_size {
            return Some(Err(StoreError::ValueTooLarge { limit: self.max_value_size }));
        }
        if let Action::Put { terms, .. } | Action::Increment(Increment { terms, .. }) = &*action
            && let Terms::New { groups, notify, .. } = terms
            && (*notify || !groups.is_empty())
            && let Err(error) = namespace.require_safe_eviction("groups and notify")
        {
            return Some(Err(error));
        }
        let grouped = !action.groups().is_empty();
        match action {
            Action::Put { terms: Terms::New { expiry, zone, .. }, lease, .. } => {
                expiry.leased_at = lease.map(|lease| lease.given_at);
                self.apply_default(expiry, zone);
                None
            }
            // These get no default: a counter with a forgotten rule must not quietly reset at midnight.
            Action::SetDeadline(expiry) | Action::Increment(Increment { terms: Terms::New { expiry, .. }, .. }) => {
                (expiry.rule.is_none() && !grouped).then_some(Ok(Outcome::BadRule(RuleError::Missing)))
            }
            _ => None,
        }
    }
}

/// The conditions of a caller's read, which `conclude` needs once the action itself has been sent.
pub(super) fn read_conditions(action: &mut Action) -> Option<Conditions> {
    if let Action::Get { conditions, .. } = action { Some(std::mem::take(conditions)) } else { None }
}

/// The last step of a caller's read: checks the deadline once more, counts the hit or miss, and applies the conditions.
pub(super) fn conclude(outcome: Outcome, conditions: &Conditions, now: Millis, metrics: &Metrics) -> Outcome {
    match outcome {
        // The deadline can come between the read and the answer, as in a long batch.
        Outcome::Found(entry) if !entry.deadline.has_passed(now) => {
            metrics.hits.inc();
            match (&conditions.if_match, &conditions.if_none_match) {
                (Some(tags), _) if !tags.matches(entry.etag) => Outcome::ConditionFailed,
                (_, Some(tags)) if tags.matches(entry.etag) => Outcome::NotModified(entry),
                _ => Outcome::Found(entry),
            }
        }
        Outcome::Found(_) | Outcome::Missing => {
            metrics.misses.inc();
            Outcome::Missing
        }
        other => other,
    }
}
