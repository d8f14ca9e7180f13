//! What the service promises, as maps and arithmetic. It shares no code with the service.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::counting::{Receipt, Window};
use super::leases::Lease;
use super::step::{Call, Condition, Name, Rule, Sweep, Terms};
use crate::support::{DAY, HOUR, MINUTE, unix_ms};

pub const NEVER: i64 = i64::MAX;

/// The fields of a success, or the statuses of every refusal that applies.
pub type Expected = Result<Value, Vec<u16>>;

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub value: String,
    /// Counts writes from 1, and stands for the ETag.
    pub version: usize,
    pub deadline: i64,
    pub ceiling: i64,
    pub groups: BTreeSet<Name>,
    pub notify: bool,
    pub stale: i64,
    /// When a counter began, where that can be later than the start of its period.
    pub started: Option<i64>,
    /// A quota's windows.
    pub windows: Option<BTreeMap<Name, Window>>,
}

#[derive(Default)]
pub struct Model {
    pub now: i64,
    /// Only the live ones.
    pub entries: BTreeMap<Name, Entry>,
    /// Ended entries that still stand in, or that still carry a lease.
    pub stand_ins: BTreeMap<Name, Entry>,
    pub leases: Vec<Lease>,
    /// Each group's rule and grace.
    pub rules: BTreeMap<Name, (Rule, i64)>,
    /// Key, deadline and value.
    pub events: Vec<(String, i64, String)>,
    pub receipts: BTreeMap<(Name, u8), Receipt>,
    /// The time of each group's last manual cut-off, and the end of its grace.
    pub cut_offs: BTreeMap<Name, (i64, i64)>,
    /// The rarer cases that the sequence has met.
    pub met: BTreeSet<&'static str>,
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
            Self::AnchoredDay => next(DAY, -5 * HOUR - 20 * MINUTE),
            Self::AnchoredMonth => {
                let fourth = |month| unix_ms(&json!(format!("2027-{month:02}-04T05:20:00Z")));
                (1..=12).map(fourth).find(|&end| end > from).unwrap()
            }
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

    /// The fields that a get answers with.
    pub fn as_read(&self, now: i64) -> Value {
        json!({"text": self.value, "ttl_ms": self.ttl_ms(now), "etag": self.version})
    }

    fn lower_ceiling(&mut self, ceiling: i64) {
        self.ceiling = self.ceiling.min(ceiling);
        self.deadline = self.deadline.min(self.ceiling);
    }
}

pub fn refuse(reasons: &[(bool, u16)]) -> Result<(), Vec<u16>> {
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
            } else if entry.stale > 0 {
                self.stand_ins.insert(key, entry);
            }
        }
        let leased = |key| self.leases.iter().any(|lease| lease.key == key && lease.is_valid(now));
        self.stand_ins.retain(|key, entry| entry.stands_in(now) || leased(*key));
    }

    pub fn meets(&mut self, case: &'static str, applies: bool) {
        self.met.extend(applies.then_some(case));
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
            Call::Get(_) => Ok(live.ok_or([404])?.as_read(now)),
            Call::GetTtl => {
                let entry = live.ok_or([404])?;
                let (ttl_ms, size) = (entry.ttl_ms(now), entry.value.len());
                Ok(json!({"ttl_ms": ttl_ms, "size": size, "groups": entry.groups, "notify": entry.notify}))
            }
            Call::SetTtl(rule, until) => {
                let until = until.map_or(NEVER, |until| until.deadline(now));
                refuse(&[(live.is_none(), 404), (rule.deadline(now).min(until) <= now, 422)])?;
                let entry = self.entries.get_mut(key).unwrap();
                entry.deadline = rule.deadline(now);
                entry.lower_ceiling(until);
                self.call(key, &Call::GetTtl)
            }
            Call::Delete(condition) => {
                refuse(&[(fails(condition), 412)])?;
                self.delete(|candidate| candidate == key);
                Ok(json!({}))
            }
            Call::Put(ref value, ref terms, condition, lease) => {
                let fresh = self.create(terms, lease.map_or(now, |index| self.leases[index].given_at));
                let out_of_date = self.read_is_out_of_date(terms, lease);
                // Whether it is stored or refused, the put holds nobody up any longer.
                if let Some(index) = lease {
                    self.leases[index].released = true;
                }
                refuse(&[
                    (fails(condition) || out_of_date, 412),
                    (terms.keep && live.is_none(), 404),
                    (!terms.keep && fresh.deadline <= now, 422),
                ])?;
                let entry = live.filter(|_| terms.keep).unwrap_or(fresh);
                Ok(self.write(key, Entry { windows: None, ..entry }, value.clone()))
            }
            Call::Increment(ref increment) => self.increment(key, increment),
            Call::Charge(ref charge) => self.charge(key, charge),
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

    pub fn create(&self, terms: &Terms, leased_at: i64) -> Entry {
        let from = terms.from.unwrap_or(self.now).min(self.now);
        let calendar_from = from.min(leased_at);
        let ceilings = terms.groups.iter().map(|group| self.ceiling(group, calendar_from));
        let ceiling = ceilings.chain(terms.until.map(|until| until.deadline(calendar_from))).min().unwrap_or(NEVER);
        let own = match terms.rule {
            Some(rule @ Rule::Ttl(_)) => rule.deadline(from),
            Some(rule) => rule.deadline(calendar_from),
            None if ceiling != NEVER => ceiling,
            None => (calendar_from / DAY + 1) * DAY,
        };
        Entry {
            deadline: own.min(ceiling),
            ceiling,
            groups: terms.groups.iter().copied().collect(),
            notify: terms.notify,
            stale: terms.stale,
            ..Entry::default()
        }
    }

    pub fn write(&mut self, key: Name, entry: Entry, value: String) -> Value {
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
        self.stand_ins.retain(|key, _| !matches(key));
        self.entries.extract_if(.., |key, _| matches(key)).count()
    }

    /// Lowers the ceiling of a group's members, and counts them.
    pub fn clamp(&mut self, group: Name, ceiling: i64) -> usize {
        let ended = self.stand_ins.values_mut().filter(|entry| entry.groups.contains(group));
        ended.for_each(|entry| entry.lower_ceiling(ceiling));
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
                    self.call(key, &Call::SetTtl(rule, None)).unwrap();
                }
            }
            None if sweep.only_permanent => _ = self.delete(|key| keys.contains(&key)),
            None => _ = self.delete(|key| key.starts_with(sweep.prefix)),
        }
        keys.len()
    }
}
