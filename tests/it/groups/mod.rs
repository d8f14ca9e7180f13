//! Groups: sets of entries that are cut off together, on demand or by a rule.

mod rules;
mod tags;
