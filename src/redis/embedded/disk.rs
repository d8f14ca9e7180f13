//! Keeps acknowledged writes safe from a power loss and from a full disk.
//!
//! None of Redis's own `appendfsync` settings will do. With `everysec` it acknowledges writes that it holds back during
//! an fsync, and a crash loses them. `always` makes every write wait for the disk. `no` hands each write to the system
//! first, but leaves syncing to the system, and still acknowledges the round that a full disk refuses. So Curfew uses
//! `no` and syncs the file itself, and changes to `always` before the disk can fill.

use std::{
    fs::File,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use redis::{Client, ConnectionInfo, RedisResult};
use rustix::process::{Resource, getrlimit};

use super::folder::write_files;
use crate::domain::findings::{DiskReport, DiskRoom};

const SYNC_EVERY: Duration = Duration::from_secs(1);
const MEASURE_EVERY: Duration = Duration::from_millis(100);
/// Far more than Redis can write between two measurements.
const AMPLE_BYTES: u64 = 512 << 20;
/// Allocated past the file's end, so that Redis can go on until the next measurement if another program fills the disk.
const RESERVE_BYTES: u64 = 64 << 20;
/// Writes stop with this much left, or a sixteenth of a small disk, so that Redis can still record expiries.
const LAST_BYTES: u64 = 32 << 20;

pub struct Disk {
    folder: PathBuf,
    /// What Redis has been set for.
    room: Mutex<DiskRoom>,
    /// The free bytes when a write last did not fit.
    too_few: Mutex<u64>,
}

/// The threads that look after the disk. They end when this is dropped.
pub struct Watchers {
    _stops: [mpsc::Sender<()>; 2],
}

impl Disk {
    pub(super) fn new(folder: &Path) -> Self {
        let disk = Self { folder: folder.to_owned(), room: Mutex::new(DiskRoom::Ample), too_few: Mutex::new(0) };
        disk.enter(disk.measure());
        disk
    }

    pub fn report(&self) -> DiskReport {
        DiskReport { folder: self.folder.clone(), room: *self.room.lock() }
    }

    /// What a Redis that starts now must be set to.
    pub(super) fn settings(&self) -> [(&'static str, &'static str); 2] {
        settings_for(*self.room.lock())
    }

    /// They are threads of their own, so that neither a slow sync nor busy background work delays a measurement.
    pub(super) fn watch(self: &Arc<Self>, redis: ConnectionInfo) -> anyhow::Result<Watchers> {
        let (client, disk, folder) = (Client::open(redis)?, self.clone(), self.folder.clone());
        // A Redis that is restarting cannot be told, and the next measurement tries again.
        let guard = move || _ = disk.guard(&client);
        guard();
        let mut synced = Vec::new();
        let sync = move || sync_if_grown(&folder, &mut synced);
        Ok(Watchers {
            _stops: [repeat("curfew-room", MEASURE_EVERY, guard)?, repeat("curfew-sync", SYNC_EVERY, sync)?],
        })
    }

    fn guard(&self, client: &Client) -> RedisResult<()> {
        let room = self.measure();
        if room != *self.room.lock() {
            let mut connection = client.get_connection()?;
            for setting in settings_for(room) {
                redis::cmd("CONFIG").arg("SET").arg(setting).exec(&mut connection)?;
            }
            self.enter(room);
        }
        Ok(())
    }

    fn enter(&self, room: DiskRoom) {
        if std::mem::replace(&mut *self.room.lock(), room) == room {
            return;
        }
        let folder = self.folder.display();
        match room {
            DiskRoom::Ample => tracing::info!(%folder, "the disk has room again"),
            DiskRoom::Tight => tracing::warn!(%folder, "the disk has little room, so each write waits for it"),
            DiskRoom::None => tracing::error!(%folder, "the disk is full, so writes are refused until there is room"),
        }
    }

    /// Under `always`, Redis exits when a write does not fit. Trying again with no more room would only repeat that,
    /// so the next Redis starts with writes refused.
    pub(super) fn write_may_have_failed(&self) {
        if let Ok((free, _)) = self.free_and_capacity(self.open_last().as_ref()) {
            *self.too_few.lock() = free.min(LAST_BYTES);
        }
        self.enter(self.measure());
    }

    fn measure(&self) -> DiskRoom {
        // Locked first, so that free bytes from before a failed write cannot pass for new room.
        let mut too_few = self.too_few.lock();
        let file = self.open_last();
        let Ok((free, capacity)) = self.free_and_capacity(file.as_ref()) else { return DiskRoom::Tight };
        if free <= (capacity / 16).clamp(*too_few, LAST_BYTES) {
            return DiskRoom::None;
        }
        *too_few = 0;
        // A quota does not show in the free bytes, but it refuses the reserve.
        if free >= AMPLE_BYTES && file.as_ref().is_none_or(reserve) { DiskRoom::Ample } else { DiskRoom::Tight }
    }

    /// By how much the file can grow, and how much the disk holds. A limit on the size of files counts as a disk.
    fn free_and_capacity(&self, file: Option<&File>) -> io::Result<(u64, u64)> {
        let (length, reserved) = file.map(length_and_reserve).transpose()?.unwrap_or_default();
        let system = rustix::fs::statvfs(&self.folder)?;
        // A file system with no limit gives a size of 0.
        let bytes = |blocks: u64| if system.f_blocks == 0 { u64::MAX } else { blocks.saturating_mul(system.f_frsize) };
        let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        let free = bytes(system.f_bavail).saturating_add(reserved).min(limit.saturating_sub(length));
        Ok((free, bytes(system.f_blocks).min(limit)))
    }

    /// Call this only once Redis has ended, since it would cut off a write under way.
    pub(super) fn release_reserve(&self) {
        let _ = self.open_last().map(|file| file.set_len(file.metadata()?.len()));
    }

    fn open_last(&self) -> Option<File> {
        File::options().write(true).open(write_files(&self.folder).pop()?).ok()
    }
}

/// In the order in which to set them, so that at no moment does Redis accept writes under `no` with little room.
fn settings_for(room: DiskRoom) -> [(&'static str, &'static str); 2] {
    match room {
        DiskRoom::Ample => [("appendfsync", "no"), ("min-replicas-to-write", "0")],
        DiskRoom::Tight => [("appendfsync", "always"), ("min-replicas-to-write", "0")],
        // It has no replica, so this refuses every write. Under `always`, an expiry that did not fit would end Redis.
        DiskRoom::None => [("min-replicas-to-write", "1"), ("appendfsync", "no")],
    }
}

/// The file's length, and the whole blocks allocated past it.
fn length_and_reserve(file: &File) -> io::Result<(u64, u64)> {
    let about = file.metadata()?;
    Ok((about.len(), (about.blocks() * 512).saturating_sub(about.len().next_multiple_of(about.blksize().max(1)))))
}

/// False if there is no room for the reserve. A file system that cannot keep one goes without.
#[cfg(target_os = "linux")]
fn reserve(file: &File) -> bool {
    use rustix::{fs::FallocateFlags, io::Errno};
    let Ok((length, reserved)) = length_and_reserve(file) else { return false };
    let allocate = || rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, length, RESERVE_BYTES);
    reserved > RESERVE_BYTES / 8 * 7 || !matches!(allocate(), Err(Errno::NOSPC | Errno::DQUOT))
}

#[cfg(not(target_os = "linux"))]
fn reserve(_: &File) -> bool {
    true
}

/// `synced` holds each file's length at its last sync, so that an idle service lets the disk rest.
fn sync_if_grown(folder: &Path, synced: &mut Vec<(PathBuf, u64)>) {
    let with_length = |path: PathBuf| path.metadata().ok().map(|about| (path, about.len()));
    let files: Vec<_> = write_files(folder).into_iter().filter_map(with_length).collect();
    for (path, _) in files.iter().filter(|file| !synced.contains(file)) {
        match File::open(path).and_then(|file| file.sync_data()) {
            // Redis removes a file once a new base holds its writes.
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return tracing::error!(file = %path.display(), "cannot put the writes on disk: {error}");
            }
            _ => {}
        }
    }
    *synced = files;
}

/// Does `work` on a new thread until the sender is dropped.
fn repeat(name: &str, pause: Duration, mut work: impl FnMut() + Send + 'static) -> io::Result<mpsc::Sender<()>> {
    let (stop, stopped) = mpsc::channel();
    std::thread::Builder::new().name(name.into()).spawn(move || {
        while stopped.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
            work();
        }
    })?;
    Ok(stop)
}
