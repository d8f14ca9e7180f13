//! A thread with an async runtime of its own.

use std::thread::JoinHandle;

use anyhow::{Context, Result};

/// For each runtime's large batches and name lookups. More would only compete with it for the CPUs.
const HELPER_THREADS: usize = 4;

/// Runs a future on a new thread with a runtime of its own.
pub fn spawn_runtime(name: String, work: impl Future<Output = ()> + Send + 'static) -> Result<JoinHandle<()>> {
    let thread = std::thread::Builder::new().name(name).spawn(move || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().max_blocking_threads(HELPER_THREADS).build().expect("the system has epoll");
        runtime.block_on(work);
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
    });
    thread.context("cannot start a thread")
}
