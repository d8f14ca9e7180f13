//! What one server last said of itself, for decisions that cannot wait for an answer.

use std::time::{Duration, Instant};

use super::info::Info;

#[derive(Default)]
pub struct Health {
    pub safer_policy: Option<String>,
    pub max_memory: u64,
    pub has_no_touch: bool,
    /// It did not answer the last question about the Cluster.
    pub silent: bool,
    evicted_keys: Option<u64>,
    last_eviction: Option<Instant>,
    pub(super) down: bool,
}

impl Health {
    pub(super) fn record(&mut self, info: &Info) {
        let seen = info.describe("", 0);
        if self.evicted_keys.is_some() && seen.evicted_keys > self.evicted_keys {
            self.last_eviction = Some(Instant::now());
        }
        self.evicted_keys = seen.evicted_keys;
        self.safer_policy = seen.safer_policy();
        self.max_memory = seen.max_memory.unwrap_or(0);
        self.has_no_touch = info.has_safe_no_touch();
    }

    pub fn evicted_within(&self, span: Duration) -> bool {
        self.last_eviction.is_some_and(|last| last.elapsed() < span)
    }
}
