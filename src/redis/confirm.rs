//! Waits until a primary's replicas have the writes that it has already applied.
//!
//! `WAIT` covers only what was written up to its own connection's last write. So a round of confirmations first makes
//! a small write of its own. Replicas copy in order, so one that has this write has every earlier one too, whichever
//! connection, thread or Curfew replica sent it. No other request waits behind such a round.

use std::sync::Arc;

use redis::{Pipeline, Value, cmd};
use tokio::sync::oneshot;

use super::{
    fault::{Failure, Fault, Result},
    lane::{Job, KEY_WEIGHT},
    node::{Node, Traffic},
    pool::Pool,
};

const WAIT_MS: u64 = 1000;
/// It runs on a full Redis too, and leaves nothing behind.
const SMALL_WRITE: &str = "#!lua flags=allow-oom\nredis.call('SET', KEYS[1], '') return redis.call('UNLINK', KEYS[1])";

/// The replicas that a primary had when a write was sent to it. The count is taken before the write, so that a
/// failover just after it cannot lower what the write needs.
pub struct Replicas {
    primary: Arc<Node>,
    count: usize,
}

impl Replicas {
    /// `None` if there is none to wait for.
    pub fn of(primary: &Arc<Node>) -> Option<Self> {
        let count = primary.awaited_replicas();
        (count > 0).then(|| Self { primary: primary.clone(), count })
    }

    /// `spare_key` is an unused key in a slot of the primary.
    pub(super) async fn confirm(self, thread: usize, spare_key: String) -> Result<()> {
        let primary = self.primary.clone();
        let (reply, answer) = oneshot::channel();
        primary.confirming[thread].submit(Traffic::Writes, Confirmation { replicas: self, spare_key, reply });
        let outcome = answer.await.unwrap_or_else(|_| Err(Fault::stopping().why));
        outcome.map_err(|why| Failure::Unknown(format!("the primary has the write, but its replicas may not: {why}")))
    }
}

struct Confirmation {
    replicas: Replicas,
    spare_key: String,
    reply: oneshot::Sender<Result<(), String>>,
}

/// Whether this answer to `WAIT` means that the server lacks the command, or that the ACL does not allow it.
pub(super) fn is_refusal(reply: &Value) -> bool {
    matches!(reply, Value::ServerError(error) if matches!(error.code(), "NOPERM" | "ERR"))
}

impl Job for Confirmation {
    /// One round confirms any number of writes.
    fn weight(&self) -> usize {
        1
    }

    fn fail(self, fault: Fault) {
        let _ = self.reply.send(Err(fault.why));
    }

    async fn exchange(pool: &Pool, jobs: Vec<Self>) -> Result<(), Fault> {
        let primary = &jobs[0].replicas.primary;
        let wanted = jobs.iter().map(|job| job.replicas.count).max().unwrap_or(0);
        let mut pipeline = Pipeline::with_capacity(2);
        pipeline.add_command(cmd("EVAL").arg(SMALL_WRITE).arg(1).arg(&jobs[0].spare_key).take());
        pipeline.add_command(cmd("WAIT").arg(wanted).arg(WAIT_MS).take());
        let fault = |why, timed_out| Fault { why, sent: true, timed_out, denied: false };
        let (confirmed, fault) = match pool.round_trip(&pipeline, KEY_WEIGHT).await.as_deref() {
            Ok([Value::Int(_), Value::Int(count)]) => {
                let count = *count as usize;
                if count < wanted {
                    tracing::warn!(address = primary.address, "a Redis replica is lagging; writes go on without it");
                    primary.update_health(|health| health.replication.note_shortfall(count));
                }
                // As after any timeout, the lane then fails the queued jobs, which would wait for the same replica.
                (count, fault("one did not confirm it within a second".into(), true))
            }
            Ok([Value::Int(_), refusal]) if is_refusal(refusal) => {
                primary.update_health(|health| health.replication.note_wait(false));
                jobs.into_iter().for_each(|job| _ = job.reply.send(Ok(())));
                return Ok(());
            }
            Ok([Value::ServerError(error), _] | [_, Value::ServerError(error)]) => {
                (0, fault(format!("Redis answered {error}"), false))
            }
            Ok(_) => (0, fault("Redis gave an answer of an unexpected shape".into(), false)),
            Err(failed) => (0, failed.clone()),
        };
        for job in jobs {
            let _ = job.reply.send(if confirmed >= job.replicas.count { Ok(()) } else { Err(fault.why.clone()) });
        }
        if confirmed < wanted { Err(fault) } else { Ok(()) }
    }
}
