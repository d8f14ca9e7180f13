//! Runs one operation: a read down the read path, anything else through the write script.

use std::sync::Arc;

use super::{
    policy::{self, EntryPolicy},
    waiters::Waiters,
};
use crate::{
    domain::{
        Millis,
        entry::Conditions,
        operation::{Action, Operation, Outcome},
    },
    store::{
        error::Result,
        format::keys::Partition,
        memory::AnswerLimit,
        namespace::Namespace,
        reads::{Reader, SharedReads, Snapshot, Want, copies::KeyId},
        writes::Writer,
    },
};

/// What all threads' `Entries` have in common.
pub struct SharedEntries {
    policy: EntryPolicy,
    reads: Arc<SharedReads>,
    pub(super) waiters: Arc<Waiters>,
}

impl SharedEntries {
    pub fn new(policy: EntryPolicy) -> Self {
        Self { policy, reads: Arc::default(), waiters: Arc::default() }
    }
}

pub struct Entries {
    pub(super) namespace: Arc<Namespace>,
    pub(super) shared: Arc<SharedEntries>,
    writer: Writer,
    pub(super) reader: Arc<Reader>,
    one_value: Arc<AnswerLimit>,
}

impl Entries {
    pub fn new(namespace: &Arc<Namespace>, shared: &Arc<SharedEntries>) -> Self {
        Self {
            namespace: namespace.clone(),
            shared: shared.clone(),
            writer: Writer::new(namespace),
            reader: Arc::new(Reader::new(namespace, &shared.reads)),
            one_value: Arc::new(AnswerLimit::for_one_value()),
        }
    }

    pub fn policy(&self) -> &EntryPolicy {
        &self.shared.policy
    }

    /// The operation is boxed, or each level of this future would hold a copy, and every request would pay to move them.
    pub async fn run(&self, mut operation: Box<Operation>) -> Result<Outcome> {
        if let Some(refusal) = self.policy().refusal(&mut operation.action, &self.namespace) {
            return refusal;
        }
        let conditions = policy::read_conditions(&mut operation.action);
        let result =
            if operation.action.is_read() { self.read_one(&operation).await } else { self.write_one(operation).await };
        self.conclude(result, conditions)
    }

    async fn read_one(&self, read: &Operation) -> Result<Outcome> {
        let seen = match self.recent(read) {
            Some(copy) => Some(copy),
            None => self.reader.look(&read.key, wanted_by(read)).await?,
        };
        let entry = match live(seen, self.namespace.now()) {
            Some(seen) if read.action.reads_body() => self.reader.with_body(seen).await?,
            Some(seen) => Some(seen.describe()?),
            None => None,
        };
        Ok(entry.map_or(Outcome::Missing, Outcome::Found))
    }

    /// The copy that answers a read without asking Redis, if its `max_age` allows one.
    pub(super) fn recent(&self, read: &Operation) -> Option<Arc<Snapshot>> {
        let Action::Get { max_age, .. } = read.action else { return None };
        self.reader.recent(&read.key, max_age)
    }

    pub(super) async fn write_one(&self, operation: Box<Operation>) -> Result<Outcome> {
        let partition = self.namespace.partition_of(&operation.key)?;
        let _changed = scopeguard::guard(self.changed_by(&operation), |id| self.announce(id));
        self.writer.write_one(partition, operation, &self.one_value).await
    }

    pub(super) async fn write_all(
        &self,
        partition: Partition,
        operations: Vec<Operation>,
        limit: &Arc<AnswerLimit>,
    ) -> Vec<Result<Outcome>> {
        let changed: Vec<_> = operations.iter().filter_map(|operation| self.changed_by(operation)).collect();
        let _changed = scopeguard::guard(changed, |ids| self.announce(ids));
        self.writer.write(partition, operations, limit.clone()).await
    }

    /// Taking a lease changes nothing that a read shows, and must not wake those who wait for it.
    fn changed_by(&self, operation: &Operation) -> Option<KeyId> {
        let changes = !operation.action.is_read() && !matches!(operation.action, Action::TakeLease { .. });
        changes.then(|| self.namespace.copies.id(&operation.key))
    }

    /// Tells this replica's readers that keys may have changed. A guard calls it, so that it also follows a write
    /// whose caller has hung up.
    fn announce(&self, changed: impl IntoIterator<Item = KeyId>) {
        for id in changed {
            self.namespace.copies.void(id);
            self.shared.waiters.wake(id);
        }
    }

    pub(super) fn conclude(&self, result: Result<Outcome>, read: Option<Conditions>) -> Result<Outcome> {
        let Some(conditions) = read else { return result };
        Ok(policy::conclude(result?, &conditions, self.namespace.now(), &self.namespace.metrics))
    }
}

pub(super) fn live(seen: Option<Arc<Snapshot>>, now: Millis) -> Option<Arc<Snapshot>> {
    seen.filter(|seen| seen.header.fixed.is_live(now))
}

pub(super) fn wanted_by(read: &Operation) -> Want {
    match read.action {
        Action::Get { with_body: false, max_age: 0, .. } | Action::Inspect => Want::Header,
        Action::Get { max_age: 1.., .. } => Want::Copy,
        _ => Want::Value,
    }
}
