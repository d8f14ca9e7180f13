//! Background work. Every replica runs all of it; Redis decides who does each piece.

mod events;
mod groups;
mod sweeps;
mod webhooks;

use std::time::Duration;

use tokio::time::MissedTickBehavior;

use crate::{
    config::Settings,
    store::{Result, Store},
};

/// Spawns the work on this thread's runtime. It needs no orderly end: any step may be the last.
pub fn start(store: &Store, settings: &Settings) -> anyhow::Result<()> {
    tokio::spawn(store.clone().follow_topology());
    tokio::spawn(store.clone().follow_health());
    tokio::spawn(events::record(store.clone()));
    tokio::spawn(events::watch_log(store.clone()));
    tokio::spawn(events::trim(store.clone(), settings.clone()));
    tokio::spawn(groups::prune(store.clone()));
    tokio::spawn(sweeps::run(store.clone(), settings.allow_foreign_keys));
    tokio::spawn(sweeps::schedule(store.clone(), settings.allow_foreign_keys));
    for webhook in &settings.webhooks {
        tokio::spawn(webhooks::Courier::new(store.clone(), webhook.clone())?.run());
    }
    Ok(())
}

/// Repeats a step for ever. A failure is logged when it starts, not each time it recurs.
async fn every<F: Future<Output = Result<()>>>(period: Duration, name: &str, step: impl Fn() -> F) {
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut failing = false;
    loop {
        ticks.tick().await;
        let outcome = step().await;
        if let (Err(error), false) = (&outcome, failing) {
            tracing::warn!("{name} is held up: {error}");
        }
        failing = outcome.is_err();
    }
}
