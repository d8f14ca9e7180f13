//! Time as callers write it (zones, instants, durations, periods, cron patterns), and the rules that turn it into a deadline.

pub mod calendar;
pub mod deadline;
pub mod duration;
#[cfg(test)]
mod every_zone;
#[cfg(test)]
mod fuzz;
pub mod instant;
mod pattern;
pub mod period;
pub mod rule;
mod spelled;
mod word;
pub mod zone;
