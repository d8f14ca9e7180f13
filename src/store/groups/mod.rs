//! Groups: their rules, their members and their cut-offs.

mod cutoffs;
mod index;
mod listing;
mod rules;

pub use self::{index::GroupIndex, listing::RuleListing, rules::Groups};
