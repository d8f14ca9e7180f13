//! Asks the primaries how they are: every 600 ms, and whenever a probe or a report wants to know.

use std::{sync::Arc, time::Duration};

use futures_util::future::{join_all, select_ok};
use redis::cmd;

use super::{
    client::{Client, Lane},
    confirm::is_refusal,
    fault::{Failure, Result},
    info::Info,
    node::Node,
    topology::Routes,
};

/// Short enough for the pool to skip its health check, which would cost two more commands.
const POLL: Duration = Duration::from_millis(600);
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
        // Where several servers are listed, discovery asks more often than this.
        let heard = node.health.lock().recorded_within(POLL / 2);
        let answer = if heard { Ok(()) } else { self.info(routes, node).await.map(drop) };
        match (std::mem::replace(&mut node.health.lock().down, answer.is_err()), answer) {
            (false, Err(error)) => tracing::warn!(address = node.address, "Redis is down: {error}"),
            (true, Ok(())) => tracing::info!(address = node.address, "Redis is back"),
            _ => {}
        }
        if node.health.lock().replication.should_try_wait() {
            self.try_wait(node).await;
        }
        node.large.pool.close_idle(CLOSE_IDLE_AFTER);
    }

    /// Finds out whether `WAIT` is allowed, with one that waits for no replica.
    async fn try_wait(&self, node: &Node) {
        if let Ok(replies) = self.send(node, Lane::Quick, vec![cmd("WAIT").arg(0).arg(1).take()]).await {
            node.update_health(|health| health.replication.note_wait(!replies.iter().any(is_refusal)));
        }
    }

    pub async fn info(&self, routes: &Routes, node: &Node) -> Result<Info> {
        let info = Info(self.query_node(node, cmd("INFO")).await?);
        self.record_health(routes, node, &info);
        Ok(info)
    }

    pub(super) fn record_health(&self, routes: &Routes, node: &Node, info: &Info) {
        node.update_health(|health| health.record(info));
        if info.text("role") == Some("slave") {
            // It has been demoted. If its name has moved on, only a new connection reaches the successor.
            node.channels().for_each(|channel| channel.pool.close_all());
        }
        let safer = routes.primaries.iter().find_map(|node| node.health.lock().safer_policy.clone());
        self.topology.safer_policy.store(safer.map(Arc::new));
    }

    /// How many keys the primaries have evicted, and how many they have expired, since they started.
    pub fn evicted_and_expired(&self) -> (u64, u64) {
        let add = |(evicted, expired), node: &Arc<Node>| {
            let health = node.health.lock();
            (evicted + health.evicted_keys.unwrap_or(0), expired + health.expired_keys)
        };
        self.topology.with_routes(|routes| routes.primaries.iter().fold((0, 0), add)).unwrap_or_default()
    }

    /// Asks whether any key can be served now. One dead primary of a Cluster is as dead for every other replica, so
    /// taking this one out would only stop the service of the remaining keys too.
    pub async fn ready(&self) -> Result<()> {
        let routes = self.topology.routes()?;
        let in_use = match self.topology.sole_slot() {
            Some(slot) => std::slice::from_ref(routes.node(slot)),
            None => &routes.primaries,
        };
        select_ok(in_use.iter().map(|node| Box::pin(self.serves(&routes, node)))).await.map(drop)
    }

    async fn serves(&self, routes: &Routes, node: &Node) -> Result<()> {
        let info = self.info(routes, node).await?;
        if !info.is_primary() || info.text("loading") == Some("1") {
            return Err(Failure::Unavailable("Redis is loading, or is a replica".into()));
        }
        if info.text("cluster_enabled") == Some("1") {
            let state = Info(self.query_node(node, cmd("CLUSTER").arg("INFO").take()).await?);
            if state.text("cluster_state") != Some("ok") {
                return Err(Failure::Unavailable("the Cluster is down".into()));
            }
        }
        Ok(())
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
