//! Which primary holds which slots, as last discovered.

use std::{collections::HashMap, sync::Arc};

use arc_swap::{ArcSwapOption, Guard};
use parking_lot::Mutex;
use redis::ConnectionInfo;
use tokio::sync::Notify;

use super::{
    Result, StoreError,
    keys::{CLUSTER_PARTITIONS, Partition, SLOTS},
    node::{Connector, Node},
};
use crate::telemetry::Metrics;

pub struct Routes {
    pub cluster: bool,
    /// In the order of their first slots.
    pub primaries: Vec<Arc<Node>>,
    /// The last slot of each range, rising, with its place in `primaries`.
    pub ranges: Vec<(u16, usize)>,
    /// Other servers that can be asked for the routes.
    pub replicas: Vec<Arc<Node>>,
}

impl Routes {
    pub fn single(primary: Arc<Node>) -> Self {
        Self { cluster: false, primaries: vec![primary], ranges: vec![(SLOTS - 1, 0)], replicas: Vec::new() }
    }

    pub fn partitions(&self) -> usize {
        if self.cluster { CLUSTER_PARTITIONS } else { 1 }
    }

    pub fn owner(&self, slot: u16) -> usize {
        let range = self.ranges.partition_point(|&(last, _)| last < slot);
        self.ranges[range.min(self.ranges.len() - 1)].1
    }

    pub fn node(&self, slot: u16) -> &Arc<Node> {
        &self.primaries[self.owner(slot)]
    }

    pub fn addresses(&self) -> Vec<&str> {
        self.primaries.iter().map(|node| node.address.as_str()).collect()
    }
}

pub struct Topology {
    pub(super) connector: Connector,
    pub(super) routes: ArcSwapOption<Routes>,
    /// Why there are no routes yet.
    pub(super) trouble: Mutex<String>,
    /// Rung by a request that was sent to the wrong server.
    pub(super) outdated: Notify,
    pub(super) safer_policy: ArcSwapOption<String>,
    nodes: Mutex<HashMap<String, Arc<Node>>>,
    metrics: Arc<Metrics>,
}

impl Topology {
    pub fn new(connector: Connector, metrics: Arc<Metrics>) -> Self {
        let (routes, trouble, outdated, safer_policy, nodes) = Default::default();
        Self { connector, routes, trouble, outdated, safer_policy, nodes, metrics }
    }

    pub(super) fn with_routes<T>(&self, read: impl FnOnce(&Routes) -> T) -> Result<T> {
        self.routes.load().as_deref().map(read).ok_or_else(|| self.not_connected())
    }

    pub(super) fn routes(&self) -> Result<Arc<Routes>> {
        Guard::into_inner(self.routes.load()).ok_or_else(|| self.not_connected())
    }

    fn not_connected(&self) -> StoreError {
        StoreError::Unavailable(self.trouble.lock().clone())
    }

    pub fn partitions(&self) -> Result<impl Iterator<Item = Partition> + use<>> {
        Ok((0..self.with_routes(Routes::partitions)?).map(Partition))
    }

    pub(super) fn partition(&self, key: &str) -> Result<Partition> {
        self.with_routes(|routes| Partition::of(key, routes.partitions()))
    }

    /// The `volatile-*` policy to switch to, while Redis may evict Curfew's own records.
    pub fn safer_policy(&self) -> Option<Arc<String>> {
        self.safer_policy.load_full()
    }

    pub(super) fn node(&self, server: ConnectionInfo) -> Arc<Node> {
        let mut nodes = self.nodes.lock();
        let known = nodes.entry(server.addr().to_string());
        known.or_insert_with(|| Arc::new(Node::new(server, &self.connector, &self.metrics))).clone()
    }

    /// Servers that the routes no longer name lose their connections once their last round trip ends.
    pub(super) fn publish(&self, routes: Routes) {
        self.routes.store(Some(Arc::new(routes)));
        let is_seed = |node: &Node| self.connector.seeds.iter().any(|seed| seed.addr() == node.server.addr());
        self.nodes.lock().retain(|_, node| Arc::strong_count(node) > 1 || is_seed(node));
    }
}
