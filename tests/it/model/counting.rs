//! The contract of counters and quotas: limits, refunds and repeats.

use serde_json::{Value, json};

use super::contract::{Entry, Expected, Model, NEVER, refuse};
use super::step::{Charge, Increment, Name, Rule, Terms};
use crate::support::{DAY, HOUR, MINUTE};

/// A call that was applied with an idempotency key.
pub struct Receipt {
    at: i64,
    /// Its step, and the windows that it named.
    did: (i64, Vec<Name>),
    fields: Value,
}

#[derive(Clone, Copy, Debug)]
pub struct Window {
    value: i64,
    start: i64,
    end: i64,
}

impl Model {
    pub fn increment(&mut self, key: Name, increment: &Increment) -> Expected {
        let Increment { by, min, max, ref terms, idempotency_key } = *increment;
        if let Some(repeat) = self.repeat(key, idempotency_key, (by, Vec::new())) {
            return repeat;
        }
        let (now, live) = (self.now, self.entries.get(key).cloned());
        let from = terms.from.map(|from| from.min(now));
        let started = if has_ttl(terms) { from.or(Some(now)) } else { terms.groups.first().map(|_| now) };
        let fresh = Entry { started, ..self.create(terms, now) };
        let misdirected = from.is_some_and(|from| by < 0 && !self.was_charged(key, terms, from));
        let count = live.as_ref().map_or(Some(0), |entry| entry.value.parse().ok().filter(|_| entry.stale == 0));
        let value = count.unwrap_or(0) + by;
        let below_min = by < 0 && min.is_some_and(|min| value < min);
        let refusal = refuse(&[
            (!terms.keep && terms.rule.is_none() && fresh.ceiling == NEVER, 400),
            (terms.keep && live.is_none(), 404),
            (count.is_none(), 409),
            (!terms.keep && fresh.deadline <= now, 422),
            (misdirected, 422),
            (below_min || (by > 0 && max.is_some_and(|max| value > max)), 429),
        ]);
        self.meets("a refund to a later counter", misdirected && live.is_some() && refusal == Err(vec![422]));
        self.meets("a step below min", below_min && refusal == Err(vec![429]));
        refusal?;
        self.meets("a counter's refund", by < 0 && from.is_some());
        self.keep_receipt(key, idempotency_key, (by, Vec::new()), json!({"value": value}));
        let mut fields = self.write(key, live.unwrap_or(fresh), value.to_string());
        fields["value"] = value.into();
        fields["remaining"] = max.map(|max| (max - value).max(0)).into();
        Ok(fields)
    }

    /// Whether the live counter is the one that was charged at `from`.
    fn was_charged(&self, key: Name, terms: &Terms, from: i64) -> bool {
        let Some(entry) = self.entries.get(key) else { return false };
        let ended_by_rule = |group: &Name| {
            self.rules.get(group).is_some_and(|(_, grace)| self.ceiling(group, from - grace) <= self.now)
        };
        let ended_by_hand = |group| self.cut_offs.get(group).is_some_and(|(_, end)| (from..=self.now).contains(end));
        match entry.started {
            Some(started) if from >= started => true,
            Some(_) if has_ttl(terms) || terms.groups.iter().any(ended_by_rule) => false,
            _ => !entry.groups.iter().any(ended_by_hand),
        }
    }

    pub fn charge(&mut self, key: Name, charge: &Charge) -> Expected {
        let Charge { by, from, ref limits, day, idempotency_key } = *charge;
        let did = (by, limits.iter().map(|&(name, _)| name).collect::<Vec<_>>());
        if let Some(repeat) = self.repeat(key, idempotency_key, did.clone()) {
            return repeat;
        }
        let now = self.now;
        let empty = Entry { deadline: NEVER, ceiling: NEVER, windows: Some(Default::default()), ..Entry::default() };
        let quota = self.entries.get(key).cloned().unwrap_or(empty);
        let mut windows = quota.windows.clone().ok_or([409])?;
        windows.values_mut().for_each(|window| window.end = window.end.min(quota.deadline));

        let mut changed = false;
        for &(name, max) in limits {
            let (end, length) =
                if name == "hour" { (Rule::Hour.deadline(now), HOUR) } else { (day.deadline(now), DAY) };
            let window = windows.entry(name).or_insert(Window { value: 0, start: 0, end: 0 });
            if window.end <= now {
                *window = Window { value: 0, start: window.end.max(end - length), end: end.min(quota.ceiling) };
            }
            let applies = from.is_none_or(|from| from >= window.start);
            let value = if applies { (window.value + by).max(0) } else { window.value };
            self.meets("a refund that leaves a later window alone", !applies && window.value > 0);
            self.meets("a window that refuses after another had room", changed && by > 0 && value > max);
            refuse(&[(by > 0 && value > max, 429)])?;
            changed |= value != window.value;
            window.value = value;
        }

        let shown = |name: Name| (name, json!({"value": windows[name].value, "resets_at_ms": windows[name].end}));
        let fields = json!({"windows": Value::from_iter(did.1.iter().copied().map(shown))});
        if changed {
            let body =
                Value::from_iter(["hour", "day"].into_iter().filter(|name| windows.contains_key(name)).map(shown));
            let deadline = windows.values().map(|window| window.end).max().unwrap();
            self.write(key, Entry { deadline, windows: Some(windows), ..quota }, body.to_string());
        }
        self.keep_receipt(key, idempotency_key, did, fields.clone());
        Ok(fields)
    }

    fn repeat(&mut self, key: Name, token: Option<u8>, did: (i64, Vec<Name>)) -> Option<Expected> {
        let first = self.receipts.get(&(key, token?)).filter(|first| self.now < first.at + 10 * MINUTE)?;
        let expected = if first.did == did { Ok(first.fields.clone()) } else { Err(vec![422]) };
        self.met.insert(if expected.is_ok() { "a repeat" } else { "a mismatch" });
        Some(expected)
    }

    fn keep_receipt(&mut self, key: Name, token: Option<u8>, did: (i64, Vec<Name>), mut fields: Value) {
        fields["replayed"] = true.into();
        self.receipts.extend(token.map(|token| ((key, token), Receipt { at: self.now, did, fields })));
    }
}

fn has_ttl(terms: &Terms) -> bool {
    matches!(terms.rule, Some(Rule::Ttl(_)))
}
