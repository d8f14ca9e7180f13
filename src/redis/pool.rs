//! One thread's pool of connections to one server, and a round trip on one of them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use deadpool::{
    Runtime,
    managed::{self, PoolError},
};
use futures_util::FutureExt;
use parking_lot::Mutex;
use redis::{ErrorKind, Pipeline, RedisError, Value};
use tokio::sync::Semaphore;

use super::{buffers::BufferBudget, connector::dialer::Dialer, fault::Fault};

/// Callers get an answer within two seconds of an outage. This leaves half a second of that for everything else.
const TIMEOUT: Duration = Duration::from_millis(1500);
/// Large values get more time, at a rate that any network in front of Redis reaches.
const SLOWEST_BYTES_PER_MS: usize = 32 * 1024;
/// How long a connection may idle and still skip the health check. Redis's `timeout` closes none in under a second.
const TRUSTED_FOR: Duration = Duration::from_millis(800);

type Connection = managed::Object<Dialer>;

pub struct Pool {
    pool: managed::Pool<Dialer>,
    /// One permit for each connection that may be in a round trip.
    turns: Semaphore,
    buffers: Arc<BufferBudget>,
    /// Connections that have just worked. They skip the pool's health check, which would double the round trips.
    warm: Mutex<Vec<(Connection, Instant)>>,
    /// How often `close_all` has been called. A connection that was busy at the time is not used again.
    closings: AtomicUsize,
}

impl Pool {
    pub fn new(dialer: Dialer, size: usize, buffers: Arc<BufferBudget>) -> Self {
        let pool =
            managed::Pool::builder(dialer).max_size(size).runtime(Runtime::Tokio1).build().expect("a runtime is set");
        Self { pool, turns: Semaphore::new(size), buffers, warm: Mutex::default(), closings: AtomicUsize::new(0) }
    }

    /// Sends once and never again: after a fault, only the caller knows whether a repeat is harmless.
    /// An error reply is one of the values. `bytes` is the most that the commands and their replies can take.
    pub async fn round_trip(&self, pipeline: &Pipeline, bytes: usize) -> Result<Vec<Value>, Fault> {
        let mut held = None;
        let exchange = async {
            let _turn = self.turns.acquire().await;
            let _charge = self.buffers.charge(bytes).await;
            let closings = self.closings.load(Ordering::Relaxed);
            let replies = loop {
                if let Some(replies) = send_if_open(held.insert(self.check_out().await?), pipeline).await {
                    break replies?;
                }
                drop(held.take().map(Connection::take));
            };
            // A demoted primary passes the pool's health check; a new connection may reach its successor.
            if !replies.iter().any(|reply| matches!(reply, Value::ServerError(error) if error.code() == "READONLY"))
                && closings == self.closings.load(Ordering::Relaxed)
            {
                self.warm.lock().extend(held.take().map(|connection| (connection, Instant::now())));
            }
            Ok::<_, RedisError>(replies)
        };
        let limit = TIMEOUT + Duration::from_millis((bytes / SLOWEST_BYTES_PER_MS) as u64);
        let result = tokio::time::timeout(limit, exchange).await;
        let sent = held.map(Connection::take).is_some();
        if sent {
            // Whatever broke this connection has probably broken the others.
            self.close_idle(Duration::ZERO);
        }
        match result {
            Ok(Ok(replies)) => Ok(replies),
            Ok(Err(error)) => {
                let denied = error.kind() == ErrorKind::AuthenticationFailed;
                Err(Fault { why: format!("the connection to Redis failed: {error}"), sent, timed_out: false, denied })
            }
            Err(_) => {
                self.close_idle(Duration::ZERO);
                Err(Fault { why: "Redis did not answer in time".into(), sent, timed_out: true, denied: false })
            }
        }
    }

    async fn check_out(&self) -> Result<Connection, RedisError> {
        if let Some((connection, used)) = self.warm.lock().pop()
            && used.elapsed() < TRUSTED_FOR
        {
            return Ok(connection);
        }
        // Boxed, or every round trip would carry and copy the 7 KB that connecting needs.
        Box::pin(self.pool.get()).await.map_err(|error| match error {
            PoolError::Backend(error) => error,
            other => std::io::Error::other(other.to_string()).into(),
        })
    }

    pub fn close_all(&self) {
        self.closings.fetch_add(1, Ordering::Relaxed);
        self.close_idle(Duration::ZERO);
    }

    /// Closes connections unused for that long, and so frees their buffers.
    pub fn close_idle(&self, idle: Duration) {
        for (connection, _) in self.warm.lock().extract_if(.., |(_, used)| used.elapsed() >= idle) {
            drop(Connection::take(connection));
        }
        drop(self.pool.retain(|_, _| false));
    }

    /// How many connections are open, and how many of them are in a round trip.
    pub fn connections(&self) -> (usize, usize) {
        let pool = self.pool.status();
        (pool.size, pool.max_size - self.turns.available_permits())
    }
}

/// `None` if Redis had already closed the connection, so that nothing was sent.
async fn send_if_open(connection: &mut Connection, pipeline: &Pipeline) -> Option<Result<Vec<Value>, RedisError>> {
    let mut sending = std::pin::pin!(connection.send_packed_commands(pipeline, 0, pipeline.len()));
    // The task that writes to the socket runs on this thread, so it cannot have run during the first poll.
    match sending.as_mut().now_or_never() {
        Some(Err(error)) if error.is_connection_dropped() => None,
        Some(replies) => Some(replies),
        None => Some(sending.await),
    }
}
