//! Queues writes for the server that holds their partition, and follows it if it has moved.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::{
    confirmation::confirm,
    plain::{PlainContext, PlainPut, PlainResult, is_plain},
    round::{Run, WriteContext, WriteJob},
};
use crate::{
    domain::operation::{Action, Operation, Outcome},
    redis::{client::Retry, confirm::Replicas, fault::Fault, lane::KEY_WEIGHT, node::Traffic},
    store::{
        error::{Result, StoreError},
        format::keys::Partition,
        memory::AnswerLimit,
        namespace::Namespace,
    },
};

/// Larger values go over the connections that all threads share for them.
const LARGE_BYTES: usize = 256 << 10;

pub struct Writer {
    context: Arc<WriteContext>,
    plain: Arc<PlainContext>,
}

impl Writer {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self {
            context: Arc::new(WriteContext { namespace: namespace.clone(), rules: Default::default() }),
            plain: Arc::new(PlainContext { namespace: namespace.clone(), script_missing: false.into() }),
        }
    }

    pub async fn write_one(
        &self,
        partition: Partition,
        mut operation: Box<Operation>,
        limit: &Arc<AnswerLimit>,
    ) -> Result<Outcome> {
        if is_plain(&operation.action) && operation.action.body_bytes() <= LARGE_BYTES {
            let Namespace { redis, keys, .. } = &*self.context.namespace;
            let (reply, answer) = oneshot::channel();
            let put = PlainPut { context: self.plain.clone(), partition, operation, reply };
            let slot = keys.of(partition).slot;
            redis.topology.with_routes(|routes| redis.channel(routes.node(slot)).submit(Traffic::PlainPuts, put))?;
            operation = match answer.await.unwrap_or_else(|_| PlainResult::Failed(Fault::stopping())) {
                PlainResult::Stored(outcome) => return Ok(outcome),
                PlainResult::Failed(fault) => return Err(fault.for_write().into()),
                PlainResult::NotApplied(operation) => operation,
            };
        }
        self.write(partition, vec![*operation], limit.clone()).await.swap_remove(0)
    }

    /// Applies operations on one partition in order, each at most once.
    pub async fn write(
        &self,
        partition: Partition,
        operations: Vec<Operation>,
        limit: Arc<AnswerLimit>,
    ) -> Vec<Result<Outcome>> {
        let Namespace { redis, keys, .. } = &*self.context.namespace;
        let count = operations.len();
        let large = operations.iter().any(|operation| operation.action.body_bytes() > LARGE_BYTES);
        let mut run = Run {
            partition,
            operations,
            outcomes: Vec::with_capacity(count),
            marked: Vec::new(),
            limit,
            misrouted: None,
            read_bytes: KEY_WEIGHT,
            outgrown: false,
        };
        let mut retry = Retry::default();
        loop {
            run.outgrown = false;
            let (reply, answer) = oneshot::channel();
            let (first, mut replicas) = (run.outcomes.len(), None);
            let submitted = redis.topology.with_routes(|routes| {
                let node = routes.node(keys.of(partition).slot);
                replicas = Replicas::of(node);
                let channel = if large || run.read_bytes > LARGE_BYTES { &node.large } else { redis.channel(node) };
                channel.submit(Traffic::Writes, WriteJob { context: self.context.clone(), run, reply });
            });
            run = match (submitted, answer.await) {
                (_, Ok(run)) => run,
                (submitted, Err(_)) => {
                    let error = submitted.err().unwrap_or_else(|| Fault::stopping().for_write());
                    return (0..count).map(|_| Err(error.clone().into())).collect();
                }
            };
            if let Some(replicas) = replicas {
                Box::pin(confirm(&self.context.namespace, replicas, &mut run, first)).await;
            }
            if run.outcomes.len() == count {
                let releases = releases_after(&run);
                if !releases.is_empty() {
                    // If this fails too, the holds simply run out.
                    Box::pin(self.write(partition, releases, run.limit)).await;
                }
                return run.outcomes;
            }
            if let Some(why) = run.misrouted.take()
                && let Err(error) = Box::pin(retry.pause(redis, why)).await
            {
                run.fail(&error.into());
                return run.outcomes;
            }
        }
    }
}

/// Hands on the lease of each put that was refused, so that nobody waits for a value that is not coming.
/// After an outage the holder may try again, so it keeps its lease.
fn releases_after(run: &Run) -> Vec<Operation> {
    let release = |(operation, outcome): (&Operation, &Result<Outcome>)| match (&operation.action, outcome) {
        (_, Ok(Outcome::Stored { .. })) => None,
        (Action::Put { lease: Some(lease), .. }, Ok(_) | Err(StoreError::Full)) => {
            Some(Operation { key: operation.key.clone(), action: Action::ReleaseLease(*lease) })
        }
        _ => None,
    };
    run.operations.iter().zip(&run.outcomes).filter_map(release).collect()
}
