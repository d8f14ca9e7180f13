//! The short way for the commonest write: a put of an ordinary entry, with no condition, lease or group.
//!
//! Lua costs more than the write itself, so the values stay out of it. One transaction runs a script that removes the
//! old entries, then a `SET … NX` for each put. Redis would run those even after a failed script, but then an old entry
//! is still there, and `NX` leaves it alone. A put that is not applied for any reason goes the general way instead.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use redis::{Cmd, Pipeline, Value, cmd};
use tokio::sync::oneshot;

use super::round::weight;
use crate::{
    domain::{
        Millis,
        entry::Etag,
        operation::{Action, Operation, Outcome, Terms},
        time::deadline::Deadline,
    },
    redis::{fault::Fault, lane::Job, pool::Pool, script::Concat},
    store::{
        format::{
            header::{Fixed, Labels},
            keys::{Partition, PartitionKeys},
            slack::slack,
        },
        lua::CLEAR,
        namespace::Namespace,
    },
};

pub fn is_plain(action: &Action) -> bool {
    matches!(action, Action::Put { terms: Terms::New { groups, stale: 0, notify: false, .. }, conditions, lease: None, .. }
        if groups.is_empty() && conditions.is_empty())
}

/// What one thread's plain puts share.
pub struct PlainContext {
    pub namespace: Arc<Namespace>,
    /// Redis did not know the script, so the next round sends its source.
    pub script_missing: AtomicBool,
}

pub enum PlainResult {
    Stored(Outcome),
    NotApplied(Box<Operation>),
    Failed(Fault),
}

pub struct PlainPut {
    pub context: Arc<PlainContext>,
    pub partition: Partition,
    pub operation: Box<Operation>,
    pub reply: oneshot::Sender<PlainResult>,
}

impl PlainPut {
    /// Its command, and its outcome if that applies. `None` if its rule gives no deadline in the future.
    fn command(&self, names: &PartitionKeys, now: Millis, header: &mut Vec<u8>) -> Option<(Cmd, Outcome)> {
        let Action::Put { value, terms: Terms::New { expiry, .. }, .. } = &self.operation.action else { return None };
        let resolved = expiry.resolve(now, std::iter::empty()).ok()?;
        let (deadline, ceiling) = (resolved.deadline, resolved.ceiling);
        if resolved.period_end.has_passed(now) || deadline == Deadline::NEVER {
            return None;
        }
        let etag = Etag::random();
        let labels = Labels {
            content_type: &value.content_type,
            content_encoding: &value.content_encoding,
            ..Labels::default()
        };
        header.clear();
        Fixed { flags: 0, size: value.body.len(), deadline, ceiling, etag }.encode(labels, header);
        let key = self.redis_key(names);
        let mut set = Cmd::with_capacity(6, key.0.len() + key.1.len() + header.len() + value.body.len() + 24);
        set.arg("SET").arg(key).arg(Concat(header, &value.body));
        set.arg("NX").arg("PX").arg(deadline.0 - now + slack(resolved.shared));
        Some((set, Outcome::Stored { deadline, etag }))
    }

    fn redis_key<'a>(&'a self, names: &'a PartitionKeys) -> Concat<'a> {
        Concat(names.entry_prefix.as_bytes(), self.operation.key.as_bytes())
    }

    fn hand_back(self) {
        let _ = self.reply.send(PlainResult::NotApplied(self.operation));
    }
}

impl Job for PlainPut {
    fn weight(&self) -> usize {
        weight(&self.operation)
    }

    fn fail(self, fault: Fault) {
        let _ = self.reply.send(PlainResult::Failed(fault));
    }

    async fn exchange(pool: &Pool, mut jobs: Vec<Self>) -> Result<(), Fault> {
        let context = jobs[0].context.clone();
        let namespace = &*context.namespace;
        jobs.sort_by_key(|job| job.partition);
        // Rules are resolved as late as can be, so that a wait in the queue cannot carry a write past its deadline.
        let now = namespace.now();
        let mut header = Vec::new();
        let mut sets = Vec::with_capacity(jobs.len());
        let mut outcomes = Vec::with_capacity(jobs.len());
        let unfit = |job: &mut Self| {
            let command = job.command(namespace.keys.of(job.partition), now, &mut header);
            command.map(|(set, outcome)| (sets.push(set), outcomes.push(outcome))).is_none()
        };
        jobs.extract_if(.., unfit).for_each(Self::hand_back);
        if jobs.is_empty() {
            return Ok(());
        }

        let with_source = context.script_missing.swap(false, Relaxed);
        let mut pipeline = Pipeline::with_capacity(jobs.len() + 3);
        let mut sets = sets.into_iter();
        let mut transactions = Vec::new();
        for puts in jobs.chunk_by(|left, right| left.partition == right.partition) {
            let names = namespace.keys.of(puts[0].partition);
            let mut clear = CLEAR.call(with_source, names.indexes().len() + puts.len(), 512 + 64 * puts.len());
            clear.arg(&names.indexes());
            puts.iter().for_each(|put| _ = clear.arg(put.redis_key(names)));
            clear.arg(now);
            let commands = [cmd("MULTI"), clear].into_iter().chain(sets.by_ref().take(puts.len())).chain([cmd("EXEC")]);
            commands.for_each(|command| _ = pipeline.add_command(command));
            transactions.push((puts.len(), pipeline.len() - 1));
        }
        let replies = match pool.round_trip(&pipeline, jobs.iter().map(Job::weight).sum()).await {
            Ok(replies) => replies,
            Err(fault) => {
                jobs.into_iter().for_each(|job| job.fail(fault.clone()));
                return Err(fault);
            }
        };

        let mut puts = jobs.into_iter().zip(outcomes);
        for (count, exec) in transactions {
            // A transaction that Redis refused as a whole answers with an error in place of a list.
            let executed = replies[exec].as_sequence().unwrap_or_default();
            let cleared = context.cleared(executed.first());
            for (place, (job, outcome)) in puts.by_ref().take(count).enumerate() {
                match executed.get(1 + place) {
                    Some(Value::Okay) => {}
                    // An earlier put in this transaction took the key. The two overlap in time and nothing can come
                    // between them, so this one counts as having come first and been replaced.
                    Some(Value::Nil) if place < cleared => {}
                    _ => {
                        job.hand_back();
                        continue;
                    }
                }
                let _ = job.reply.send(PlainResult::Stored(outcome));
            }
        }
        Ok(())
    }
}

impl PlainContext {
    /// Reads the script's reply, and says how many of its keys it cleared.
    fn cleared(&self, reply: Option<&Value>) -> usize {
        if matches!(reply, Some(Value::ServerError(error)) if error.code() == "NOSCRIPT") {
            self.script_missing.store(true, Relaxed);
        }
        if let Some(Value::Int(cleared)) = reply { *cleared as usize } else { 0 }
    }
}
