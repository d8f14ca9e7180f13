//! The loop that background work runs in.

use std::time::Duration;

use tokio::time::MissedTickBehavior;

use crate::store::Result;

/// Repeats a step for ever. A failure is logged when it starts, not each time it recurs.
pub async fn every<F: Future<Output = Result<()>>>(period: Duration, name: &str, step: impl Fn() -> F) {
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
