//! Background work. Every replica runs all of it; Redis decides who does each piece.

mod events;
mod groups;
mod repeat;
mod sweep_runner;
mod sweeps;
mod webhooks;

use std::sync::Arc;

use crate::{config::Settings, store::Store};

/// Spawns the work on this thread's runtime. It needs no shutdown, because every step is safe to interrupt.
pub fn start(store: &Arc<Store>, settings: &Settings) -> anyhow::Result<()> {
    tokio::spawn(store.namespace.redis.clone().follow_health());
    tokio::spawn(events::record(store.clone()));
    tokio::spawn(events::watch_log(store.clone()));
    tokio::spawn(events::trim(store.clone(), settings.clone()));
    tokio::spawn(groups::prune(store.clone()));
    tokio::spawn(sweeps::run(store.clone(), settings.allow_foreign_keys));
    tokio::spawn(sweeps::schedule(store.clone(), settings.allow_foreign_keys));
    tokio::spawn(webhooks::run(store.clone(), settings.live.webhooks.clone()));
    Ok(())
}
