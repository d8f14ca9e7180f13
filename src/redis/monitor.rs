//! Asks the primaries how they are: twice a second, and whenever a probe or a report wants to know.

use std::{sync::Arc, time::Duration};

use futures_util::future::{join_all, try_join_all};
use redis::cmd;

use super::{
    client::Client,
    fault::{Failure, Result},
    info::Info,
    node::Node,
    topology::Routes,
};

const POLL: Duration = Duration::from_millis(500);
const CLOSE_IDLE_AFTER: Duration = Duration::from_secs(10);

impl Client {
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
        node.large.pool.close_idle(CLOSE_IDLE_AFTER);
    }

    pub async fn info(&self, routes: &Routes, node: &Node) -> Result<Info> {
        let info = Info(self.query_node(node, cmd("INFO")).await?);
        self.record_health(routes, node, &info);
        Ok(info)
    }

    pub(super) fn record_health(&self, routes: &Routes, node: &Node, info: &Info) {
        node.health.lock().record(info);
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
            serving.then_some(()).ok_or_else(|| Failure::Unavailable("Redis is loading, or is a replica".into()))
        };
        try_join_all(routes.primaries.iter().map(|node| check(node))).await.map(drop)
    }

    /// Brings the gauges of pools and lanes up to date.
    pub fn measure(&self) {
        let Ok(routes) = self.topology.routes() else { return };
        let channels = || routes.primaries.iter().flat_map(|node| node.channels());
        let connections = || channels().map(|channel| channel.pool.connections());
        let metrics = &self.topology.metrics;
        metrics.pool_open.set(connections().map(|(open, _)| open as i64).sum());
        metrics.pool_busy.set(connections().map(|(_, busy)| busy as i64).sum());
        metrics.lane_queue.set(channels().map(|channel| channel.queued() as i64).sum());
    }
}
