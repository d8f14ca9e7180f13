//! Runs operations, one or a batch: reads down the read lanes, the rest through the write script.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures_util::future::join_all;

use super::{
    lease::{Refill, Watches},
    policy::{self, EntryPolicy},
    read::{ReadSize, Reader},
};
use crate::{
    domain::{
        Millis,
        entry::Conditions,
        name::Key,
        operation::{Operation, Outcome},
    },
    redis::lane::{ROUND_WEIGHT, fitting},
    store::{
        error::{Result, StoreError},
        format::keys::{Partition, PartitionKeys},
        memory::AnswerLimit,
        namespace::Namespace,
        writes::{self, Writer},
    },
};

/// Operations that go the same way, each with its place in the batch.
#[derive(Default)]
struct Track {
    places: Vec<usize>,
    operations: Vec<Operation>,
}

/// What all threads' `Entries` have in common.
pub struct SharedEntries {
    policy: EntryPolicy,
    watches: Arc<Watches>,
}

impl SharedEntries {
    pub fn new(policy: EntryPolicy) -> Self {
        Self { policy, watches: Arc::default() }
    }
}

pub struct Entries {
    namespace: Arc<Namespace>,
    shared: Arc<SharedEntries>,
    writer: Writer,
    read_size: ReadSize,
    one_value: Arc<AnswerLimit>,
}

impl Entries {
    pub fn new(namespace: &Arc<Namespace>, shared: &Arc<SharedEntries>) -> Self {
        Self {
            namespace: namespace.clone(),
            shared: shared.clone(),
            writer: Writer::new(namespace),
            read_size: ReadSize::default(),
            one_value: Arc::new(AnswerLimit::for_one_value()),
        }
    }

    pub fn policy(&self) -> &EntryPolicy {
        &self.shared.policy
    }

    pub async fn run(&self, mut operation: Operation) -> Result<Outcome> {
        if let Some(refusal) = self.policy().refusal(&mut operation.action, &self.namespace) {
            return refusal;
        }
        let conditions = policy::read_conditions(&mut operation.action);
        self.conclude(self.send(operation).await, conditions)
    }

    /// Waits for the key's value, or for the right to refill it, until `give_up` comes.
    pub async fn refill(&self, key: &Key, hold: Millis, give_up: impl Future<Output = ()>) -> Result<Refill> {
        let run = |action| self.send(Operation { key: key.clone(), action });
        self.shared.watches.refill(&self.namespace, key, hold, run, give_up).await
    }

    async fn send(&self, operation: Operation) -> Result<Outcome> {
        let partition = self.namespace.partition_of(&operation.key)?;
        if !operation.action.is_read() {
            return self.writer.write(partition, vec![operation], self.one_value.clone()).await.swap_remove(0);
        }
        let names = self.namespace.keys.of(partition);
        let first =
            self.reader().begin_reads(names, std::slice::from_ref(&operation), &self.read_size).await?.swap_remove(0);
        self.reader().finish_read(names, &operation, first, &self.one_value).await
    }

    fn reader(&self) -> Reader<'_> {
        Reader { namespace: &self.namespace }
    }

    fn conclude(&self, result: Result<Outcome>, read: Option<Conditions>) -> Result<Outcome> {
        let Some(conditions) = read else { return result };
        Ok(policy::conclude(result?, &conditions, self.namespace.now(), &self.namespace.metrics))
    }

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
        let names = self.namespace.keys.of(partition);
        let count = operations.len();
        let mut outcomes = Vec::with_capacity(count);
        let mut rest = operations.into_iter();
        while rest.len() > 0 {
            let weigh = |operation: &Operation| match operation.action.reads_body() {
                true => self.read_size.weight(),
                false => writes::weight(operation),
            };
            let size = fitting(rest.as_slice().iter().map(weigh), ROUND_WEIGHT);
            let chunk: Vec<_> = rest.by_ref().take(size).collect();
            let outage = if in_script {
                outcomes.extend(self.writer.write(partition, chunk, limit.clone()).await);
                let over_budget = limit.reserve(&self.namespace.budget, 0).await.err();
                over_budget.or_else(|| outage(outcomes.last()))
            } else {
                self.read_chunk(names, &chunk, limit, &mut outcomes).await.err()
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
        names: &PartitionKeys,
        reads: &[Operation],
        limit: &AnswerLimit,
        outcomes: &mut Vec<Result<Outcome>>,
    ) -> Result<()> {
        for (read, first) in reads.iter().zip(self.reader().begin_reads(names, reads, &self.read_size).await?) {
            outcomes.push(self.reader().finish_read(names, read, first, limit).await);
            outage(outcomes.last()).map_or(Ok(()), Err)?;
        }
        Ok(())
    }
}

/// The error for the operations that are not sent after this outcome.
fn outage(last: Option<&Result<Outcome>>) -> Option<StoreError> {
    match last? {
        Err(StoreError::Unavailable(why) | StoreError::Unknown(why)) => Some(StoreError::Unavailable(why.clone())),
        _ => None,
    }
}
