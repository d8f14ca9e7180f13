//! Shares the process's open files between callers' connections and those to Redis.

use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::redis::topology::Topology;

/// Past this, new connections wait in the listener's backlog.
const MAX_CONNECTIONS: usize = 20_000;
/// Room for fewer than this deserves a warning.
const FEW_CONNECTIONS: usize = 10_000;
/// For the log, the listener, the config file, name lookups, Sentinels and webhooks.
const OTHER_FILES: usize = 32;
/// A runtime's epoll, its copy, its waker and its copy of the signal pipe.
const FILES_PER_THREAD: usize = 4;
/// A primary's connections outside the threads' pools, as for large values and health checks.
const FILES_PER_PRIMARY: usize = 8;

pub struct FileLimits {
    files: usize,
    threads: usize,
    /// `--pool-size`, or less if full pools to one primary would take over a third of the files.
    pub pool_size: usize,
}

impl FileLimits {
    /// `threads` counts every thread that has pools.
    pub fn claim(threads: usize, wanted_pool_size: usize) -> Self {
        // The usual soft limit of 1,024 files is far below the limit on connections.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most.or(Some(1 << 16)), maximum: most });
        let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize);
        Self { files, threads, pool_size: wanted_pool_size.min(files / 3 / threads).max(1) }
    }

    /// Gives how many callers' connections may be open. That changes with the number of primaries.
    pub fn connections(self, topology: Arc<Topology>) -> impl Fn() -> usize {
        let Self { files, threads, pool_size } = self;
        let connections = move || {
            let primaries = topology.with_routes(|routes| routes.primaries.len()).unwrap_or(1);
            let kept = OTHER_FILES + threads * FILES_PER_THREAD + primaries * (threads * pool_size + FILES_PER_PRIMARY);
            // A large Cluster's pools are never all full at once, and must not leave callers nothing.
            files.saturating_sub(kept).max(files / 8).min(MAX_CONNECTIONS)
        };
        if connections() < FEW_CONNECTIONS {
            tracing::warn!(
                open_files = files,
                connections = connections(),
                pool_size,
                "the limit on open files is low, so callers past this many connections wait; raise `ulimit -n` to 65536"
            );
        }
        connections
    }
}
