//! The first look at a key. Readers of one key in one round share it. None joins a look that has been sent, since a
//! write may have been acknowledged in between.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use redis::{Cmd, Pipeline, Value};
use tokio::sync::oneshot;

use super::{
    copies::{KeyId, Stamp},
    heads::{get_range, into_bytes},
    snapshot::Snapshot,
};
use crate::{
    domain::{Millis, name::Key},
    redis::{
        fault::Fault,
        lane::{Job, KEY_WEIGHT},
        pool::Pool,
    },
    store::{error::Result, format::keys::Partition, namespace::Namespace},
};

/// A copy up to this size is checked by reading the entry again, which costs no more than reading its header. If the
/// entry has changed, as counters do all the time, that saves a round trip.
const REREAD_BYTES: usize = 512;

/// Finding a copy up to this size in memory costs more than Redis's sending it again, so only `max_age` keeps one.
const TRIVIAL_BYTES: usize = 2 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Want {
    Header,
    Value,
    /// The value, and a copy of it for later reads with `max_age`.
    Copy,
}

/// What a look at a key found. `None` is a missing key.
pub type Seen = Result<Option<Arc<Snapshot>>>;

#[derive(Clone)]
pub struct Probe {
    pub key: Key,
    pub id: KeyId,
    pub partition: Partition,
    pub want: Want,
    /// How many bytes to read, at most.
    pub count: usize,
    /// The copy to check.
    pub copy: Option<Arc<Snapshot>>,
}

impl Probe {
    /// Turns it into a check of this replica's copy, if there is one.
    pub fn use_copy(&mut self, namespace: &Namespace) {
        self.copy = namespace.copies.get(self.id, &self.key);
        if let Some(copy) = &self.copy {
            self.count = if copy.length() <= REREAD_BYTES { 2 * REREAD_BYTES } else { copy.header.length() };
        }
    }

    pub fn weight(&self) -> usize {
        (self.key.len() + self.count).max(KEY_WEIGHT)
    }

    pub fn command(&self, namespace: &Namespace) -> Cmd {
        get_range(&namespace.keys.of(self.partition).entry_prefix, self.key.as_bytes(), 0..self.count)
    }

    /// Reads Redis's reply, and brings the copies up to date with it.
    pub fn settle(&self, namespace: &Namespace, reply: Vec<u8>, sent_at: Millis, stamp: Stamp) -> Seen {
        let copies = &namespace.copies;
        match &self.copy {
            // Every write of a value has a new ETag, so the same header means the same body.
            Some(copy) if reply.starts_with(copy.head()) => {
                copies.confirm(self.id, copy, sent_at, stamp);
                return Ok(Some(copy.clone()));
            }
            Some(_) => copies.forget(self.id),
            None => {}
        }
        let Some(snapshot) = Snapshot::new(&self.key, reply)?.map(Arc::new) else { return Ok(None) };
        let worth_keeping = self.want == Want::Copy || snapshot.length() > TRIVIAL_BYTES;
        if worth_keeping && snapshot.is_whole() && !snapshot.header.fixed.is_lease() {
            copies.keep(self.id, &snapshot);
            copies.confirm(self.id, &snapshot, sent_at, stamp);
        }
        Ok(Some(snapshot))
    }
}

pub enum Probed {
    Seen(Seen),
    Failed(Fault),
    /// Redis answered with an error, such as that the key has moved.
    Refused,
}

pub struct ProbeJob {
    pub namespace: Arc<Namespace>,
    pub probe: Probe,
    pub reply: oneshot::Sender<Probed>,
}

impl Job for ProbeJob {
    fn weight(&self) -> usize {
        self.probe.weight()
    }

    fn fail(self, fault: Fault) {
        let _ = self.reply.send(Probed::Failed(fault));
    }

    async fn exchange(pool: &Pool, mut jobs: Vec<Self>) -> Result<(), Fault> {
        let namespace = jobs[0].namespace.clone();
        let mut pipeline = Pipeline::with_capacity(jobs.len());
        // For each command, the job that it was made from; for each job, its command.
        let mut senders: Vec<(usize, Stamp)> = Vec::with_capacity(jobs.len());
        let mut commands = Vec::with_capacity(jobs.len());
        let mut by_key = HashMap::with_capacity(jobs.len());
        for place in 0..jobs.len() {
            // A crowd's first reader may have brought the value in while the others were queued.
            if jobs[place].probe.copy.is_none() && jobs[place].weight() > 2 * KEY_WEIGHT {
                jobs[place].probe.use_copy(&namespace);
            }
            let probe = &jobs[place].probe;
            let command = *by_key.entry((probe.id, probe.count, probe.want)).or_insert(senders.len());
            if senders.get(command).is_some_and(|&(sender, _)| jobs[sender].probe.key == probe.key) {
                commands.push(command);
            } else {
                commands.push(senders.len());
                senders.push((place, namespace.copies.stamp(probe.id)));
                pipeline.add_command(probe.command(&namespace));
            }
        }
        let sent_at = namespace.now();
        let bytes = senders.iter().map(|&(sender, _)| jobs[sender].weight()).sum();
        let replies = match pool.round_trip(&pipeline, bytes).await {
            Ok(replies) => replies,
            Err(fault) => {
                jobs.into_iter().for_each(|job| job.fail(fault.clone()));
                return Err(fault);
            }
        };
        let settle = |((sender, stamp), reply): ((usize, Stamp), Value)| match reply {
            Value::ServerError(_) => None,
            reply => Some(jobs[sender].probe.settle(&namespace, into_bytes(reply), sent_at, stamp)),
        };
        let seen: Vec<_> = senders.into_iter().zip(replies).map(settle).collect();
        for (job, command) in jobs.into_iter().zip(commands) {
            let _ = job.reply.send(seen[command].clone().map_or(Probed::Refused, Probed::Seen));
        }
        Ok(())
    }
}
