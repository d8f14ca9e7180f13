//! The admin calls that walk many keys: sweeps, schedules and the forecast.

mod forecast;
mod foreign_keys;
mod schedules;
mod sweep_lifecycle;
mod sweeps;
