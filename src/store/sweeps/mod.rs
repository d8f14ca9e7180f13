//! Sweeps and schedules: their records, and what a sweep does to keys. `workers/` runs them.

mod apply;
mod history;
mod schedules;

pub use self::{
    apply::Sweeper,
    history::{CHECKPOINT, RunningSweep, Sweeps},
    schedules::Schedules,
};
