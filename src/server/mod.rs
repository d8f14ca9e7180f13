//! Starts and stops a replica: one thread that accepts connections and does background work, and those that serve.

mod activity;
mod connection;
mod file_limits;
mod probe;
mod runtime;
mod serving;

use std::{
    net::SocketAddr,
    sync::{Arc, mpsc},
    thread::JoinHandle,
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime::Handle,
    sync::Notify,
};
use tokio_util::sync::CancellationToken;

pub use self::probe::check_health;
use self::{file_limits::FileLimits, runtime::spawn_runtime, serving::Serving};
use crate::{
    clock::Clock,
    config::{Config, Redis},
    domain::time::zone,
    redis::{
        connector::{Connector, Servers},
        discovery::Discovery,
        embedded::Embedded,
        topology::Topology,
    },
    store::{
        Shared, Store,
        clocks::{ClockWatch, TestCheck},
        entries::EntryPolicy,
        format::marker::FormatCheck,
    },
    telemetry::Metrics,
    workers,
};

/// After SIGTERM the port stays open this long, with `/readyz` failing, so that callers can move away.
const NOTICE: Duration = Duration::from_secs(1);
/// Leaves the embedded Redis time to stop within the 25 s that a whole shutdown may take.
const FINISH_WITHIN: Duration = Duration::from_secs(20);
const BACKLOG: u32 = 4096;

/// A running replica. Dropping it ends it at once, as a kill would.
pub struct Server {
    address: SocketAddr,
    stopping: CancellationToken,
    killed: CancellationToken,
    reload: Arc<Notify>,
    control: Option<JoinHandle<()>>,
}

impl Server {
    /// Returns once the replica is serving.
    pub fn start(config: Config, clock: Clock) -> Result<Self> {
        let (stopping, killed) = (CancellationToken::new(), CancellationToken::new());
        let (report, started) = mpsc::channel();
        let signals = (stopping.clone(), killed.clone());
        let reload = Arc::new(Notify::new());
        let asked = reload.clone();
        let control = spawn_runtime("curfew-control".into(), async move {
            match Replica::start(config, clock, &signals.0, asked).await {
                Ok((replica, address)) => {
                    let _ = report.send(Ok(address));
                    replica.run(signals.0, signals.1).await;
                }
                Err(error) => _ = report.send(Err(error)),
            }
        })?;
        let address = started.recv().context("the server's thread ended early")??;
        Ok(Self { address, stopping, killed, reload, control: Some(control) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Has the `--config` file read again now.
    pub fn reload(&self) {
        self.reload.notify_one();
    }

    /// Fails `/readyz`, ends long polls and streams, and finishes the requests under way.
    pub fn stop(mut self) {
        self.stopping.cancel();
        let _ = self.control.take().map(JoinHandle::join);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.killed.cancel();
        let _ = self.control.take().map(JoinHandle::join);
    }
}

struct Replica {
    listener: TcpListener,
    /// How many callers' connections may be open.
    room: Box<dyn Fn() -> usize + Send + Sync>,
    serving: Serving,
    embedded: Option<Embedded>,
}

impl Replica {
    async fn start(
        config: Config,
        clock: Clock,
        stopping: &CancellationToken,
        reload: Arc<Notify>,
    ) -> Result<(Self, SocketAddr)> {
        let Config { listen: address, threads, redis, pool_size, namespace, settings, reloader } = config;
        let room = FileLimits::claim(threads + 1, pool_size);
        let pool_size = room.pool_size;
        let listener = listen(address).with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!(timezone = %settings.zone.name(), tzdb = zone::database_version(), threads, "starting");
        let (embedded, servers) = match redis {
            Redis::External(servers) => (None, *servers),
            Redis::Embedded(settings) => {
                let embedded = Embedded::start(settings).await?;
                let servers = Servers::one(embedded.address());
                (Some(embedded), servers)
            }
        };
        let metrics = Arc::new(Metrics::default());
        // This thread has lanes too, after those of the serving threads.
        let topology = Topology::new(
            Connector { servers, pool_size, threads: threads + 1, background: Handle::current() },
            metrics.clone(),
        );
        let policy = EntryPolicy {
            default_rule: settings.default_rule,
            max_value_size: settings.max_value_size,
            local_cache_size: settings.local_cache_size,
        };
        let shared = Shared::new(topology, &namespace, policy, clock.for_replica(settings.test_clock), metrics);
        let store = Store::new(&shared, threads);
        if let Some(embedded) = &embedded {
            store.reports.watch_disk(embedded.disk());
        }
        let admission = (TestCheck(store.namespace.clone()), FormatCheck(store.namespace.keys.clone()));
        let discovery = Discovery { client: store.namespace.redis.clone(), admission };
        discovery.connect().await?;
        tokio::spawn(discovery.follow());
        ClockWatch::start(&store.namespace).await;
        workers::start(&store, &settings)?;
        tokio::spawn(reloader.follow(reload));
        let serving = Serving::start(threads, &shared, &settings, stopping)?;
        let address = listener.local_addr()?;
        let room = Box::new(room.connections(store.namespace.redis.topology.clone()));
        Ok((Self { listener, room, serving, embedded }, address))
    }

    async fn run(self, stopping: CancellationToken, killed: CancellationToken) {
        let Self { listener, room, serving, mut embedded } = self;
        let serve = async {
            let notice = async {
                stopping.cancelled().await;
                tokio::time::sleep(NOTICE).await;
            };
            serving.accept(listener, room, notice).await;
            let _ = tokio::time::timeout(FINISH_WITHIN, serving.finish()).await;
        };
        let supervise = async {
            match &mut embedded {
                Some(embedded) => embedded.supervise().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = serve => {}
            () = supervise => {}
            () = killed.cancelled() => {}
        }
        serving.end();
        if let Some(embedded) = embedded {
            embedded.stop().await;
        }
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
