//! Runs a batch's operations, a round at a time.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures_util::{
    StreamExt,
    future::{Either, join_all, ready},
    stream,
};

use super::{
    dispatch::{Entries, live, wanted_by},
    policy,
};
use crate::{
    domain::operation::{Operation, Outcome},
    redis::lane::{ROUND_WEIGHT, fitting},
    store::{
        error::{Result, StoreError},
        format::keys::Partition,
        memory::AnswerLimit,
        writes,
    },
};

/// How many of one chunk's values may be fetched at once.
const FETCHES_UNDER_WAY: usize = 8;

/// Operations that go the same way, each with its place in the batch.
#[derive(Default)]
struct Track {
    places: Vec<usize>,
    operations: Vec<Operation>,
}

impl Entries {
    /// Operations on one key apply in order. Values that do not fit in `limit` are left out.
    pub async fn run_all(&self, operations: Vec<Operation>, limit: &Arc<AnswerLimit>) -> Vec<Result<Outcome>> {
        let partitions = self.namespace.partition_count().unwrap_or(1);
        // A read of a key that the batch also writes goes through the script, which keeps the order.
        let in_script: Vec<_> = if operations.iter().any(|operation| operation.action.is_read()) {
            let writes = operations.iter().filter(|operation| !operation.action.is_read());
            let written: HashSet<_> = writes.map(|operation| &operation.key).collect();
            operations.iter().map(|operation| written.contains(&operation.key)).collect()
        } else {
            vec![true; operations.len()]
        };
        let mut results = Vec::with_capacity(operations.len());
        let mut conditions = Vec::with_capacity(operations.len());
        let mut tracks = BTreeMap::<_, Track>::new();
        for (place, (mut operation, in_script)) in operations.into_iter().zip(in_script).enumerate() {
            conditions.push(policy::read_conditions(&mut operation.action));
            results.push(self.policy().refusal(&mut operation.action, &self.namespace));
            if results[place].is_none() {
                let track = tracks.entry((Partition::of(&operation.key, partitions), in_script)).or_default();
                track.places.push(place);
                track.operations.push(operation);
            }
        }
        let runs = tracks.into_iter().map(async |((partition, in_script), track)| {
            track.places.into_iter().zip(self.run_track(partition, in_script, track.operations, limit).await)
        });
        for (place, outcome) in join_all(runs).await.into_iter().flatten() {
            results[place] = Some(outcome);
        }
        let results = results.into_iter().map(|result| result.expect("each operation was refused or sent"));
        results.zip(conditions).map(|(result, read)| self.conclude(result, read)).collect()
    }

    /// Sends one round trip's worth at a time, so that other callers' requests pass in between.
    async fn run_track(
        &self,
        partition: Partition,
        in_script: bool,
        operations: Vec<Operation>,
        limit: &Arc<AnswerLimit>,
    ) -> Vec<Result<Outcome>> {
        let count = operations.len();
        let mut outcomes = Vec::with_capacity(count);
        let mut rest = operations.into_iter();
        while rest.len() > 0 {
            let least = if in_script { 0 } else { self.reader.look_bytes() };
            let size =
                fitting(rest.as_slice().iter().map(|operation| writes::weight(operation).max(least)), ROUND_WEIGHT);
            let chunk: Vec<_> = rest.by_ref().take(size).collect();
            let outage = if in_script {
                outcomes.extend(self.write_all(partition, chunk, limit).await);
                let over_budget = limit.reserve(&self.namespace.budget).await.err();
                over_budget.or_else(|| outage(outcomes.last()))
            } else {
                self.read_chunk(&chunk, limit, &mut outcomes).await.err()
            };
            // Each further chunk would wait out the same outage, and could overtake a write whose outcome is unknown.
            if let Some(error) = outage {
                outcomes.resize_with(count, || Err(error.clone()));
                break;
            }
        }
        outcomes
    }

    /// Stops at an outage.
    async fn read_chunk(
        &self,
        reads: &[Operation],
        limit: &AnswerLimit,
        outcomes: &mut Vec<Result<Outcome>>,
    ) -> Result<()> {
        let ask = |read: &Operation| match self.recent(read) {
            Some(copy) => Either::Left(ready(Ok(Some(copy)))),
            None => Either::Right(self.reader.look(&read.key, wanted_by(read))),
        };
        let looks: Vec<_> = reads.iter().map(ask).collect();
        let first = outcomes.len();
        let mut bodies = Vec::new();
        for (read, look) in reads.iter().zip(looks) {
            let outcome = match look.await.map(|seen| live(seen, self.namespace.now())) {
                Err(error) => Err(error),
                Ok(None) => Ok(Outcome::Missing),
                Ok(Some(seen)) if !read.action.reads_body() => seen.describe().map(Outcome::Found),
                Ok(Some(seen)) if !limit.take(seen.header.fixed.size) => Ok(Outcome::NoRoom),
                Ok(Some(seen)) => {
                    bodies.push((outcomes.len(), self.reader.with_uncharged_body(seen)));
                    Ok(Outcome::Missing)
                }
            };
            outcomes.push(outcome);
        }
        if let Err(refusal) = limit.reserve(&self.namespace.budget).await {
            bodies.iter().for_each(|&(place, _)| outcomes[place] = Err(refusal.clone()));
            return Err(refusal);
        }
        let (places, bodies): (Vec<_>, Vec<_>) = bodies.into_iter().unzip();
        let mut bodies = stream::iter(bodies).buffered(FETCHES_UNDER_WAY);
        let mut failed = None;
        for place in places {
            outcomes[place] = match failed.clone() {
                Some(error) => Err(error),
                None => bodies
                    .next()
                    .await
                    .expect("each place has a body")
                    .map(|entry| entry.map_or(Outcome::Missing, Outcome::Found)),
            };
            failed = outage(Some(&outcomes[place]));
        }
        outcomes[first..].iter().find_map(|outcome| outage(Some(outcome))).map_or(Ok(()), Err)
    }
}

/// The error for the operations that are not sent after this outcome.
fn outage(last: Option<&Result<Outcome>>) -> Option<StoreError> {
    match last? {
        Err(StoreError::Unavailable(why) | StoreError::Unknown(why)) => Some(StoreError::Unavailable(why.clone())),
        _ => None,
    }
}
