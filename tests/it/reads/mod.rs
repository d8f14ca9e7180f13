//! Reading entries: one value, its deadline, or a listing by prefix.

mod copies;
mod crowd;
mod entries;
mod prefixes;
mod stand_ins;
mod ttl;
