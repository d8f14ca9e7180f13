//! The threads that serve HTTP. A connection stays on one thread, which costs less CPU than sharing work would.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::JoinHandle,
    time::Duration,
};

use anyhow::Result;
use tokio::{net::TcpListener, sync::mpsc};
use tokio_util::{
    sync::CancellationToken,
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

use super::{
    connection::{Notices, serve},
    runtime::spawn_runtime,
};
use crate::{
    api,
    config::Settings,
    store::{Shared, Store},
};

/// A connection accepted at the last moment gets this long to send its request.
const LAST_REQUESTS: Duration = Duration::from_millis(200);

struct Thread {
    arrivals: mpsc::UnboundedSender<(std::net::TcpStream, TaskTrackerToken)>,
    connections: TaskTracker,
    handle: JoinHandle<()>,
}

pub struct Serving {
    threads: Vec<Thread>,
    notices: Notices,
}

impl Serving {
    pub fn start(count: usize, shared: &Shared, settings: &Settings, stopping: &CancellationToken) -> Result<Self> {
        let notices = Notices::default();
        let usage = Arc::new(api::UsageByToken::default());
        let start = |index| {
            let store = Store::new(shared, index);
            let (settings, usage, stopping) = (settings.clone(), usage.clone(), stopping.child_token());
            let (arrivals, mut arrived) = mpsc::unbounded_channel();
            let notices = Notices { closing: notices.closing.child_token(), ..notices.clone() };
            let handle = spawn_runtime(format!("curfew-{index}"), async move {
                let router = Arc::new(api::router(store, settings, usage, stopping));
                while let Some((stream, counted)) = arrived.recv().await {
                    tokio::spawn(serve(stream, router.clone(), notices.clone(), counted));
                }
            })?;
            Ok(Thread { arrivals, connections: TaskTracker::new(), handle })
        };
        Ok(Self { threads: (0..count).map(start).collect::<Result<_>>()?, notices })
    }

    /// Hands each connection to the thread that has fewest, while there is `room`, and closes the port at `until`.
    pub async fn accept(&self, listener: TcpListener, room: impl Fn() -> usize, until: impl Future<Output = ()>) {
        let accept = async {
            loop {
                let open: usize = self.threads.iter().map(|thread| thread.connections.len()).sum();
                let full = open >= room();
                self.notices.full.store(full, Relaxed);
                let accepted = if full { None } else { listener.accept().await.ok() };
                let Some(Ok(stream)) = accepted.map(|(stream, _)| stream.into_std()) else {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                    continue;
                };
                let thread =
                    self.threads.iter().min_by_key(|thread| thread.connections.len()).expect("there is a thread");
                let _ = thread.arrivals.send((stream, thread.connections.token()));
            }
        };
        tokio::select! {
            () = accept => {}
            () = until => {}
        }
    }

    /// Closes each connection once its request under way is answered.
    pub async fn finish(&self) {
        tokio::time::sleep(LAST_REQUESTS).await;
        self.notices.closing.cancel();
        for thread in &self.threads {
            thread.connections.close();
            thread.connections.wait().await;
        }
    }

    pub fn end(self) {
        for Thread { arrivals, handle, .. } in self.threads {
            drop(arrivals);
            let _ = handle.join();
        }
    }
}
