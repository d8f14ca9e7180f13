//! What the primaries say of themselves, kept fresh for decisions that cannot wait for an answer.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::{join_all, try_join_all};
use redis::cmd;

use super::{Result, Store, StoreError, info::Info, node::Node, topology::Routes};

const POLL: Duration = Duration::from_millis(500);
const CLOSE_IDLE_AFTER: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Health {
    pub safer_policy: Option<String>,
    pub max_memory: u64,
    pub has_no_touch: bool,
    /// It did not answer the last question about the Cluster.
    pub silent: bool,
    evicted_keys: Option<u64>,
    last_eviction: Option<Instant>,
    down: bool,
}

impl Health {
    pub fn evicted_within(&self, span: Duration) -> bool {
        self.last_eviction.is_some_and(|last| last.elapsed() < span)
    }
}

impl Store {
    pub async fn follow_health(self) {
        loop {
            if let Ok(routes) = self.topology.routes() {
                join_all(routes.primaries.iter().map(|node| self.check_health(&routes, node))).await;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn check_health(&self, routes: &Routes, node: &Node) {
        let answer = self.info(routes, node).await;
        match (std::mem::replace(&mut node.health.lock().down, answer.is_err()), answer) {
            (false, Err(error)) => tracing::warn!(address = node.address, "Redis is down: {error}"),
            (true, Ok(_)) => tracing::info!(address = node.address, "Redis is back"),
            _ => {}
        }
        node.heavy.link.close_idle(CLOSE_IDLE_AFTER);
    }

    pub(super) async fn info(&self, routes: &Routes, node: &Node) -> Result<Info> {
        let info = Info(self.query_node(node, cmd("INFO")).await?);
        self.record_health(routes, node, info.clone());
        Ok(info)
    }

    pub(super) fn record_health(&self, routes: &Routes, node: &Node, info: Info) {
        let seen = info.describe(&node.address, 0);
        {
            let mut health = node.health.lock();
            if health.evicted_keys.is_some() && seen.evicted_keys > health.evicted_keys {
                health.last_eviction = Some(Instant::now());
            }
            health.evicted_keys = seen.evicted_keys;
            health.safer_policy = seen.safer_policy();
            health.max_memory = seen.max_memory.unwrap_or(0);
            health.has_no_touch = info.has_safe_no_touch();
        }
        let safer = routes.primaries.iter().find_map(|node| node.health.lock().safer_policy.clone());
        self.topology.safer_policy.store(safer.map(Arc::new));
    }

    pub fn is_evicting(&self) -> bool {
        let evicting = |node: &Arc<Node>| node.health.lock().evicted_within(Duration::from_secs(5));
        self.topology.with_routes(|routes| routes.primaries.iter().any(evicting)).unwrap_or(false)
    }

    /// Asks every primary whether it can serve now.
    pub async fn ready(&self) -> Result<()> {
        let routes = self.topology.routes()?;
        let check = async |node: &Node| {
            let info = self.info(&routes, node).await?;
            let serving = info.is_primary() && info.text("loading") != Some("1");
            serving.then_some(()).ok_or_else(|| StoreError::Unavailable("Redis is loading, or is a replica".into()))
        };
        try_join_all(routes.primaries.iter().map(|node| check(node))).await.map(drop)
    }

    /// Brings the gauges of pools and lanes up to date.
    pub fn measure(&self) {
        let Ok(routes) = self.topology.routes() else { return };
        let connections = || routes.primaries.iter().flat_map(|node| node.links()).map(|link| link.connections());
        self.metrics.pool_open.set(connections().map(|(open, _)| open as i64).sum());
        self.metrics.pool_busy.set(connections().map(|(_, busy)| busy as i64).sum());
        self.metrics.lane_queue.set(routes.primaries.iter().map(|node| node.queued() as i64).sum());
    }
}
