//! A Redis server that also listens on a loopback TCP port, as replication, Sentinel and Cluster need.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Deref;

use socket2::{Domain, Socket, Type};

use super::RedisServer;
use crate::support::wait_until;

/// A port that no other test can be given, even while its server is stopped.
///
/// The socket is bound but never listens, so a server that sets `SO_REUSEADDR` may bind beside it.
pub struct Port(Socket);

impl Port {
    pub fn reserve() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.set_reuse_address(true).unwrap();
        let any_port = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
        socket.bind(&any_port.into()).unwrap();
        Self(socket)
    }

    pub fn number(&self) -> String {
        let address = self.0.local_addr().unwrap().as_socket().unwrap();
        address.port().to_string()
    }
}

/// It dereferences to the [`RedisServer`], whose Unix socket stays the tests' own way in.
pub struct Node {
    server: RedisServer,
    ports: Vec<Port>,
}

impl Node {
    pub fn start(arguments: &[&str]) -> Self {
        Self::with_ports(&["--port"], arguments)
    }

    /// Reserves a port for each of `port_flags`. Clients use the first.
    pub fn with_ports(port_flags: &[&str], arguments: &[&str]) -> Self {
        let ports: Vec<Port> = port_flags.iter().map(|_| Port::reserve()).collect();
        let numbers: Vec<String> = ports.iter().map(Port::number).collect();
        let mut words = vec!["--bind", "127.0.0.1", "--repl-diskless-sync-delay", "0"];
        for (flag, number) in port_flags.iter().zip(&numbers) {
            words.extend([*flag, number]);
        }
        words.extend(arguments);
        Self { server: RedisServer::start(&words), ports }
    }

    /// Starts a replica of this node and waits until it has caught up.
    pub fn start_replica(&self) -> Self {
        let replica = Self::start(&["--replicaof", "127.0.0.1", &self.port()]);
        replica.wait_for_replication();
        let listed = format!("port={},state=online", replica.port());
        wait_until("the primary counts the replica", || self.info_text().contains(&listed));
        replica
    }

    pub fn wait_for_replication(&self) {
        wait_until("the replica is in step", || {
            let info = self.try_command::<String>(&["INFO", "replication"]);
            info.is_ok_and(|info| info.contains("master_link_status:up"))
        });
    }

    /// Waits until the service has noticed the replica, and the replica has all that was written until then.
    pub fn wait_until_copied_by(&self, replica: &Self) {
        wait_until("the service waits for the replica", || self.calls("wait") > 0);
        let written: u64 = self.info("master_repl_offset");
        wait_until("the replica has the entries", || replica.info::<u64>("slave_repl_offset") >= written);
    }

    pub fn port(&self) -> String {
        self.ports[0].number()
    }

    pub fn ports(&self) -> Vec<String> {
        self.ports.iter().map(Port::number).collect()
    }

    pub fn tcp_url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    pub fn is_primary(&self) -> bool {
        self.info::<String>("role") == "master"
    }
}

impl Deref for Node {
    type Target = RedisServer;

    fn deref(&self) -> &RedisServer {
        &self.server
    }
}
