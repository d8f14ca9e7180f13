//! The Redis deployment behind a test's service. Feature tests reach Redis only through this type.

use redis::FromRedisValue;

use super::RedisServer;

pub struct Backend {
    server: RedisServer,
}

impl Backend {
    /// Starts the deployment, giving `arguments` to every server that holds data.
    pub fn start(arguments: &[impl AsRef<str>]) -> Self {
        Self { server: RedisServer::start(arguments) }
    }

    /// The flags that point `curfew` at this deployment.
    pub fn flags(&self) -> Vec<String> {
        vec!["--redis-url".into(), self.server.url()]
    }

    pub fn primaries(&self) -> Vec<&RedisServer> {
        vec![&self.server]
    }

    /// Runs a command on the primary that holds its key: `command::<i64>(&["PTTL", key])`.
    #[track_caller]
    pub fn command<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.server.command(words)
    }

    /// Runs a command that names no key, such as `CONFIG SET` or `FLUSHALL`, on every primary.
    pub fn command_everywhere(&self, words: &[&str]) {
        for primary in self.primaries() {
            primary.command::<()>(words);
        }
    }

    /// The sorted names of all Redis keys that match a glob.
    pub fn keys(&self, pattern: &str) -> Vec<String> {
        let mut keys: Vec<String> =
            self.primaries().iter().flat_map(|primary| primary.command::<Vec<String>>(&["KEYS", pattern])).collect();
        keys.sort();
        keys
    }

    /// A numeric field of `INFO`, summed over the primaries.
    pub fn info_total(&self, field: &str) -> u64 {
        let primaries = self.primaries();
        primaries.iter().map(|one| one.info::<u64>(field)).sum()
    }

    /// Saves the data and ends every server.
    pub fn stop(&self) {
        self.server.stop();
    }

    /// Starts the stopped servers, with their data.
    pub fn start_again(&self) {
        self.server.start_again();
    }

    pub fn restart(&self) {
        self.stop();
        self.start_again();
    }

    /// Leaves connections open and silent until [`Self::thaw`].
    pub fn freeze(&self) {
        self.server.freeze();
    }

    pub fn thaw(&self) {
        self.server.thaw();
    }
}
