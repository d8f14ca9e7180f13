//! What Curfew's data looks like in Redis. `docs/architecture.md` describes the same for people.

pub mod header;
pub mod keys;
pub mod marker;
pub mod protocol;
pub mod row;
pub mod rule;
pub mod slack;
pub mod stand_in;
