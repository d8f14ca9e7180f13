//! Work over many keys: walking them, in chunks, for listings and samples.

pub mod chunks;
mod listing;
pub mod sampling;
pub mod walk;

pub use self::listing::{Cursor, Listed, Listings};
