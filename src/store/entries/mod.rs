//! Callers' operations on single keys, from the cache's policy to the outcome.

mod batch;
mod dispatch;
mod lease;
mod policy;
mod waiters;

pub use self::{
    dispatch::{Entries, SharedEntries},
    lease::{Refill, RefillTerms},
    policy::EntryPolicy,
};
