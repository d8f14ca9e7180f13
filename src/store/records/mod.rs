//! Curfew's own records, and the claims that decide which replica works on one.

mod claim;
mod table;

pub use self::{
    claim::{Claim, Held},
    table::{ABSENT, ANY, Change, Record, Records, Table, to_text},
};
