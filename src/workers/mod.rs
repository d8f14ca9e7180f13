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
    tokio::spawn(events::watch_log(store.clone()));
    on_duty(store, events::record);
    let own_settings = settings.clone();
    on_duty(store, move |store| events::trim(store, own_settings.clone()));
    on_duty(store, groups::prune);
    let allow_foreign_keys = settings.allow_foreign_keys;
    on_duty(store, move |store| sweeps::run(store, allow_foreign_keys));
    let webhooks = settings.live.webhooks.clone();
    on_duty(store, move |store| webhooks::run(store, webhooks.clone()));
    Ok(())
}

/// Spawns work that is dropped whenever the replica stands down, and starts afresh when it resumes. A task that
/// the work has spawned under a claim stops too, since such a replica cannot renew one.
fn on_duty<F>(store: &Arc<Store>, work: impl Fn(Arc<Store>) -> F + Send + 'static)
where
    F: Future<Output = ()> + Send,
{
    let store = store.clone();
    tokio::spawn(async move {
        let clock = &store.namespace.clock;
        loop {
            clock.until_serving(true).await;
            tokio::select! {
                biased;
                () = clock.until_serving(false) => {}
                () = work(store.clone()) => return,
            }
        }
    });
}
