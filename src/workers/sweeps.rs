//! Runs sweeps that no replica is running, and starts scheduled ones.

use std::{sync::Arc, time::Duration};

use super::repeat::every;
use crate::{
    domain::sweep::{Plan, Scope},
    store::Store,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// A replica without `--allow-foreign-keys` leaves such sweeps to one that has it.
fn may_run(allow_foreign_keys: bool) -> impl Fn(&Plan) -> bool {
    move |plan| allow_foreign_keys || plan.scope == Scope::Cache
}

pub async fn run(store: Arc<Store>, allow_foreign_keys: bool) {
    loop {
        for claim in store.sweeps.claim_unattended(may_run(allow_foreign_keys)).await.unwrap_or_default() {
            let store = store.clone();
            tokio::spawn(async move {
                let id = claim.name().to_owned();
                match super::sweep_runner::run(&store, claim).await {
                    Ok(state) => tracing::info!(id, ?state, "sweep ended"),
                    Err(error) => tracing::warn!(id, "sweep interrupted, and will go on: {error}"),
                }
            });
        }
        let _ = tokio::time::timeout(LOOK_EVERY, store.sweeps.added()).await;
    }
}

pub async fn schedule(store: Arc<Store>, allow_foreign_keys: bool) {
    every(LOOK_EVERY, "starting scheduled sweeps", || store.schedules.start_due(may_run(allow_foreign_keys))).await;
}
