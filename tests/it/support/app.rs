//! The service under test, run in this process on a clock that the test moves.

use std::ops::Deref;
use std::sync::Arc;

use curfew::{Clock, Config, Server};
use tempfile::NamedTempFile;

use super::{Backend, Client};

/// Where the clock stands unless a test says otherwise: a Sunday, 20:00 in Shanghai.
pub const NOON: &str = "2027-01-03T12:00:00Z";

const DEFAULT_FLAGS: [(&str, &str); 3] = [("--listen", "127.0.0.1:0"), ("--threads", "1"), ("--timezone", "UTC")];

/// One replica. It dereferences to a [`Client`], so `app.get(path).await` calls it.
pub struct TestApp {
    // Declared first so that it ends before its Redis does.
    server: Option<Server>,
    client: Client,
    settings: Builder,
    pub clock: Clock,
    /// The `--config` file, if the builder was given its text. The replica follows its changes.
    pub config_file: NamedTempFile,
    pub redis: Arc<Backend>,
}

#[derive(Clone, Default)]
pub struct Builder {
    instant: Option<String>,
    flags: Vec<String>,
    config: Option<String>,
    redis_arguments: Vec<String>,
    token: Option<String>,
}

impl Builder {
    pub fn at(mut self, instant: &str) -> Self {
        self.instant = Some(instant.into());
        self
    }

    /// Adds flags of `curfew`. A `--redis-url` among them replaces the backend's own flags.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.into()));
        self
    }

    /// The text of the `--config` file.
    pub fn config(mut self, toml: &str) -> Self {
        self.config = Some(toml.into());
        self
    }

    /// Adds arguments of `redis-server`, such as `["--maxmemory", "8mb"]`.
    pub fn redis_args(mut self, arguments: &[&str]) -> Self {
        self.redis_arguments.extend(arguments.iter().map(|&word| word.into()));
        self
    }

    /// Sets `--token`, and sends that token with the app's own requests.
    pub fn admin_token(mut self, token: &str) -> Self {
        self.token = Some(token.into());
        self.flags(&["--token", token])
    }

    /// Starts a Redis and the service, and waits until it is ready.
    pub async fn start(self) -> TestApp {
        let redis = Arc::new(Backend::start(&self.redis_arguments));
        self.start_on(redis).await
    }

    /// Starts the service on an existing Redis, with a clock of its own.
    pub async fn start_on(self, redis: Arc<Backend>) -> TestApp {
        let clock = Clock::manual(self.instant.as_deref().unwrap_or(NOON).parse().unwrap());
        let app = self.launch(redis, clock);
        app.ready().await;
        app
    }

    /// Starts the service without waiting for Redis, which may be down.
    pub fn launch(self, redis: Arc<Backend>, clock: Clock) -> TestApp {
        let mut flags = self.flags.clone();
        let given = |name: &str| self.flags.iter().any(|flag| flag == name);
        for (name, value) in DEFAULT_FLAGS {
            if !given(name) {
                flags.extend([name.into(), value.into()]);
            }
        }
        if !given("--redis-url") {
            flags.extend(redis.flags());
        }
        let file = NamedTempFile::new().unwrap();
        if let Some(toml) = &self.config {
            std::fs::write(&file, toml).unwrap();
            flags.extend(["--config".into(), file.path().display().to_string()]);
        }

        let config = Config::from_args(flags.iter().map(String::as_str)).unwrap();
        let server = Server::start(config, clock.clone()).unwrap();
        let mut client = Client::new(server.address());
        if let Some(token) = &self.token {
            client = client.with_token(token);
        }
        TestApp { server: Some(server), client, settings: self, clock, config_file: file, redis }
    }
}

impl TestApp {
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A service with default settings in UTC, its clock standing at [`NOON`].
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    pub async fn at(instant: &str) -> Self {
        Self::builder().at(instant).start().await
    }

    /// Another replica with the same settings, Redis and clock.
    pub async fn replica(&self) -> Self {
        let settings = self.settings.clone();
        let replica = settings.launch(self.redis.clone(), self.clock.clone());
        replica.ready().await;
        replica
    }

    /// A client that a spawned task can own. It keeps this address, which a restart changes.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    pub fn set_clock(&self, instant: &str) {
        self.clock.set(instant.parse().unwrap());
    }

    /// Ends the replica at once, as `kill -9` does. Redis and the clock stay.
    pub fn kill(&mut self) {
        self.server = None;
    }

    /// Ends the replica as SIGTERM does.
    pub async fn stop(&mut self) {
        let server = self.server.take().expect("the replica is not running");
        tokio::task::spawn_blocking(move || server.stop()).await.unwrap();
    }

    /// Kills the replica if it runs, and starts it again on a new port.
    pub async fn restart(&mut self) {
        self.kill();
        *self = self.replica().await;
    }
}

impl Deref for TestApp {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
