//! Opens a pool's connections. It leaves all to deadpool-redis but the TLS handshake, for which redis-rs takes no
//! rules of ours about certificates.

use std::{
    io,
    ops::{Deref, DerefMut},
    time::Duration,
};

use deadpool::managed::{Manager, Metrics, RecycleResult};
use futures_util::future::select_ok;
use redis::{
    AsyncConnectionConfig, ConnectionAddr, ConnectionInfo, ErrorKind, RedisError, RedisResult,
    aio::MultiplexedConnection, io::tcp::TcpSettings,
};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};
use tokio_util::task::AbortOnDropHandle;

const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(30));

pub struct Dialer {
    server: ConnectionInfo,
    manager: deadpool_redis::Manager,
    tls: Option<TlsConnector>,
    if_denied: Option<Box<Dialer>>,
}

/// An open connection.
pub struct Link {
    connection: MultiplexedConnection,
    /// The task that owns a TLS socket. Left alone, it would wait for ever for the replies of a silent server.
    _driver: Option<AbortOnDropHandle<()>>,
}

/// The pool puts one limit on a whole round trip, connecting included.
fn no_timeouts() -> AsyncConnectionConfig {
    AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None)
}

impl Dialer {
    pub(super) fn new(server: ConnectionInfo, tls: Option<TlsConnector>) -> Self {
        let server = server.set_tcp_settings(TcpSettings::default().set_nodelay(true).set_keepalive(KEEPALIVE));
        let manager = deadpool_redis::Manager::new_with_config(server.clone(), no_timeouts());
        Self { server, manager: manager.expect("the address is already parsed"), tls, if_denied: None }
    }

    /// Tries `other` when the server turns down this one's password.
    pub(super) fn or_if_denied(self, other: Self) -> Self {
        Self { if_denied: Some(other.into()), ..self }
    }

    async fn dial(&self) -> RedisResult<Link> {
        let (Some(tls), ConnectionAddr::TcpTls { host, port, .. }) = (&self.tls, self.server.addr()) else {
            return Ok(Link { connection: self.manager.create().await?, _driver: None });
        };
        let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
        let stream = tls.connect(name, connect_tcp(host, *port).await?).await?;
        let (connection, driver) =
            MultiplexedConnection::new_with_config(self.server.redis_settings(), stream, no_timeouts()).await?;
        Ok(Link { connection, _driver: Some(AbortOnDropHandle::new(tokio::spawn(driver))) })
    }
}

/// Tries all of a name's addresses at once, so that one which is silent does not hide the others.
async fn connect_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let tries: Vec<_> = lookup_host((host, port)).await?.map(|address| Box::pin(TcpStream::connect(address))).collect();
    if tries.is_empty() {
        return Err(io::Error::other(format!("{host} has no address")));
    }
    let (stream, _) = select_ok(tries).await?;
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
    Ok(stream)
}

impl Manager for Dialer {
    type Type = Link;
    type Error = RedisError;

    async fn create(&self) -> RedisResult<Link> {
        match (self.dial().await, &self.if_denied) {
            (Err(error), Some(other)) if error.kind() == ErrorKind::AuthenticationFailed => other.dial().await,
            (outcome, _) => outcome,
        }
    }

    async fn recycle(&self, link: &mut Link, metrics: &Metrics) -> RecycleResult<RedisError> {
        self.manager.recycle(link, metrics).await
    }
}

impl Deref for Link {
    type Target = MultiplexedConnection;

    fn deref(&self) -> &MultiplexedConnection {
        &self.connection
    }
}

impl DerefMut for Link {
    fn deref_mut(&mut self) -> &mut MultiplexedConnection {
        &mut self.connection
    }
}
