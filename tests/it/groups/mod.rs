//! Groups: sets of entries that are cut off together, on demand or by a rule.

mod index;
mod listing;
mod names;
mod rules;
mod tags;
