//! Sends a body that is made of many pieces, some shared with other callers, while holding little of it in memory.

use std::{convert::Infallible, sync::Arc};

use axum::body::Body;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::Semaphore;

use crate::store::memory::{FREE_BYTES, Reservation};

/// Copies small pieces together, to save system calls. A large piece is a write of its own, and stays shared.
pub fn writes(pieces: impl Iterator<Item = Bytes>) -> impl Stream<Item = Bytes> {
    let mut pieces = pieces.peekable();
    stream::iter(std::iter::from_fn(move || {
        let mut write = Vec::new();
        while let Some(piece) = pieces.next_if(|piece| write.len() + piece.len() <= FREE_BYTES) {
            write.extend_from_slice(&piece);
        }
        if write.is_empty() { pieces.next() } else { Some(write.into()) }
    }))
}

/// Asks for a write only when the one before has left. hyper would queue 400 KB for a client that has stopped reading.
pub fn one_at_a_time(writes: impl Stream<Item = Bytes> + Send + 'static) -> Body {
    let state = (Box::pin(writes), Arc::new(Semaphore::new(1)));
    Body::from_stream(stream::unfold(state, |(mut writes, turns)| async {
        let turn = turns.clone().acquire_owned().await.ok();
        let write = Reservation(turn).attach(writes.next().await?);
        Some((Ok::<_, Infallible>(write), (writes, turns)))
    }))
}
