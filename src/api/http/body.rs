//! Reads a request's body, within a limit of size and time and the replica's budget of memory.

use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use parking_lot::Mutex;

use crate::{
    api::schema::problem::{Code, Problem, Result},
    store::memory::{Budget, FREE_BYTES},
};

const STALL_TIMEOUT: Duration = Duration::from_secs(10);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);
const DISCARD_FOR: Duration = Duration::from_secs(5);

pub struct Upload {
    /// Never locked: the mutex only lets a handler hold a `&Call` while it waits.
    body: Mutex<Body>,
    /// The client sent `Expect: 100-continue`, so it sends no body until we first read.
    awaits_continue: bool,
}

impl Upload {
    pub fn new(body: Body, awaits_continue: bool) -> Self {
        Self { body: Mutex::new(body), awaits_continue }
    }

    pub async fn read(&mut self, limit: usize, budget: &Budget) -> Result<Bytes> {
        let declared =
            self.body.get_mut().size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared.is_some_and(|length| length > limit) {
            return Err(Problem::too_large("the body", limit));
        }
        let mut reserved = declared.unwrap_or(FREE_BYTES);
        let mut reservation = budget.reserve(reserved).await?;
        let mut bytes = Vec::new();
        let mut started = None;
        while let Some(chunk) = self.next_chunk().await? {
            if Some(chunk.len()) == declared {
                return Ok(reservation.attach(chunk));
            }
            let length = bytes.len() + chunk.len();
            if length > limit {
                return Err(Problem::too_large("the body", limit));
            } else if started.get_or_insert_with(Instant::now).elapsed() > UPLOAD_TIMEOUT {
                return Err(too_slow());
            } else if length > reserved {
                reserved = length.next_power_of_two().min(limit);
                budget.grow(&mut reservation, reserved, limit).await?;
            }
            if length > bytes.capacity() {
                bytes.reserve_exact(reserved - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(reservation.attach(bytes))
    }

    /// For a body of any size and duration. Only a pause is limited.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        self.awaits_continue = false;
        if self.body.get_mut().is_end_stream() {
            return Ok(None);
        }
        let frame = tokio::time::timeout(STALL_TIMEOUT, self.body.get_mut().frame()).await;
        if !matches!(frame, Ok(Some(Ok(_)))) {
            *self.body.get_mut() = Body::empty();
        }
        match frame.map_err(|_| too_slow())? {
            Some(Ok(frame)) => Ok(Some(frame.into_data().unwrap_or_default())),
            Some(Err(_)) => Err(Code::InvalidRequest.because("the body broke off; send it again")),
            None => Ok(None),
        }
    }
}

fn too_slow() -> Problem {
    Code::InvalidRequest.because("the body came too slowly; send it within 2 minutes, with no pause over 10 s")
}

/// Reads and discards an unread body. If the connection closed while the client was still sending, the client would
/// see a reset instead of the error response.
impl Drop for Upload {
    fn drop(&mut self) {
        if !self.body.get_mut().is_end_stream() && !self.awaits_continue {
            let mut body = std::mem::take(self.body.get_mut());
            let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
            tokio::spawn(async { tokio::time::timeout(DISCARD_FOR, discard).await });
        }
    }
}
