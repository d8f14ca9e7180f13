//! Gathers what the eviction report and the forecast show.

mod holders;
mod servers;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Instant,
};

use parking_lot::Mutex;

use super::{
    error::Result,
    events::EventLog,
    namespace::Namespace,
    scan::walk::{KeySource, Walker},
};
use crate::{
    domain::{
        findings::DiskReport,
        forecast::{Amount, Forecast},
        sweep::{self, Scope},
        time::deadline::Deadline,
    },
    redis::embedded::Disk,
};

const FORECAST_SAMPLE: usize = 100_000;
const PREFIX_SAMPLE: usize = 20_000;
const TOP_PREFIXES: usize = 20;

/// How much to ask of each primary.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Enough to tell which findings there are.
    Codes,
    /// Also the questions that an ACL may refuse. Redis logs each refusal, so a scrape does not ask them.
    Full,
}

/// What the reports of all threads have in common.
#[derive(Default)]
pub struct SharedReports {
    /// Set only for the embedded Redis.
    disk: OnceLock<Arc<Disk>>,
    /// When a write last found no room.
    last_full: Mutex<Option<Instant>>,
    /// When a refused write last had the memory sampled. It stays locked meanwhile, so that a crowd costs one sample.
    sampled_at: tokio::sync::Mutex<Option<Instant>>,
    /// What held the memory in the last sample that ran to its end, in words.
    last_holders: Mutex<String>,
}

pub struct Reports {
    namespace: Arc<Namespace>,
    events: EventLog,
    shared: Arc<SharedReports>,
}

impl Reports {
    pub fn new(namespace: &Arc<Namespace>, events: &EventLog, shared: &Arc<SharedReports>) -> Self {
        Self { namespace: namespace.clone(), events: events.clone(), shared: shared.clone() }
    }

    /// Says that Redis is the embedded one, and which disk it is on.
    pub fn watch_disk(&self, disk: Arc<Disk>) {
        self.shared.disk.get_or_init(|| disk);
    }

    pub fn disk(&self) -> Option<DiskReport> {
        self.shared.disk.get().map(|disk| disk.report())
    }

    /// A key's prefix runs to its first `:` or `/`.
    pub async fn top_prefixes(&self) -> Result<Vec<(String, Amount)>> {
        let mut prefixes = HashMap::<String, Amount>::new();
        let now = self.namespace.now();
        let count = |redis_key: &[u8], deadline: Deadline, bytes| {
            let key = self.namespace.keys.user_key(redis_key);
            if !deadline.has_passed(now) {
                prefixes.entry(key[..key.find([':', '/']).map_or(0, |end| end + 1)].to_owned()).or_default().add(bytes);
            }
        };
        let factor = Walker { namespace: &self.namespace }
            .sample(&KeySource::Entries("*".into()), PREFIX_SAMPLE, count)
            .await?
            .unwrap_or(1.0);
        let mut top: Vec<_> = prefixes.into_iter().map(|(prefix, amount)| (prefix, amount.scaled(factor))).collect();
        top.sort_by(|left, right| (right.1.bytes, right.1.keys, &left.0).cmp(&(left.1.bytes, left.1.keys, &right.0)));
        top.truncate(TOP_PREFIXES);
        Ok(top)
    }

    /// Fills in the forecast. False if it is scaled up from a sample.
    pub async fn forecast(&self, scope: Scope, pattern: String, forecast: &mut Forecast) -> Result<bool> {
        let source = KeySource::of(scope, &sweep::Source::Pattern(pattern));
        let factor = Walker { namespace: &self.namespace }
            .sample(&source, FORECAST_SAMPLE, |_, deadline, bytes| forecast.add(deadline, bytes))
            .await?;
        forecast.scale(factor.unwrap_or(1.0));
        Ok(factor.is_none())
    }
}
