//! The one write path: every change to a single key goes through `lua/write/main.lua`.

mod counting;
mod decode;
mod encode;
mod group_rules;
mod round;
mod writer;

pub use self::{round::weight, writer::Writer};
