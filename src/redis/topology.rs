//! Which primary holds which slots, as last discovered.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering},
    },
};

use arc_swap::{ArcSwapOption, Guard};
use parking_lot::Mutex;
use redis::ConnectionInfo;
use tokio::sync::Notify;

use super::{
    connector::{self, Connector, tls::TlsFiles},
    fault::{Failure, Result},
    node::Node,
    slot::SLOTS,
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

    /// The place in `primaries` of the one that holds a slot.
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
    /// Wakes discovery early, when a request has been sent to the wrong server.
    pub(super) outdated: Notify,
    pub(super) safer_policy: ArcSwapOption<String>,
    /// `SLOTS` for none.
    sole_slot: AtomicU16,
    nodes: Mutex<HashMap<String, Arc<Node>>>,
    pub(super) metrics: Arc<Metrics>,
}

impl Topology {
    pub fn new(connector: Connector, metrics: Arc<Metrics>) -> Self {
        Self {
            connector,
            routes: ArcSwapOption::empty(),
            trouble: Mutex::default(),
            outdated: Notify::new(),
            safer_policy: ArcSwapOption::empty(),
            sole_slot: AtomicU16::new(SLOTS),
            nodes: Mutex::default(),
            metrics,
        }
    }

    pub fn with_routes<T>(&self, read: impl FnOnce(&Routes) -> T) -> Result<T> {
        self.routes.load().as_deref().map(read).ok_or_else(|| self.not_connected())
    }

    pub fn routes(&self) -> Result<Arc<Routes>> {
        Guard::into_inner(self.routes.load()).ok_or_else(|| self.not_connected())
    }

    fn not_connected(&self) -> Failure {
        Failure::Unavailable(self.trouble.lock().clone())
    }

    /// The slot that holds all the keys of the layer above, if one does. It is known once there are routes.
    pub fn sole_slot(&self) -> Option<u16> {
        Some(self.sole_slot.load(Ordering::Relaxed)).filter(|&slot| slot < SLOTS)
    }

    pub fn confine_to(&self, sole_slot: Option<u16>) {
        self.sole_slot.store(sole_slot.unwrap_or(SLOTS), Ordering::Relaxed);
    }

    pub fn tls_files(&self) -> Option<&TlsFiles> {
        self.connector.servers.tls.as_ref().map(|tls| &tls.files)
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

    /// A server that another has named. An empty host means the same host as the one that was asked.
    pub(super) fn named_node(&self, asked: &Node, host: &str, port: u16) -> Arc<Node> {
        let host = match (host, connector::host(asked.server.addr())) {
            ("" | "?", Some(host)) => host,
            _ => host,
        };
        self.node(self.connector.servers.at(host, port))
    }

    /// Servers that the routes no longer name lose their connections once their last round trip ends.
    pub(super) fn publish(&self, routes: Routes) {
        self.routes.store(Some(Arc::new(routes)));
        self.nodes.lock().retain(|_, node| Arc::strong_count(node) > 1 || self.connector.servers.is_seed(&node.server));
    }
}
