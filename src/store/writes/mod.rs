//! The one write path: every change to a single key goes through `lua/write/main.lua`, but for the
//! plain puts that `plain.rs` takes a short way.

mod confirmation;
mod counting;
mod decode;
mod encode;
mod group_rules;
mod moment;
mod plain;
mod round;
mod writer;

pub use self::{counting::RECORD_BYTES as WINDOW_BYTES, round::weight, writer::Writer};
