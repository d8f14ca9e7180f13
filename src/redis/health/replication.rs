//! How many of a primary's replicas a write must wait for.
//!
//! That is all that are online, less those that are lagging: they have let a write wait in vain and have not caught up.

use std::time::{Duration, Instant};

use crate::redis::info::Info;

/// The least time between two checkpoints. It is longer than discovery takes to hear of a Sentinel's failover.
const CHECKPOINT_EVERY: Duration = Duration::from_millis(400);
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Replication {
    online: usize,
    lagging: usize,
    /// A replica that is being promoted leaves the list before the failover is announced, and what the old primary
    /// takes meanwhile is lost. So one that leaves is awaited until the next checkpoint.
    recently_awaited: usize,
    /// The primary's offset a moment ago. A replica that has reached it has caught up.
    checkpoint: Option<(u64, Instant)>,
    /// Whether the server last ran `WAIT` or refused it, and when.
    can_wait: Option<(bool, Instant)>,
}

impl Replication {
    pub fn awaited(&self) -> usize {
        if self.wait_refused() { 0 } else { self.in_step().max(self.recently_awaited) }
    }

    pub fn lagging(&self) -> usize {
        self.lagging
    }

    /// There are replicas, but the server or the ACL does not allow `WAIT`.
    pub fn wait_refused(&self) -> bool {
        matches!(self.can_wait, Some((false, _))) && self.online.max(self.recently_awaited) > 0
    }

    fn in_step(&self) -> usize {
        self.online - self.lagging
    }

    pub(in crate::redis) fn should_try_wait(&self) -> bool {
        self.online > 0 && self.can_wait.is_none_or(|(allowed, asked)| !allowed && asked.elapsed() > ASK_AGAIN_AFTER)
    }

    pub(in crate::redis) fn note_wait(&mut self, allowed: bool) {
        self.can_wait = Some((allowed, Instant::now()));
    }

    /// A wait has run out, with only this many replicas confirming.
    pub(in crate::redis) fn note_shortfall(&mut self, confirmed: usize) {
        self.lagging = self.online.saturating_sub(confirmed);
        self.recently_awaited = 0;
        self.checkpoint = None;
    }

    pub(super) fn record(&mut self, info: &Info) {
        let offsets = online_offsets(info);
        let behind = offsets.iter().filter(|&&offset| self.checkpoint.is_none_or(|(mark, _)| offset < mark)).count();
        self.recently_awaited = self.recently_awaited.max(self.in_step());
        if self.checkpoint.is_none_or(|(_, taken)| taken.elapsed() >= CHECKPOINT_EVERY) {
            self.checkpoint = info.number("master_repl_offset").map(|offset| (offset, Instant::now()));
            self.recently_awaited = self.in_step();
        }
        self.lagging = self.lagging.min(behind);
        self.online = offsets.len();
    }
}

/// Reads lines such as `slave0:ip=10.0.0.2,port=6379,state=online,offset=1234,lag=0`.
fn online_offsets(info: &Info) -> Vec<u64> {
    let replicas = (0..).map_while(|number: usize| info.text(&format!("slave{number}")));
    let online = replicas.filter(|line| line.split(',').any(|field| field == "state=online"));
    let offset = |line: &str| line.split(',').find_map(|field| field.strip_prefix("offset=")?.parse().ok());
    online.map(|line| offset(line).unwrap_or(0)).collect()
}
