//! A Redis of Curfew's own, run as a child on a private Unix socket.

mod disk;
mod folder;
mod launcher;
mod torn_end;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use redis::ConnectionInfo;

pub use self::{disk::Disk, launcher::EmbeddedSettings};
use self::{
    disk::Watchers,
    folder::DataFolder,
    launcher::{Launcher, Running},
};

const RESTART_PAUSE: Duration = Duration::from_millis(200);
const CHECK_SOCKET_EVERY: Duration = Duration::from_millis(500);

pub struct Embedded {
    launcher: Launcher,
    program: PathBuf,
    running: Option<Running>,
    watchers: Watchers,
}

impl Embedded {
    pub async fn start(settings: EmbeddedSettings) -> Result<Self> {
        let programs = launcher::installed_servers()?;
        let folder = DataFolder::lock(&settings.data_dir).await?;
        folder.mend_torn_end()?;
        let adopted = folder.adopt_snapshot()?;
        let launcher = Launcher::new(settings, folder)?;
        let mut failures = Vec::new();
        // Valkey cannot read what Redis 7.4 or later stored, nor Redis what Valkey 9 did. Each finds that out from the
        // first bytes and changes nothing, so the next server can try.
        for program in programs {
            match launcher.launch(&program).await {
                Ok(running) => {
                    let watchers = launcher.disk.watch(launcher.address())?;
                    return Ok(Self { launcher, program, running: Some(running), watchers });
                }
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        let failure = anyhow!(failures.join("\n"));
        if adopted {
            launcher.folder.give_up_snapshot().context("cannot remove the copy of dump.rdb")?;
            return Err(failure.context("dump.rdb was not loaded"));
        }
        Err(failure)
    }

    pub fn address(&self) -> ConnectionInfo {
        self.launcher.address()
    }

    pub fn disk(&self) -> Arc<Disk> {
        self.launcher.disk.clone()
    }

    /// Restarts Redis whenever it dies or loses its socket. Never returns.
    pub async fn supervise(&mut self) {
        loop {
            if let Some(running) = &mut self.running {
                Self::await_end(&self.launcher, running).await;
                self.running = None;
            }
            tokio::time::sleep(RESTART_PAUSE).await;
            match self.launcher.launch(&self.program).await {
                Ok(running) => self.running = Some(running),
                Err(error) => tracing::error!("{error:#}"),
            }
        }
    }

    async fn await_end(launcher: &Launcher, running: &mut Running) {
        let status = loop {
            match tokio::time::timeout(CHECK_SOCKET_EVERY, running.ended()).await {
                Ok(status) => break status,
                // Cleaners of temporary files remove it. Open connections still work, but no new one can be made.
                Err(_) if !launcher.socket().exists() => {
                    tracing::warn!("the embedded Redis's socket was removed; restarting it");
                    return running.stop().await;
                }
                Err(_) => {}
            }
        };
        if status.as_ref().is_ok_and(|status| status.code() == Some(1)) {
            launcher.disk.write_may_have_failed();
        }
        tracing::warn!(output = launcher.folder.take_output(), "the embedded Redis ended ({status:?}); restarting it");
    }

    /// Lets Redis flush its data, and waits for it within reason.
    pub async fn stop(self) {
        drop(self.watchers);
        if let Some(mut running) = self.running
            && tokio::time::timeout(Duration::from_secs(3), running.stop()).await.is_ok()
        {
            self.launcher.disk.release_reserve();
        }
    }
}
