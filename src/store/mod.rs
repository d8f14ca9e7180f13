//! What Curfew keeps in Redis, and the rules for changing it. Each folder is one subject, with a type of its own.

mod alarms;
pub mod backup;
pub mod clocks;
pub mod entries;
pub mod error;
pub mod events;
pub mod format;
pub mod groups;
mod handle;
mod lua;
pub mod memory;
pub mod namespace;
pub mod reads;
pub mod records;
pub mod reports;
pub mod scan;
pub mod sweeps;
mod writes;

pub use self::{
    error::{Result, StoreError},
    handle::{Shared, Store},
};
