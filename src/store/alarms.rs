//! When each partition next has a deadline to record, as far as this replica knows.
//!
//! A replica sets an alarm for what it writes itself, so it need not ask Redis often to record that on time.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use super::format::keys::{CLUSTER_PARTITIONS, Partition};
use crate::domain::{
    Millis,
    operation::{Action, Outcome, Terms},
    time::deadline::Deadline,
};

pub struct Alarms([AtomicI64; CLUSTER_PARTITIONS]);

impl Default for Alarms {
    fn default() -> Self {
        Self(std::array::from_fn(|_| AtomicI64::new(Deadline::NEVER.0)))
    }
}

impl Alarms {
    /// Brings the alarm forward to `time`. Call it once Redis has the change, or a look in between could miss both.
    pub fn set(&self, partition: Partition, time: Millis) {
        // Most calls change nothing, and a read keeps the threads from fighting over the value.
        if time < self.time(partition) {
            self.0[partition.0].fetch_min(time, SeqCst);
        }
    }

    /// Sets the alarm if the write may have given an event a new deadline.
    pub fn set_for_write(&self, partition: Partition, action: &Action, outcome: &Outcome) {
        let deadline = match (action, outcome) {
            (Action::Put { terms: Terms::New { notify: true, .. }, .. }, Outcome::Stored { deadline, .. })
            | (_, Outcome::Counted { deadline, .. }) => deadline,
            (Action::SetDeadline(_), Outcome::Found(entry)) if entry.notify => &entry.deadline,
            _ => return,
        };
        self.set(partition, deadline.0);
    }

    pub fn time(&self, partition: Partition) -> Millis {
        self.0[partition.0].load(SeqCst)
    }

    /// Turns the alarm off, and returns the time that it was set to.
    pub fn take(&self, partition: Partition) -> Millis {
        self.0[partition.0].swap(Deadline::NEVER.0, SeqCst)
    }
}
