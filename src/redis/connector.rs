//! The settings that every connection to Redis shares.

use std::time::Duration;

use anyhow::Context;
use redis::{Client, ConnectionAddr, ConnectionInfo, TlsCertificates, io::tcp::TcpSettings};
use tokio::runtime::Handle;

/// What it takes to reach any server of the deployment.
pub struct Connector {
    /// The servers that the user named. The others are found by asking these.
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
