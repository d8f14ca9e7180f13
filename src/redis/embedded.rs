//! A Redis of Curfew's own, run as a child on a private Unix socket.

use std::{
    fs::{
        File, TryLockError, {self},
    },
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use redis::{Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo};
use tokio::process::{Child, ChildStdin, Command};

/// The shell becomes Redis, and leaves behind a reader of a pipe that only Curfew holds. However Curfew ends, even by
/// `kill -9`, the pipe closes and the reader stops Redis, thawing it if need be.
const LIFELINE: &str =
    r#"exec 3<&0 </dev/null; (read -r _ <&3; kill $$; kill -CONT $$) >/dev/null 2>&1 & exec "$@" 3<&-"#;
/// The Redis of a Curfew that was just killed needs a moment to flush its data and let go of the folder.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const RESTART_PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub struct EmbeddedSettings {
    pub data_dir: PathBuf,
    pub max_memory: u64,
    pub eviction_policy: String,
}

pub struct Embedded {
    launcher: Launcher,
    child: Child,
    lifeline: Option<ChildStdin>,
}

struct Launcher {
    program: PathBuf,
    settings: EmbeddedSettings,
    /// Not in the data folder, whose path may be too long for a socket.
    socket_dir: tempfile::TempDir,
    /// Redis's output, and the lock on the folder. Redis shares the lock, so it lasts until both processes are gone.
    log: File,
}

impl Embedded {
    pub async fn start(settings: EmbeddedSettings) -> Result<Self> {
        let program = which::which("valkey-server").or_else(|_| which::which("redis-server")).ok().context(
            "neither valkey-server nor redis-server is on PATH; install one (`sudo apt-get install redis-server`, \
             `sudo dnf install valkey` or `brew install valkey`), or pass --redis-url",
        )?;
        let log = lock_folder(&settings).await?;
        let socket_dir = tempfile::Builder::new().prefix("curfew-").permissions(private()).tempdir();
        let launcher = Launcher {
            program,
            settings,
            socket_dir: socket_dir.context("cannot make a folder for Redis's socket")?,
            log,
        };
        let (child, lifeline) = launcher.spawn()?;
        let mut embedded = Self { launcher, child, lifeline };
        embedded.await_loaded().await?;
        Ok(embedded)
    }

    pub fn address(&self) -> ConnectionInfo {
        ConnectionAddr::Unix(self.launcher.socket()).into_connection_info().expect("a path is always an address")
    }

    async fn await_loaded(&mut self) -> Result<()> {
        let client = Client::open(self.address())?;
        let ping = async || redis::cmd("PING").exec_async(&mut client.get_multiplexed_async_connection().await?).await;
        while ping().await.is_err() {
            if let Some(status) = self.child.try_wait()? {
                let output = fs::read_to_string(log_path(&self.launcher.settings)).unwrap_or_default();
                bail!("{} ended at once ({status}):\n{}", self.launcher.program.display(), output.trim());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    /// Restarts Redis whenever it dies. Never returns.
    pub async fn supervise(&mut self) {
        loop {
            let status = self.child.wait().await;
            self.lifeline = None;
            tracing::warn!(log = %log_path(&self.launcher.settings).display(), "the embedded Redis ended ({status:?}); restarting it");
            tokio::time::sleep(RESTART_PAUSE).await;
            match self.launcher.spawn() {
                Ok(started) => (self.child, self.lifeline) = started,
                Err(error) => tracing::error!("{error:#}"),
            }
        }
    }

    /// Lets Redis flush its data, and waits for it within reason.
    pub async fn stop(mut self) {
        self.lifeline = None;
        let _ = tokio::time::timeout(Duration::from_secs(3), self.child.wait()).await;
    }
}

impl Launcher {
    fn socket(&self) -> PathBuf {
        self.socket_dir.path().join("redis.sock")
    }

    fn spawn(&self) -> Result<(Child, Option<ChildStdin>)> {
        let mut child = Command::new("/bin/sh")
            .args(["-c", LIFELINE, "sh"])
            .arg(&self.program)
            .args(["--port", "0", "--unixsocketperm", "700", "--unixsocket"])
            .arg(self.socket())
            .args(["--appendonly", "yes", "--save", "", "--shutdown-on-sigterm", "force", "--loglevel", "warning"])
            // With `everysec`, Redis acknowledges writes that it holds back during an fsync, and a crash loses them.
            .args(["--appendfsync", "no"])
            .args(["--maxmemory", &self.settings.max_memory.to_string()])
            .args(["--maxmemory-policy", &self.settings.eviction_policy])
            .current_dir(&self.settings.data_dir)
            // Ctrl-C must reach Curfew alone, which still needs Redis to finish its requests.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(self.log.try_clone()?)
            .stderr(self.log.try_clone()?)
            .spawn()
            .with_context(|| format!("cannot run {}", self.program.display()))?;
        let lifeline = child.stdin.take();
        Ok((child, lifeline))
    }
}

fn private() -> fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}

fn log_path(settings: &EmbeddedSettings) -> PathBuf {
    settings.data_dir.join("redis.log")
}

async fn lock_folder(settings: &EmbeddedSettings) -> Result<File> {
    let folder = settings.data_dir.display();
    let open = || {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&settings.data_dir)?;
        File::options().create(true).append(true).open(log_path(settings))
    };
    let log = open().with_context(|| format!("cannot use the data folder {folder}; choose another with --data-dir"))?;
    let started = Instant::now();
    loop {
        match log.try_lock() {
            Ok(()) => return log.set_len(0).map(|()| log).map_err(Into::into),
            Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_WAIT => {
                tokio::time::sleep(Duration::from_millis(20)).await
            }
            Err(TryLockError::WouldBlock) => {
                bail!("another curfew is using {folder}; stop it, or pass another --data-dir")
            }
            Err(TryLockError::Error(error)) => return Err(error).with_context(|| format!("cannot lock {folder}")),
        }
    }
}
