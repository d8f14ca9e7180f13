//! Runs sweeps that no replica is running, and starts scheduled ones.

use std::{sync::Arc, time::Duration};

use super::repeat::every;
use crate::{
    domain::{
        Millis,
        sweep::{Plan, Scope},
    },
    store::{Result, Store},
};

/// For sweeps whose replica has died, and schedules that another replica stored. A look costs Redis two commands.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The clock can be moved, so a wait for a time reads it again this often.
const READ_CLOCK_EVERY: Millis = 50;
/// Paces the looks while sweeps are added in quick succession.
const LEAST_PAUSE: Duration = Duration::from_millis(1);

pub async fn run(store: Arc<Store>, allow_foreign_keys: bool) {
    // A replica without `--allow-foreign-keys` leaves such sweeps to one that has it.
    let may_run = |plan: &Plan| allow_foreign_keys || plan.scope == Scope::Cache;
    let look_and_wait = || async {
        let next_occurrence = store.schedules.start_due(may_run).await;
        let claimed = run_unattended(&store, may_run).await;
        tokio::select! {
            () = tokio::time::sleep(LOOK_EVERY) => {}
            () = store.sweeps.work_announced() => {}
            () = reach(&store, next_occurrence.clone().ok().flatten().unwrap_or(Millis::MAX)) => {}
        }
        next_occurrence.and(claimed)
    };
    every(LEAST_PAUSE, "starting sweeps", look_and_wait).await;
}

async fn run_unattended(store: &Arc<Store>, may_run: impl Fn(&Plan) -> bool) -> Result<()> {
    for claim in store.sweeps.claim_unattended(may_run).await? {
        let store = store.clone();
        tokio::spawn(async move {
            let id = claim.name().to_owned();
            match super::sweep_runner::run(&store, claim).await {
                Ok(state) => tracing::info!(id, ?state, "sweep ended"),
                Err(error) => tracing::warn!(id, "sweep interrupted, and will go on: {error}"),
            }
        });
    }
    Ok(())
}

async fn reach(store: &Store, time: Millis) {
    while let left @ 1.. = time - store.namespace.now() {
        tokio::time::sleep(Duration::from_millis(left.min(READ_CLOCK_EVERY).unsigned_abs())).await;
    }
}
