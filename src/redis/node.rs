//! One Redis server, and each thread's connections and lanes to it.

use std::{
    any::Any,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use parking_lot::Mutex;
use redis::ConnectionInfo;
use tokio::runtime::Handle;

use super::{
    buffers::BufferBudget,
    connector::Connector,
    health::Health,
    lane::{AnyLanes, Job, Lanes},
    pool::Pool,
};
use crate::telemetry::Metrics;

/// Two, so that Redis can work on one round while this thread prepares or answers another.
const QUICK_LANES: usize = 2;
const SCAN_LANES: usize = 8;
/// A connection keeps buffers as large as the largest value that it has carried, so large values get only this many.
const LARGE_CONNECTIONS: usize = QUICK_LANES + 1;

/// Each kind has lanes of its own, so that none waits behind another. Its jobs are all of one type.
#[derive(Clone, Copy)]
pub enum Traffic {
    Reads,
    Entries,
    Writes,
    PlainPuts,
    Scans,
}

const TRAFFIC_KINDS: usize = Traffic::Scans as usize + 1;

pub struct Node {
    pub server: ConnectionInfo,
    pub address: String,
    pub by_thread: Vec<Channel>,
    /// For large values. All threads share it, or their copies and buffers would grow with the number of CPUs.
    pub large: Channel,
    /// Each thread's connections for `WAIT`, which can hold one for a second.
    pub(super) confirming: Vec<Channel>,
    pub health: Mutex<Health>,
    /// A copy from `health`, which every write reads without taking its lock.
    awaited_replicas: AtomicUsize,
}

impl Node {
    pub fn new(server: ConnectionInfo, connector: &Connector, metrics: &Arc<Metrics>) -> Self {
        let channel = |size, runtime, buffers| Channel {
            pool: Arc::new(Pool::new(connector.servers.dialer(&server), size, buffers)),
            size,
            runtime,
            metrics: metrics.clone(),
            lanes: Default::default(),
        };
        let buffers = Arc::<BufferBudget>::default();
        let by_thread = (0..connector.threads).map(|_| channel(connector.pool_size, None, buffers.clone())).collect();
        // Large values have a budget of their own, so that small requests never wait for one to be sent.
        let large = channel(LARGE_CONNECTIONS, Some(connector.background.clone()), Arc::default());
        let confirming = (0..connector.threads).map(|_| channel(QUICK_LANES, None, Arc::default())).collect();
        let (health, awaited_replicas) = Default::default();
        Self { address: server.addr().to_string(), by_thread, large, confirming, health, awaited_replicas, server }
    }

    pub(super) fn awaited_replicas(&self) -> usize {
        self.awaited_replicas.load(Ordering::Relaxed)
    }

    pub(super) fn update_health(&self, change: impl FnOnce(&mut Health)) {
        let mut health = self.health.lock();
        change(&mut health);
        self.awaited_replicas.store(health.replication.awaited(), Ordering::Relaxed);
    }

    pub fn channels(&self) -> impl Iterator<Item = &Channel> {
        self.by_thread.iter().chain(&self.confirming).chain([&self.large])
    }
}

/// A pool of connections, and the lanes that share it.
pub struct Channel {
    pub pool: Arc<Pool>,
    size: usize,
    /// Where the lanes run, if several threads submit to them.
    runtime: Option<Handle>,
    metrics: Arc<Metrics>,
    /// Made on first use, so that the layer above can bring its own types of job.
    lanes: [OnceLock<Box<dyn AnyLanes>>; TRAFFIC_KINDS],
}

impl Channel {
    pub fn submit<J: Job>(&self, traffic: Traffic, job: J) {
        let open = || Lanes::<J>::new(&self.pool, self.most_lanes(traffic), self.runtime.clone(), &self.metrics);
        let lanes: &dyn Any = &**self.lanes[traffic as usize].get_or_init(|| Box::new(open()));
        lanes.downcast_ref::<Arc<Lanes<J>>>().expect("one kind of traffic has one type of job").submit(job);
    }

    fn most_lanes(&self, traffic: Traffic) -> usize {
        match traffic {
            Traffic::Reads if self.runtime.is_some() => 1,
            Traffic::Scans => (self.size / 2).clamp(1, SCAN_LANES),
            _ => QUICK_LANES,
        }
    }

    /// How many jobs wait for a lane.
    pub fn queued(&self) -> usize {
        self.lanes.iter().filter_map(OnceLock::get).map(|lanes| lanes.queued()).sum()
    }
}
