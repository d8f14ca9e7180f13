//! Reading entries: one value, its deadline, or a listing by prefix.

mod entries;
mod prefixes;
mod ttl;
