//! The admin calls that walk many keys: sweeps, schedules and the forecast.

mod forecast;
mod foreign_keys;
mod rented_redis;
mod schedules;
mod sweep_history;
mod sweep_lifecycle;
mod sweeps;
