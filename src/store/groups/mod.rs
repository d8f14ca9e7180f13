//! Groups: their rules, their members and their cut-offs.

mod index;
mod rules;

pub use self::{index::GroupIndex, rules::Groups};
