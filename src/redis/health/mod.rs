//! What one server last said of itself, for decisions that cannot wait for an answer.

mod replication;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use self::replication::Replication;
use super::info::Info;

#[derive(Default)]
pub struct Health {
    /// The latest answer to `INFO`. It is kept while the server is down.
    pub info: Option<Arc<Info>>,
    pub replication: Replication,
    pub safer_policy: Option<String>,
    pub max_memory: u64,
    pub has_no_touch: bool,
    /// It did not answer discovery's last question.
    pub silent: bool,
    pub(super) evicted_keys: Option<u64>,
    pub(super) expired_keys: u64,
    last_eviction: Option<Instant>,
    /// It did not answer the last `INFO`.
    pub down: bool,
    recorded: Option<Instant>,
}

impl Health {
    pub(super) fn record(&mut self, info: &Info) {
        let seen = info.describe("", 0);
        if self.evicted_keys.is_some() && seen.evicted_keys > self.evicted_keys {
            self.last_eviction = Some(Instant::now());
        }
        self.evicted_keys = seen.evicted_keys;
        self.expired_keys = info.number("expired_keys").unwrap_or(0);
        self.safer_policy = seen.safer_policy();
        self.max_memory = seen.max_memory.unwrap_or(0);
        self.has_no_touch = info.has_safe_no_touch();
        self.replication.record(info);
        self.info = Some(Arc::new(info.clone()));
        self.recorded = Some(Instant::now());
    }

    pub(super) fn recorded_within(&self, span: Duration) -> bool {
        self.recorded.is_some_and(|last| last.elapsed() < span)
    }

    pub fn evicted_within(&self, span: Duration) -> bool {
        self.last_eviction.is_some_and(|last| last.elapsed() < span)
    }
}
