//! The admin calls that walk many keys: sweeps, schedules, the forecast, export and import.

mod backup;
mod backup_faults;
mod forecast;
mod foreign_keys;
mod rented_redis;
mod schedules;
mod sweep_history;
mod sweep_lifecycle;
mod sweeps;
