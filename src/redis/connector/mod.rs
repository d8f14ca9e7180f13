//! The settings that every connection to Redis shares.

pub mod dialer;
pub mod tls;

use redis::{ConnectionAddr, ConnectionInfo, RedisConnectionInfo};
use tokio::runtime::Handle;

use self::{dialer::Dialer, tls::Tls};

/// What it takes to reach any server of the deployment.
pub struct Connector {
    pub servers: Servers,
    pub pool_size: usize,
    pub threads: usize,
    /// Runs the lanes for large values.
    pub background: Handle,
}

/// Where the deployment is, and how to be let in.
pub struct Servers {
    /// The servers that the user named. The others are found by asking these.
    pub seeds: Vec<ConnectionInfo>,
    /// Set if the seeds are Sentinels.
    pub sentinels: Option<Sentinels>,
    /// Set if any seed is a `rediss://` URL.
    pub tls: Option<Tls>,
}

pub struct Sentinels {
    pub master: String,
    /// The Sentinels' own user and password, where they are not those in the URLs.
    pub login: Option<RedisConnectionInfo>,
}

impl Servers {
    pub fn one(server: ConnectionInfo) -> Self {
        Self { seeds: vec![server], sentinels: None, tls: None }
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

    pub(super) fn is_seed(&self, server: &ConnectionInfo) -> bool {
        self.seeds.iter().any(|seed| seed.addr() == server.addr())
    }

    pub(super) fn dialer(&self, server: &ConnectionInfo) -> Dialer {
        let is_seed = self.is_seed(server);
        // A managed Cluster announces its nodes by IP address, but gives them all the certificate of its one name.
        let first_host = host(self.seeds[0].addr()).filter(|_| !is_seed);
        let with = |login: RedisConnectionInfo| {
            let tls = match (&self.tls, server.addr()) {
                (Some(tls), ConnectionAddr::TcpTls { insecure, .. }) => Some(tls.connector(*insecure, first_host)),
                _ => None,
            };
            Dialer::new(server.clone().set_redis_settings(login), tls)
        };
        let in_url = server.redis_settings().clone();
        match self.sentinels.as_ref().filter(|_| is_seed) {
            None => with(in_url),
            Some(Sentinels { login: Some(login), .. }) => with(login.clone()),
            // The URL's password is the primary's, and its database too. Many Sentinels have no password.
            Some(_) => with(in_url.set_db(0)).or_if_denied(with(RedisConnectionInfo::default())),
        }
    }
}

pub(super) fn host(address: &ConnectionAddr) -> Option<&str> {
    match address {
        ConnectionAddr::Tcp(host, _) | ConnectionAddr::TcpTls { host, .. } => Some(host),
        _ => None,
    }
}
