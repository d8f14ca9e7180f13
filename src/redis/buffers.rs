//! A limit on the bytes that this replica can have one Redis buffer at once.
//!
//! Redis counts replies that wait to be sent against its memory limit, and evicts entries to make room for them.
//! So each round is charged its worst case before it is sent, until its replies are in.

use tokio::sync::{Semaphore, SemaphorePermit};

/// Large values go their own way, with a budget of the same size, which makes 16 MiB.
const LIMIT_BYTES: usize = 8 << 20;

pub struct BufferBudget(Semaphore);

impl Default for BufferBudget {
    fn default() -> Self {
        Self(Semaphore::new(LIMIT_BYTES))
    }
}

impl BufferBudget {
    /// A round that is over the limit by itself waits until it is alone.
    pub async fn charge(&self, bytes: usize) -> SemaphorePermit<'_> {
        self.0.acquire_many(bytes.min(LIMIT_BYTES) as u32).await.expect("the semaphore is never closed")
    }
}
