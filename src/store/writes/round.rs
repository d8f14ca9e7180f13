//! A round of writes: they become one script call for each partition, all in one round trip.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use redis::{Cmd, FromRedisValue, Pipeline, Value, cmd};
use tokio::sync::oneshot;

use super::{
    decode::Unsettled,
    encode::{ReadLimits, Scratch, Step, prepare},
    group_rules::KnownRules,
    moment::Moment,
};
use crate::{
    clock::MAX_LEAD,
    domain::{
        name::Name,
        operation::{Operation, Outcome},
    },
    redis::{
        fault::{Failure, Fault, Refusal, first_error},
        lane::{Job, KEY_WEIGHT},
        pool::Pool,
        script::Concat,
    },
    store::{
        error::{Result, StoreError},
        format::{keys::Partition, protocol::MAX_COPIED_BYTES},
        lua::{WRITE, WRITE_WHEN_FULL},
        memory::AnswerLimit,
        namespace::Namespace,
    },
};

/// Round trips in a row that may settle nothing, as when group rules keep changing.
const MAX_FRUITLESS_ROUNDS: usize = 10;

/// Operations on one partition, to apply in order.
pub struct Run {
    pub partition: Partition,
    pub operations: Vec<Operation>,
    /// The outcomes so far, in the operations' order. The rest are still to be sent.
    pub outcomes: Vec<Result<Outcome>>,
    /// The places of the outcomes that came with `Status::Mark`.
    pub marked: Vec<usize>,
    pub limit: Arc<AnswerLimit>,
    /// Set when the rest must go to another server.
    pub misrouted: Option<String>,
    /// The longest entry that a read among them may bring back. Their round is charged for it.
    pub read_bytes: usize,
    /// Set when a read has met a longer one, so that the rest must be queued again with a greater weight.
    pub outgrown: bool,
}

impl Run {
    fn pending(&self) -> &[Operation] {
        &self.operations[self.outcomes.len()..]
    }

    pub fn fail(&mut self, error: &StoreError) {
        self.outcomes.resize_with(self.operations.len(), || Err(error.clone()));
    }
}

pub fn weight(operation: &Operation) -> usize {
    KEY_WEIGHT + operation.action.body_bytes()
}

/// What one thread's writes share.
pub struct WriteContext {
    pub namespace: Arc<Namespace>,
    pub rules: Mutex<KnownRules>,
}

pub struct WriteJob {
    pub context: Arc<WriteContext>,
    pub run: Run,
    pub reply: oneshot::Sender<Run>,
}

impl Job for WriteJob {
    fn weight(&self) -> usize {
        let pending = self.run.pending();
        let reads = pending.iter().filter(|operation| operation.action.reads_body()).count();
        let read_beyond_key = self.run.read_bytes - KEY_WEIGHT;
        pending.iter().map(weight).sum::<usize>() + (reads * read_beyond_key).min(MAX_COPIED_BYTES + read_beyond_key)
    }

    fn fail(mut self, fault: Fault) {
        self.run.fail(&fault.for_write().into());
        let _ = self.reply.send(self.run);
    }

    async fn exchange(pool: &Pool, mut jobs: Vec<Self>) -> Result<(), Fault> {
        jobs.sort_by_key(|job| job.run.partition);
        let moment = Moment { now: 0, closed: 0, redis_full: false };
        let mut round = Round { context: jobs[0].context.clone(), moment, with_source: false, clock_set_back: false };
        let mut fruitless = 0;
        while !jobs.is_empty() {
            let pending = |jobs: &[Self]| jobs.iter().map(|job| job.run.pending().len()).sum::<usize>();
            let before = pending(&jobs);
            if let Err(fault) = round.trip(pool, &mut jobs).await {
                jobs.into_iter().for_each(|job| job.fail(fault.clone()));
                return Err(fault);
            }
            fruitless = if pending(&jobs) < before { 0 } else { fruitless + 1 };
            if fruitless == MAX_FRUITLESS_ROUNDS {
                let error = StoreError::Unavailable("the write was turned back again and again".into());
                jobs.iter_mut().for_each(|job| job.run.fail(&error));
            }
            let leaves = |run: &Run| run.pending().is_empty() || run.misrouted.is_some() || run.outgrown;
            for job in jobs.extract_if(.., |job| leaves(&job.run)) {
                let _ = job.reply.send(job.run);
            }
        }
        Ok(())
    }
}

/// What a lane has learned from the round trips that it has made for the same jobs.
struct Round {
    context: Arc<WriteContext>,
    moment: Moment,
    with_source: bool,
    /// Redis held a time that was far ahead even of the clock as it stood after the reply.
    clock_set_back: bool,
}

/// One partition's part of a round trip.
struct ScriptCall {
    /// One for each pending operation.
    steps: Vec<Step>,
    groups: Vec<Name>,
    /// Its places in the pipeline.
    commands: Range<usize>,
}

fn same_partition(left: &WriteJob, right: &WriteJob) -> bool {
    left.run.partition == right.run.partition
}

/// Picks the script's reply from those to `ScriptCall::commands`: the script alone, or a transaction around it.
fn script_reply(replies: &mut [Value]) -> Value {
    let take = |reply: &mut Value| std::mem::replace(reply, Value::Nil);
    match replies {
        [_, _, Value::SimpleString(_), _, Value::Array(executed)] => take(&mut executed[1]),
        [_, _, Value::SimpleString(_), ..] => first_error(replies).cloned().map_or(Value::Nil, Value::ServerError),
        [_, _, unqueued, ..] | [unqueued, ..] => take(unqueued),
        [] => unreachable!("every call has a script"),
    }
}

impl Round {
    async fn trip(&mut self, pool: &Pool, jobs: &mut [WriteJob]) -> Result<(), Fault> {
        // Rules are resolved here, as late as can be, so that a wait in the queue cannot carry a write past its deadline.
        self.moment.now = self.context.namespace.now();
        let mut pipeline = Pipeline::with_capacity(jobs.len());
        let calls: Vec<_> = jobs.chunk_by(same_partition).map(|jobs| self.encode(jobs, &mut pipeline)).collect();
        let mut replies = pool.round_trip(&pipeline, jobs.iter().map(Job::weight).sum()).await?;
        for (jobs, call) in jobs.chunk_by_mut(same_partition).zip(calls) {
            let reply = script_reply(&mut replies[call.commands.clone()]);
            self.settle(jobs, call, reply);
        }
        Ok(())
    }

    fn encode(&self, jobs: &[WriteJob], pipeline: &mut Pipeline) -> ScriptCall {
        let names = self.context.namespace.keys.of(jobs[0].run.partition);
        let rules = self.context.rules.lock();
        let pending = || jobs.iter().flat_map(|job| job.run.pending().iter().map(|operation| (operation, &job.run)));
        let step = |(place, (operation, _))| prepare(operation, place, names, self.moment, &rules);
        let steps: Vec<_> = pending().enumerate().map(step).collect();
        let sent = || pending().zip(&steps).filter_map(|(pending, step)| Some((pending, step.as_ref().ok()?)));
        let mut groups: Vec<_> = pending().flat_map(|(operation, _)| operation.action.groups()).collect();
        groups.sort_unstable();
        groups.dedup();

        let stages: Vec<_> = sent().filter_map(|(_, prepared)| prepared.stage()).collect();
        let mut keys = names.indexes().len();
        // Rough sizes, so that the commands are built without growing.
        let (mut bytes, mut staged_bytes) = (512, 0);
        for ((operation, _), prepared) in sent() {
            keys += 1 + usize::from(prepared.second_key.is_some());
            bytes += 192 + operation.key.len();
            match prepared.stage() {
                Some(_) => staged_bytes += 256 + operation.action.body_bytes(),
                None => bytes += operation.action.body_bytes(),
            }
        }
        let script = if self.moment.redis_full { &WRITE_WHEN_FULL } else { &WRITE };
        let mut call = script.call(self.with_source, keys, bytes);
        call.arg(&names.indexes());
        for ((operation, _), prepared) in sent() {
            call.arg(Concat(names.entry_prefix.as_bytes(), operation.key.as_bytes())).arg(&prepared.second_key);
        }
        call.arg(self.moment.now).arg(if self.clock_set_back { "set back" } else { "" }).arg(groups.len());
        for &group in &groups {
            call.arg(&**group).arg(rules.text(group));
        }
        let mut scratch = Scratch::default();
        if !stages.is_empty() {
            scratch.stages = Cmd::with_capacity(2 * stages.len() + 1, staged_bytes);
            scratch.stages.arg("MSET");
        }
        for ((operation, run), prepared) in sent() {
            let reads = ReadLimits { room: run.limit.left(), most_bytes: run.read_bytes };
            prepared.encode(&operation.action, self.moment, reads, &mut scratch, &mut call);
        }
        call.arg(scratch.shapes);

        let first = pipeline.len();
        if stages.is_empty() {
            pipeline.add_command(call);
        } else {
            // Nothing can evict a stage within a transaction, and none outlives it: UNLINK runs even if the script fails.
            for command in [cmd("MULTI"), scratch.stages, call, cmd("UNLINK").arg(stages).take(), cmd("EXEC")] {
                pipeline.add_command(command);
            }
        }
        ScriptCall { groups: groups.into_iter().cloned().collect(), commands: first..pipeline.len(), steps }
    }

    fn settle(&mut self, jobs: &mut [WriteJob], call: ScriptCall, reply: Value) {
        match reply {
            Value::BulkString(answer) => self.take_outcomes(jobs, call.steps, answer.into()),
            Value::ServerError(error) => match Refusal::from(&error) {
                Refusal::NoScript => self.with_source = true,
                Refusal::Final(Failure::Full) => self.moment.redis_full = true,
                Refusal::Final(error) => jobs.iter_mut().for_each(|job| job.run.fail(&error.clone().into())),
                Refusal::Misrouted(why) => jobs.iter_mut().for_each(|job| job.run.misrouted = Some(why.clone())),
            },
            rules => self.context.rules.lock().correct(call.groups, Vec::from_redis_value(rules).unwrap_or_default()),
        }
    }

    fn take_outcomes(&mut self, jobs: &mut [WriteJob], steps: Vec<Step>, mut answer: Bytes) {
        let mut steps = steps.into_iter();
        for WriteJob { run, .. } in jobs {
            while let Some(operation) = run.pending().first() {
                if answer.is_empty() && steps.as_slice().first().is_some_and(Result::is_ok) {
                    return;
                }
                let outcome = match steps.next().expect("each pending operation has a step") {
                    Err(settled) => *settled,
                    Ok(prepared) => {
                        match prepared.decode(&operation.action, self.moment.now, &run.limit, &mut answer) {
                            Ok(outcome) => Ok(outcome),
                            Err(Unsettled::Failed(error)) => Err(error),
                            Err(Unsettled::TooLarge(length)) => {
                                // With a margin, so that slightly longer entries do not each send the run back.
                                (run.read_bytes, run.outgrown) = (length + length / 2, true);
                                return;
                            }
                            Err(Unsettled::PeriodClosed(closed)) => {
                                self.moment.closed = self.moment.closed.max(closed);
                                return;
                            }
                            Err(Unsettled::Ahead(time)) => {
                                self.clock_set_back |= time > self.context.namespace.now() + MAX_LEAD;
                                return;
                            }
                        }
                    }
                };
                if let Ok(outcome) = &outcome {
                    self.context.namespace.alarms.set_for_write(run.partition, &operation.action, outcome);
                }
                run.outcomes.push(outcome);
                super::confirmation::take_mark(run, &mut answer);
            }
        }
    }
}
