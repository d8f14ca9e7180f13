//! Callers' operations on single keys, from the cache's policy to the outcome.

mod dispatch;
mod lease;
mod policy;
pub mod read;

pub use self::{
    dispatch::{Entries, SharedEntries},
    lease::Refill,
    policy::EntryPolicy,
};
