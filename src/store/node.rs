//! One Redis server, and each thread's lanes to it.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::Mutex;
use redis::{Client, ConnectionAddr, ConnectionInfo, TlsCertificates, io::tcp::TcpSettings};
use tokio::runtime::Handle;

use super::{command::Commands, health::Health, lane::Lanes, link::Link, write::Writes};
use crate::telemetry::Metrics;

/// Two, so that Redis can work on one round while this thread prepares or answers another.
const QUICK_LANES: usize = 2;
const SCAN_LANES: usize = 8;
/// A connection keeps buffers as large as the largest value that it has carried, so those have few, of their own.
const HEAVY_CONNECTIONS: usize = 2;

/// What it takes to reach any server of the deployment.
pub struct Connector {
    pub seeds: Vec<ConnectionInfo>,
    pub sentinel_master: Option<String>,
    pub pool_size: usize,
    pub threads: usize,
    /// Runs the lanes for large values.
    pub background: Handle,
}

impl Connector {
    pub fn prepare(server: ConnectionInfo, ca_pem: Option<&[u8]>) -> anyhow::Result<ConnectionInfo> {
        let keepalive = socket2::TcpKeepalive::new().with_time(Duration::from_secs(30));
        let server = server.set_tcp_settings(TcpSettings::default().set_nodelay(true).set_keepalive(keepalive));
        let Some(pem) = ca_pem else { return Ok(server) };
        let certificates = TlsCertificates { client_tls: None, root_cert: Some(pem.to_vec()) };
        let client = Client::build_with_tls(server, certificates).context("--redis-ca-file cannot be used")?;
        Ok(client.get_connection_info().clone())
    }

    /// A server that Sentinel or Cluster named. It takes the first URL's credentials and TLS.
    pub(super) fn at(&self, new_host: &str, new_port: u16) -> ConnectionInfo {
        let mut address = self.seeds[0].addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host, port, .. } => (*host, *port) = (new_host.to_owned(), new_port),
            other => *other = ConnectionAddr::Tcp(new_host.to_owned(), new_port),
        }
        self.seeds[0].clone().set_addr(address)
    }
}

pub struct Node {
    pub server: ConnectionInfo,
    pub address: String,
    pub shards: Vec<Shard>,
    pub heavy: Heavy,
    pub health: Mutex<Health>,
}

/// One thread's lanes.
pub struct Shard {
    pub reads: Arc<Lanes<Commands>>,
    pub writes: Arc<Lanes<Writes>>,
    pub scans: Arc<Lanes<Commands>>,
    pub light: Arc<Link>,
}

/// The lanes for large values. All threads share them, or their copies and buffers would grow with the CPUs.
pub struct Heavy {
    pub reads: Arc<Lanes<Commands>>,
    pub writes: Arc<Lanes<Writes>>,
    pub link: Arc<Link>,
}

impl Node {
    pub fn new(server: ConnectionInfo, connector: &Connector, metrics: &Arc<Metrics>) -> Self {
        let shard = |_| {
            let light = Arc::new(Link::new(server.clone(), connector.pool_size));
            Shard {
                reads: Lanes::new(&light, QUICK_LANES, metrics),
                writes: Lanes::new(&light, QUICK_LANES, metrics),
                scans: Lanes::new(&light, (connector.pool_size / 2).clamp(1, SCAN_LANES), metrics),
                light,
            }
        };
        let shards = (0..connector.threads).map(shard).collect();
        let link = Arc::new(Link::new(server.clone(), HEAVY_CONNECTIONS));
        let heavy = Heavy {
            reads: Lanes::shared(&link, &connector.background, metrics),
            writes: Lanes::shared(&link, &connector.background, metrics),
            link,
        };
        Self { address: server.addr().to_string(), shards, heavy, health: Mutex::default(), server }
    }

    pub fn links(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.shards.iter().map(|shard| &shard.light).chain([&self.heavy.link])
    }

    pub fn queued(&self) -> usize {
        let light = self.shards.iter().map(|shard| shard.reads.queued() + shard.scans.queued() + shard.writes.queued());
        light.sum::<usize>() + self.heavy.reads.queued() + self.heavy.writes.queued()
    }
}
