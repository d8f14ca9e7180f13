//! Time as callers write it (zones, instants, durations, calendars), and the rules that turn it into a deadline.

pub mod calendar;
pub mod deadline;
pub mod duration;
#[cfg(test)]
mod fuzz;
pub mod instant;
pub mod rule;
pub mod zone;
