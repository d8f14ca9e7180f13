//! One real Redis or Valkey process, reached on a Unix socket in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use redis::{FromRedisValue, RedisResult};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::{PATIENCE, wait_until};

pub struct RedisServer {
    child: Mutex<Option<Child>>,
    arguments: Vec<String>,
    folder: TempDir,
}

impl RedisServer {
    /// `$TEST_REDIS_SERVER`, or else the first server on PATH.
    pub fn program() -> PathBuf {
        match std::env::var_os("TEST_REDIS_SERVER") {
            Some(program) => which::which(program),
            None => which::which("valkey-server").or_else(|_| which::which("redis-server")),
        }
        .expect("the tests need valkey-server or redis-server on PATH, or TEST_REDIS_SERVER")
    }

    /// A server with default settings.
    pub fn plain() -> Self {
        Self::start(&[""; 0])
    }

    /// Starts a server. `arguments` come last, so they override the defaults (`--port 0`, no saving).
    pub fn start(arguments: &[impl AsRef<str>]) -> Self {
        let server = Self {
            child: Mutex::new(None),
            arguments: arguments.iter().map(|word| word.as_ref().into()).collect(),
            folder: TempDir::new().unwrap(),
        };
        // A Sentinel refuses to start without a file that it can rewrite.
        std::fs::write(server.folder().join("redis.conf"), "").unwrap();
        server.start_again();
        server
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn socket(&self) -> PathBuf {
        self.folder().join("redis.sock")
    }

    pub fn url(&self) -> String {
        format!("unix://{}", self.socket().display())
    }

    /// Starts a stopped or killed server on the same socket, with whatever it saved.
    pub fn start_again(&self) {
        let log = self.folder().join("redis.log");
        let mut slot = self.child.lock();
        assert!(slot.is_none(), "Redis is already running");
        let child = slot.insert(
            Command::new(Self::program())
                .current_dir(self.folder())
                .arg("redis.conf")
                .args(["--port", "0", "--save", "", "--logfile", "redis.log"])
                .arg("--unixsocket")
                .arg(self.socket())
                .args(&self.arguments)
                .stdin(Stdio::null())
                .spawn()
                .unwrap(),
        );
        wait_until("Redis answers", || {
            if let Some(status) = child.try_wait().unwrap() {
                let log = std::fs::read_to_string(&log).unwrap_or_default();
                panic!("Redis ended with {status}:\n{log}");
            }
            match self.try_command::<()>(&["PING"]) {
                Ok(()) => true,
                Err(error) => error.code() == Some("NOAUTH"),
            }
        });
    }

    /// Saves the data and ends the server.
    pub fn stop(&self) {
        self.command::<()>(&["SAVE"]);
        self.kill();
    }

    /// Ends the server at once. What it had not saved is lost.
    pub fn kill(&self) {
        if let Some(mut child) = self.child.lock().take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// Leaves connections open and silent until [`Self::thaw`].
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        let pid = Pid::from_child(self.child.lock().as_ref().expect("Redis is not running"));
        kill_process(pid, signal).unwrap();
    }

    pub fn connection(&self) -> RedisResult<redis::Connection> {
        let connection = redis::Client::open(self.url())?.get_connection()?;
        connection.set_read_timeout(Some(PATIENCE))?;
        Ok(connection)
    }

    pub fn try_command<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        redis::cmd(words[0]).arg(&words[1..]).query(&mut self.connection()?)
    }

    /// Runs one command: `server.command::<i64>(&["PTTL", key])`.
    #[track_caller]
    pub fn command<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_command(words).unwrap()
    }

    pub fn info_text(&self) -> String {
        self.command(&["INFO", "everything"])
    }

    /// How often a command has run, in scripts too: `calls("cluster|slots")`.
    pub fn calls(&self, command: &str) -> u64 {
        let info = self.info_text();
        let rest = info.split_once(&format!("cmdstat_{command}:calls=")).map(|(_, rest)| rest);
        rest.map_or(0, |rest| rest.split(',').next().unwrap().parse().unwrap())
    }

    /// One field of `INFO`, such as `evicted_keys`.
    pub fn info<T: FromRedisValue>(&self, field: &str) -> T {
        self.command::<redis::InfoDict>(&["INFO", "everything"])
            .get(field)
            .unwrap_or_else(|| panic!("INFO has no {field}"))
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}
