//! Runs the server's process, on a socket that only this user can reach.

use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use redis::{Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo};
use tokio::process::{Child, ChildStdin, Command};

use super::{disk::Disk, folder::DataFolder};
use crate::redis::info::Info;

/// The shell becomes Redis, and leaves behind a reader of a pipe that only Curfew holds. However Curfew ends, even by
/// `kill -9`, the pipe closes and the reader stops Redis, thawing it if need be. With SIGXFSZ ignored, a write past a
/// limit on the size of files fails as one on a full disk does.
const LIFELINE: &str =
    r#"trap '' XFSZ; exec 3<&0 </dev/null; (read -r _ <&3; kill $$; kill -CONT $$) >/dev/null 2>&1 & exec "$@" 3<&-"#;

#[derive(Clone, Debug)]
pub struct EmbeddedSettings {
    pub data_dir: PathBuf,
    pub max_memory: u64,
    pub eviction_policy: String,
}

/// Every server on PATH, Valkey first.
pub fn installed_servers() -> Result<Vec<PathBuf>> {
    let mut seen = std::collections::HashSet::new();
    let found = ["valkey-server", "redis-server"].into_iter().flat_map(which::which_all).flatten();
    let programs: Vec<_> = found.filter(|program| seen.insert(program.canonicalize().ok())).collect();
    ensure!(
        !programs.is_empty(),
        "neither valkey-server nor redis-server is on PATH; install one (`sudo apt-get install redis-server`, \
         `sudo dnf install valkey` or `brew install valkey`), or pass --redis-url"
    );
    Ok(programs)
}

pub struct Running {
    child: Child,
    lifeline: Option<ChildStdin>,
}

impl Running {
    pub async fn ended(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    pub async fn stop(&mut self) {
        self.lifeline = None;
        let _ = self.ended().await;
    }
}

pub struct Launcher {
    settings: EmbeddedSettings,
    /// Not in the data folder, whose path may be too long for a socket.
    socket_dir: tempfile::TempDir,
    pub folder: DataFolder,
    pub disk: Arc<Disk>,
}

impl Launcher {
    pub fn new(settings: EmbeddedSettings, folder: DataFolder) -> Result<Self> {
        let socket_dir =
            tempfile::Builder::new().prefix("curfew-").permissions(PermissionsExt::from_mode(0o700)).tempdir();
        let socket_dir = socket_dir.context("cannot make a folder for Redis's socket")?;
        Ok(Self { disk: Arc::new(Disk::new(&settings.data_dir)), settings, socket_dir, folder })
    }

    pub fn socket(&self) -> PathBuf {
        self.socket_dir.path().join("redis.sock")
    }

    pub fn address(&self) -> ConnectionInfo {
        ConnectionAddr::Unix(self.socket()).into_connection_info().expect("a path is always an address")
    }

    /// Returns once the server has loaded its data.
    pub async fn launch(&self, program: &Path) -> Result<Running> {
        self.restore_socket_dir().with_context(|| format!("cannot use {}", self.socket_dir.path().display()))?;
        self.folder.remove_unfinished_rewrites();
        let mut running = self.spawn(program).with_context(|| format!("cannot run {}", program.display()))?;
        let client = Client::open(self.address())?;
        let info = async || redis::cmd("INFO").query_async(&mut client.get_multiplexed_async_connection().await?).await;
        while !info().await.is_ok_and(|info| Info(info).text("loading") == Some("0")) {
            if let Some(status) = running.child.try_wait()? {
                bail!("{} ended at once ({status}):\n{}", program.display(), self.folder.take_output());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(running)
    }

    /// The pools know the socket by its path, so a folder that was removed comes back under the same name.
    fn restore_socket_dir(&self) -> Result<()> {
        let path = self.socket_dir.path();
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let found = fs::symlink_metadata(path)?;
        let private = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o077 == 0;
        ensure!(private, "it is no longer this user's private folder");
        Ok(())
    }

    fn spawn(&self, program: &Path) -> io::Result<Running> {
        let mut child = Command::new("/bin/sh")
            .args(["-c", LIFELINE, "sh"])
            .arg(program)
            .args(["--port", "0", "--unixsocketperm", "700", "--unixsocket"])
            .arg(self.socket())
            .args(["--appendonly", "yes", "--save", "", "--shutdown-on-sigterm", "force", "--loglevel", "warning"])
            .args(self.disk.settings().into_iter().flat_map(|(name, value)| [format!("--{name}"), value.into()]))
            .args(["--maxmemory", &self.settings.max_memory.to_string()])
            .args(["--maxmemory-policy", &self.settings.eviction_policy])
            .current_dir(&self.settings.data_dir)
            // Ctrl-C must reach Curfew alone, which still needs Redis to finish its requests.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(self.folder.log.try_clone()?)
            .stderr(self.folder.log.try_clone()?)
            .spawn()?;
        Ok(Running { lifeline: child.stdin.take(), child })
    }
}
