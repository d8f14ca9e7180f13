//! What the service promises, as maps and arithmetic. It shares no code with the service.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::step::{Call, Condition, Name, Rule, Sweep, Terms};
use crate::support::{DAY, HOUR, MINUTE};

const NEVER: i64 = i64::MAX;

/// The fields of a success, or the statuses of every refusal that applies.
pub type Expected = Result<Value, Vec<u16>>;

#[derive(Clone, Debug)]
pub struct Entry {
    pub value: String,
    /// Counts writes from 1, and stands for the ETag.
    pub version: usize,
    deadline: i64,
    ceiling: i64,
    pub groups: BTreeSet<Name>,
    notify: bool,
    /// When a counter began, where that can be later than the start of its period.
    started: Option<i64>,
}

pub struct Lease {
    pub key: Name,
    pub given_at: i64,
    pub released: bool,
    held_until: i64,
    overtaken: bool,
    /// The groups that were cut off by hand since it was given.
    pub cut_off: BTreeSet<Name>,
}

#[derive(Default)]
pub struct Model {
    pub now: i64,
    /// Only the live ones.
    pub entries: BTreeMap<Name, Entry>,
    pub leases: Vec<Lease>,
    /// Each group's rule and grace.
    pub rules: BTreeMap<Name, (Rule, i64)>,
    /// Key, deadline and value.
    pub events: Vec<(String, i64, String)>,
    /// When each idempotency key was applied, its step, and the value that it gave.
    applied: BTreeMap<(Name, u8), (i64, i64, i64)>,
    /// The time of each group's last manual cut-off, and the end of its grace.
    pub cut_offs: BTreeMap<Name, (i64, i64)>,
    versions: usize,
}

impl Rule {
    pub fn deadline(self, from: i64) -> i64 {
        let next = |period: i64, offset: i64| ((from + offset) / period + 1) * period - offset;
        match self {
            Self::Ttl(lifetime) => from + lifetime,
            Self::At(instant) => instant,
            Self::Hour => next(HOUR, 0),
            Self::ShanghaiMidnight => next(DAY, 8 * HOUR),
            Self::EveryTwentyMinutes => next(20 * MINUTE, 0),
            Self::Never => NEVER,
        }
    }
}

impl Entry {
    pub fn ends(&self) -> Option<i64> {
        (self.deadline != NEVER).then_some(self.deadline)
    }

    pub fn ttl_ms(&self, now: i64) -> Option<i64> {
        self.ends().map(|deadline| deadline - now)
    }

    fn lower_ceiling(&mut self, ceiling: i64) {
        self.ceiling = self.ceiling.min(ceiling);
        self.deadline = self.deadline.min(ceiling);
    }
}

fn refuse(reasons: &[(bool, u16)]) -> Result<(), Vec<u16>> {
    let statuses = reasons.iter().filter(|(applies, _)| *applies);
    let statuses: Vec<u16> = statuses.map(|(_, status)| *status).collect();
    if statuses.is_empty() { Ok(()) } else { Err(statuses) }
}

impl Model {
    pub fn advance_to(&mut self, now: i64) {
        self.now = now;
        for (key, entry) in self.entries.extract_if(.., |_, entry| entry.deadline <= now) {
            if entry.notify {
                self.events.push((key.into(), entry.deadline, entry.value));
            }
        }
    }

    pub fn call(&mut self, key: Name, call: &Call) -> Expected {
        let now = self.now;
        let live = self.entries.get(key).cloned();
        let fails = |condition| match (condition, live.as_ref().map(|entry| entry.version)) {
            (Condition::None, _) => false,
            (Condition::Present, version) => version.is_none(),
            (Condition::Absent, version) => version.is_some(),
            (Condition::Is(wanted), version) => version != Some(wanted),
            (Condition::IsNot(unwanted), version) => version == Some(unwanted),
        };
        match *call {
            Call::Get => {
                let entry = live.ok_or([404])?;
                Ok(json!({"text": entry.value, "ttl_ms": entry.ttl_ms(now), "etag": entry.version}))
            }
            Call::GetTtl => {
                let entry = live.ok_or([404])?;
                let (ttl_ms, size) = (entry.ttl_ms(now), entry.value.len());
                Ok(json!({"ttl_ms": ttl_ms, "size": size, "groups": entry.groups, "notify": entry.notify}))
            }
            Call::SetTtl(rule) => {
                refuse(&[(live.is_none(), 404), (rule.deadline(now) <= now, 422)])?;
                let entry = self.entries.get_mut(key).unwrap();
                entry.deadline = rule.deadline(now).min(entry.ceiling);
                self.call(key, &Call::GetTtl)
            }
            Call::Delete(condition) => {
                refuse(&[(fails(condition), 412)])?;
                self.delete(|candidate| candidate == key);
                Ok(json!({}))
            }
            Call::Put(ref value, ref terms, condition, held) => {
                let lease = held.map(|index| &self.leases[index]);
                let lost = lease.is_some_and(|it| it.overtaken || now > it.given_at + 10 * MINUTE);
                let fresh = self.create(terms, lease.map_or(now, |lease| lease.given_at));
                let cut_off = terms.groups.iter().any(|group| {
                    let recent = self.cut_offs.get(group).filter(|(at, _)| now < at + 10 * MINUTE);
                    lease.is_some_and(|it| it.cut_off.contains(group))
                        || recent.zip(terms.from).is_some_and(|(&(at, _), from)| from <= at)
                });
                let refusal = refuse(&[
                    (fails(condition) || lost || (cut_off && !terms.keep), 412),
                    (terms.keep && live.is_none(), 404),
                    (!terms.keep && fresh.deadline <= now, 422),
                ]);
                if let Some(index) = held {
                    self.leases[index].released = true;
                }
                refusal?;
                let entry = live.filter(|_| terms.keep).unwrap_or(fresh);
                Ok(self.write(key, entry, value.clone()))
            }
            Call::Increment { by, max, ref terms, idempotency_key } => {
                let token = idempotency_key.map(|token| (key, token));
                let first = token.and_then(|token| self.applied.get(&token));
                if let Some((_, step, value)) = first.filter(|(at, ..)| now < at + 10 * MINUTE) {
                    refuse(&[(*step != by, 422)])?;
                    return Ok(json!({"value": value}));
                }
                let has_ttl = matches!(terms.rule, Some(Rule::Ttl(_)));
                let from = terms.from.filter(|_| !terms.keep).map(|from| from.min(now));
                let started = if has_ttl { from.or(Some(now)) } else { terms.groups.first().map(|_| now) };
                let fresh = Entry { started, ..self.create(terms, now) };
                let misdirected = from.is_some_and(|from| by < 0 && !self.was_charged(key, terms, from));
                let count = live.as_ref().map_or(Ok(0), |entry| entry.value.parse::<i64>());
                let value = count.clone().unwrap_or(0) + by;
                refuse(&[
                    (!terms.keep && terms.rule.is_none() && fresh.ceiling == NEVER, 400),
                    (terms.keep && live.is_none(), 404),
                    (count.is_err(), 409),
                    (!terms.keep && fresh.deadline <= now || misdirected, 422),
                    (by > 0 && max.is_some_and(|max| value > max), 429),
                ])?;
                self.applied.extend(token.map(|token| (token, (now, by, value))));
                let mut fields = self.write(key, live.unwrap_or(fresh), value.to_string());
                fields["value"] = value.into();
                fields["remaining"] = max.map(|max| (max - value).max(0)).into();
                Ok(fields)
            }
        }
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
            Some(_) if matches!(terms.rule, Some(Rule::Ttl(_))) || terms.groups.iter().any(ended_by_rule) => false,
            _ => !entry.groups.iter().any(ended_by_hand),
        }
    }

    /// The group's first cut-off after `from`.
    pub fn next_cut_off(&self, group: Name, from: i64) -> Option<i64> {
        Some(self.rules.get(group)?.0.deadline(from)).filter(|&cut_off| cut_off > from)
    }

    pub fn ceiling(&self, group: Name, from: i64) -> i64 {
        let cut_off = self.next_cut_off(group, from);
        cut_off.map_or(NEVER, |cut_off| cut_off + self.rules[group].1)
    }

    fn create(&self, terms: &Terms, leased_at: i64) -> Entry {
        let from = terms.from.unwrap_or(self.now).min(self.now);
        let calendar_from = from.min(leased_at);
        let ceilings = terms.groups.iter().map(|group| self.ceiling(group, calendar_from));
        let ceiling = ceilings.min().unwrap_or(NEVER);
        let own = match terms.rule {
            Some(rule @ Rule::Ttl(_)) => rule.deadline(from),
            Some(rule) => rule.deadline(calendar_from),
            None if ceiling != NEVER => ceiling,
            None => (calendar_from / DAY + 1) * DAY,
        };
        Entry {
            value: String::new(),
            version: 0,
            deadline: own.min(ceiling),
            ceiling,
            groups: terms.groups.iter().copied().collect(),
            notify: terms.notify,
            started: None,
        }
    }

    fn write(&mut self, key: Name, entry: Entry, value: String) -> Value {
        self.delete(|candidate| candidate == key);
        self.versions += 1;
        let version = self.versions;
        let fields = json!({"ttl_ms": entry.ttl_ms(self.now), "etag": version});
        self.entries.insert(key, Entry { value, version, ..entry });
        fields
    }

    /// Returns how many live entries were deleted.
    pub fn delete(&mut self, matches: impl Fn(Name) -> bool) -> usize {
        for lease in &mut self.leases {
            lease.overtaken |= matches(lease.key);
        }
        self.entries.extract_if(.., |key, _| matches(key)).count()
    }

    /// Returns the answer's status.
    pub fn take_lease(&mut self, key: Name, hold: i64) -> u16 {
        let mut standing = self.leases.iter().filter(|lease| !lease.overtaken && !lease.released);
        if self.entries.contains_key(key) {
            return 200;
        }
        if standing.any(|lease| lease.key == key && lease.held_until > self.now) {
            return 409;
        }
        let (given_at, held_until) = (self.now, self.now + hold);
        self.leases.push(Lease {
            key,
            given_at,
            held_until,
            released: false,
            overtaken: false,
            cut_off: BTreeSet::new(),
        });
        201
    }

    /// Lowers the ceiling of a group's members, and counts them.
    pub fn clamp(&mut self, group: Name, ceiling: i64) -> usize {
        let members = self.entries.values_mut().filter(|entry| entry.groups.contains(group));
        let count = members.map(|entry| entry.lower_ceiling(ceiling)).count();
        self.advance_to(self.now);
        count
    }

    /// Returns how many were live.
    pub fn join(&mut self, group: Name, keys: &[Name]) -> usize {
        let ceiling = self.ceiling(group, self.now);
        let mut added = 0;
        for (_, entry) in self.entries.iter_mut().filter(|(key, _)| keys.contains(key)) {
            entry.groups.insert(group);
            entry.lower_ceiling(ceiling);
            added += 1;
        }
        added
    }

    /// Returns how many live entries it selected.
    pub fn sweep(&mut self, sweep: Sweep) -> usize {
        let selected = self
            .entries
            .iter()
            .filter(|(key, entry)| key.starts_with(sweep.prefix) && (!sweep.only_permanent || entry.deadline == NEVER));
        let keys: Vec<Name> = selected.map(|(key, _)| *key).collect();
        match sweep.rule {
            _ if sweep.dry_run => {}
            Some(rule) => {
                for key in &keys {
                    self.call(key, &Call::SetTtl(rule)).unwrap();
                }
            }
            None if sweep.only_permanent => _ = self.delete(|key| keys.contains(&key)),
            None => _ = self.delete(|key| key.starts_with(sweep.prefix)),
        }
        keys.len()
    }
}
