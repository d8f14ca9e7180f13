//! Expiry rules, the times and zones that they are written in, and generated input for the parsers.

mod anchors;
mod every_zone;
mod expiry_rules;
mod fuzz;
mod printed_times;
mod refusals;
mod until;
