//! The contract of leases, stand-ins and manual cut-offs.

use std::collections::BTreeSet;

use super::contract::{Entry, Model};
use super::step::{Name, Terms};
use crate::support::MINUTE;

pub struct Lease {
    pub key: Name,
    pub given_at: i64,
    pub released: bool,
    pub overtaken: bool,
    held_until: i64,
    /// The groups that were cut off by hand since it was given.
    pub cut_off: BTreeSet<Name>,
}

/// How a call on a lease is answered.
#[derive(Debug, PartialEq)]
pub enum Leasing {
    Value(String),
    StandIn(String),
    Given,
    Held,
    Released,
}

impl Lease {
    pub fn is_valid(&self, now: i64) -> bool {
        !self.overtaken && now < self.given_at + 10 * MINUTE
    }
}

impl Entry {
    /// For an entry that has ended.
    pub fn stands_in(&self, now: i64) -> bool {
        now < (self.deadline + self.stale).min(self.ceiling)
    }
}

impl Model {
    pub fn take_lease(&mut self, key: Name, hold: i64) -> Leasing {
        if let Some(entry) = self.entries.get(key) {
            return Leasing::Value(entry.value.clone());
        }
        let mut standing = self.leases.iter().filter(|lease| !lease.overtaken && !lease.released);
        if standing.any(|lease| lease.key == key && lease.held_until > self.now) {
            return self.stand_in(key, "a stand-in for a waiter").unwrap_or(Leasing::Held);
        }
        let (given_at, held_until, cut_off) = (self.now, self.now + hold, BTreeSet::new());
        self.leases.push(Lease { key, given_at, held_until, released: false, overtaken: false, cut_off });
        Leasing::Given
    }

    pub fn release_lease(&mut self, index: usize) -> Leasing {
        self.leases[index].released = true;
        let Lease { key, overtaken, .. } = self.leases[index];
        (!overtaken).then(|| self.stand_in(key, "a stand-in for a holder")).flatten().unwrap_or(Leasing::Released)
    }

    fn stand_in(&mut self, key: Name, case: &'static str) -> Option<Leasing> {
        let value = self.stand_ins.get(key).filter(|entry| entry.stands_in(self.now))?.value.clone();
        self.met.insert(case);
        Some(Leasing::StandIn(value))
    }

    /// Whether a put's data was read before something that invalidates it.
    pub fn read_is_out_of_date(&mut self, terms: &Terms, lease: Option<usize>) -> bool {
        let lease = lease.map(|index| &self.leases[index]);
        let lost = lease.is_some_and(|lease| !lease.is_valid(self.now));
        let since_lease = lease.is_some_and(|lease| terms.groups.iter().any(|group| lease.cut_off.contains(group)));
        let mut cut_offs = terms.groups.iter().filter_map(|group| self.cut_offs.get(group));
        let since_from =
            cut_offs.any(|&(at, _)| self.now < at + 10 * MINUTE && terms.from.is_some_and(|from| from <= at));
        self.meets("a lease across a cut-off", since_lease && !lost);
        self.meets("a from before a cut-off", since_from && !lost);
        lost || since_lease || since_from
    }

    /// Returns how many live members there were, and the keys whose leases the cut-off may or may not have ended:
    /// their stand-ins had run out, and the contract does not say how long those stay members.
    pub fn cut_off(&mut self, group: Name, grace: i64) -> (usize, Vec<Name>) {
        self.cut_offs.insert(group, (self.now, self.now + grace));
        self.leases.iter_mut().for_each(|lease| _ = lease.cut_off.insert(group));
        let removed = self.stand_ins.iter().filter(|(_, entry)| grace == 0 && entry.groups.contains(group));
        let removed: Vec<(Name, bool)> = removed.map(|(key, entry)| (*key, entry.stands_in(self.now))).collect();
        self.delete(|key| removed.iter().any(|&(other, _)| other == key));
        let in_doubt = removed.into_iter().filter(|&(_, stood_in)| !stood_in).map(|(key, _)| key);
        (self.clamp(group, self.now + grace), in_doubt.collect())
    }
}
