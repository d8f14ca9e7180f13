//! The data folder: its lock, and the files that Redis keeps there.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};

use super::torn_end::{self, End};
use crate::domain::findings::shell_path;

/// The Redis of a Curfew that was just killed needs a moment to flush its data and let go of the folder.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const LOG: &str = "redis.log";
const SNAPSHOT: &str = "dump.rdb";
/// Holds a base file, the files of the writes since, and a manifest that lists them.
const PARTS: &str = "appendonlydir";
const MANIFEST: &str = "appendonly.aof.manifest";
/// The form before Redis 7. If there is no manifest, Redis takes this file as its base, and it may be a snapshot.
const SINGLE_FILE: &str = "appendonly.aof";

pub struct DataFolder {
    path: PathBuf,
    /// Redis's output, and the lock on the folder. Redis shares the lock, so it lasts until both processes are gone.
    pub log: File,
}

/// The append-only files of the writes since the base, oldest first. Redis adds to the last.
pub fn write_files(data_dir: &Path) -> Vec<PathBuf> {
    let parts = data_dir.join(PARTS);
    let manifest = fs::read_to_string(parts.join(MANIFEST)).unwrap_or_default();
    // A line reads `file appendonly.aof.1.incr.aof seq 1 type i`.
    let lines = manifest.lines().filter(|line| line.contains(" type i"));
    lines.filter_map(|line| Some(parts.join(line.split(' ').nth(1)?))).collect()
}

impl DataFolder {
    pub async fn lock(path: &Path) -> Result<Self> {
        let folder = path.display();
        let open = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            File::options().create(true).append(true).open(path.join(LOG))
        };
        let log =
            open().with_context(|| format!("cannot use the data folder {folder}; choose another with --data-dir"))?;
        let started = Instant::now();
        loop {
            match log.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_WAIT => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                Err(TryLockError::WouldBlock) => {
                    bail!("another curfew is using {folder}; stop it, or pass another --data-dir")
                }
                Err(TryLockError::Error(error)) => return Err(error).with_context(|| format!("cannot lock {folder}")),
            }
        }
        log.set_len(0)?;
        Ok(Self { path: path.to_owned(), log })
    }

    /// What Redis has printed since the last call.
    pub fn take_output(&self) -> String {
        let output = fs::read(self.path.join(LOG)).unwrap_or_default();
        let _ = self.log.set_len(0);
        String::from_utf8_lossy(&output).trim().to_owned()
    }

    /// A Redis that dies while it compacts its files leaves the unfinished copy behind, and never removes it.
    pub fn remove_unfinished_rewrites(&self) {
        let files = fs::read_dir(&self.path).into_iter().flatten().flatten();
        for file in files.filter(|file| file.file_name().to_string_lossy().starts_with("temp-rewriteaof-")) {
            let _ = fs::remove_file(file.path());
        }
    }

    /// Cuts off what a power loss left half written. Redis would refuse an end of zeros, and would take a damaged
    /// length in the middle for a torn end and drop all that follows.
    pub fn mend_torn_end(&self) -> Result<()> {
        let Some(path) = write_files(&self.path).pop() else { return Ok(()) };
        let name = path.display();
        let file = File::options().read(true).write(true).open(&path).with_context(|| format!("cannot open {name}"))?;
        let length = file.metadata()?.len();
        match torn_end::inspect(&file).with_context(|| format!("cannot read {name}"))? {
            End::Whole => {}
            End::Torn(at) => {
                file.set_len(at).with_context(|| format!("cannot cut the torn end off {name}"))?;
                tracing::warn!(file = %name, bytes = length - at, "cut off a torn end, such as a power loss leaves");
            }
            End::Damaged(at) => bail!(
                "{name} is damaged at byte {at} of {length}, and more writes follow. Restore a backup or, to give up \
                 the writes from there on, keep a copy and run: truncate -s {at} {}",
                shell_path(&path)
            ),
        }
        Ok(())
    }

    /// Makes a `dump.rdb` the data of a folder that has none, and says whether it did. Left alone, a Redis with an
    /// append-only file ignores it.
    pub fn adopt_snapshot(&self) -> Result<bool> {
        let snapshot = self.path.join(SNAPSHOT);
        if !snapshot.exists() {
            return Ok(false);
        }
        let file = snapshot.display();
        if self.path.join(PARTS).join(MANIFEST).exists() || self.path.join(SINGLE_FILE).exists() {
            tracing::warn!(%file, "not loading it, because the folder already has data; only a new --data-dir loads it");
            return Ok(false);
        }
        tracing::info!(%file, "loading it");
        let copy = || {
            let mut copy = tempfile::NamedTempFile::new_in(&self.path)?;
            io::copy(&mut File::open(&snapshot)?, &mut copy)?;
            copy.as_file().sync_all()?;
            copy.persist(self.path.join(SINGLE_FILE)).map_err(io::Error::from)
        };
        copy().with_context(|| format!("cannot copy {file}"))?;
        Ok(true)
    }

    /// Leaves the folder new again, so that another snapshot can be tried.
    pub fn give_up_snapshot(&self) -> io::Result<()> {
        let removals = [fs::remove_file(self.path.join(SINGLE_FILE)), fs::remove_dir_all(self.path.join(PARTS))];
        removals
            .into_iter()
            .filter_map(Result::err)
            .find(|error| error.kind() != io::ErrorKind::NotFound)
            .map_or(Ok(()), Err)
    }
}
