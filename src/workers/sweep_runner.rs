//! Carries one claimed sweep on from its last checkpoint to its end.

use std::{future::ready, time::Instant};

use futures_util::TryStreamExt;

use crate::{
    domain::sweep::State,
    store::{
        Result, Store, StoreError,
        records::Claim,
        scan::walk::KeySource,
        sweeps::{CHECKPOINT, RunningSweep},
    },
};

/// Redis's errors that pass by themselves: it is starting, busy, failing over or unable to store for now.
const PASSING: [&str; 12] = [
    "LOADING",
    "BUSY",
    "CLUSTERDOWN",
    "MASTERDOWN",
    "TRYAGAIN",
    "MOVED",
    "ASK",
    "READONLY",
    "MISCONF",
    "NOREPLICAS",
    "NOAUTH",
    "OOM",
];

/// Whether trying again would only meet the same error. Of Redis's own refusals, all do but those known to pass.
fn is_lasting(error: &StoreError) -> bool {
    let text = error.to_string().to_uppercase();
    let code = text.split_once("REDIS ANSWERED ").and_then(|(_, answer)| answer.split(' ').next());
    let is_refusal = code.is_some_and(|code| !PASSING.iter().any(|passing| code.contains(passing)));
    matches!(error, StoreError::Unreadable(_)) || (is_refusal && !text.contains("MAX NUMBER OF CLIENTS"))
}

/// On an error that may pass, the claim runs out, and the sweep goes on later from its last checkpoint.
pub async fn run(store: &Store, mut claim: Claim<RunningSweep>) -> Result<State> {
    let outcome = match carry_on(store, &mut claim).await {
        Err(error) if is_lasting(&error) => Err(error.to_string()),
        other => other?,
    };
    let state = outcome.unwrap_or_else(|why| {
        claim.data().sweep.error = Some(why);
        State::Failed
    });
    // A failover must not undo a sweep that reads as done. One that the replicas have not confirmed is taken up
    // again, and starts over if its server has changed.
    if state == State::Done
        && !claim.data().sweep.plan.dry_run
        && let Err(error) = store.namespace.confirm_all_after(ready(Ok(()))).await
    {
        claim.release().await?;
        return Err(error);
    }
    store.sweeps.finish(claim.record(), state).await?;
    Ok(state)
}

/// The inner error is a failure that no retry will mend.
async fn carry_on(store: &Store, claim: &mut Claim<RunningSweep>) -> Result<Result<State, String>> {
    let plan = claim.data().sweep.plan.clone();
    let source = KeySource::of(plan.scope, &plan.source);
    let effect = match (claim.data().sweep.effect(), store.sweeper.unusable_set(&source).await?) {
        (Err(why), _) | (_, Some(why)) => return Ok(Err(why)),
        (Ok(effect), None) => effect,
    };
    if !store.sweeps.checkpoint(claim).await? {
        return Ok(Ok(State::Cancelled));
    }
    // Redis no longer counts the keys that this sweep deleted before it was interrupted, so add them back.
    let shrinks = plan.expire.is_none() && !matches!(source, KeySource::Set(_));
    let deleted = if shrinks { claim.data().sweep.tally.changed } else { 0 };
    let extent = (store.sweeper.walker().extent(&source).await? + deleted).max(1);
    let mut steps = std::pin::pin!(store.sweeper.steps(&plan, &source, effect, claim.data().walk.clone()));
    let mut saved = Instant::now();
    let mut scanned_in_page = 0;
    while let Some((tally, resume)) = steps.try_next().await? {
        let RunningSweep { sweep, walk } = claim.data();
        store.namespace.metrics.sweep_keys.inc_by(tally.changed);
        scanned_in_page = if resume.as_ref() == Some(walk) { scanned_in_page + tally.scanned } else { 0 };
        sweep.tally.add(tally);
        let Some(resume) = resume else { break };
        *walk = resume;
        sweep.progress = ((walk.visited + scanned_in_page) as f64 / extent as f64).clamp(sweep.progress, 0.99);
        if saved.elapsed() >= CHECKPOINT {
            // If the claim was lost rather than the sweep cancelled, finishing fails too and changes nothing.
            if !store.sweeps.checkpoint(claim).await? {
                return Ok(Ok(State::Cancelled));
            }
            saved = Instant::now();
        }
    }
    Ok(Ok(State::Done))
}
