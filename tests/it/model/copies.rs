//! The contract of `max_age`: what a replica may show in place of the present entry.

use super::contract::{Entry, Model};
use super::step::Name;

/// What one replica has read, and when. A replica is never obliged to use a copy.
#[derive(Default)]
pub struct Copies(Vec<(Name, Entry, i64)>);

impl Copies {
    pub fn confirm(&mut self, key: Name, model: &Model) {
        self.0.extend(model.entries.get(key).map(|entry| (key, entry.clone(), model.now)));
    }

    pub fn void(&mut self, key: Name) {
        self.0.retain(|(other, ..)| *other != key);
    }

    pub fn void_all(&mut self) {
        self.0.clear();
    }

    /// The copies that a read may show although the entry has changed since.
    pub fn outdated(&self, key: Name, max_age: i64, model: &Model) -> Vec<Entry> {
        let state = |entry: &Entry| (entry.version, entry.deadline);
        let present = model.entries.get(key).map(state);
        let recent = self.0.iter().filter(|(other, _, confirmed)| *other == key && model.now - confirmed < max_age);
        let copies = recent.map(|(_, copy, _)| copy.clone());
        copies.filter(|copy| copy.deadline > model.now && Some(state(copy)) != present).collect()
    }
}
