//! The memory that one answer's values take: a limit for a batch, and a charge to the replica's budget.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::Mutex;

use super::budget::{Budget, FREE_BYTES, MEDIUM_BYTES, Reservation};
use crate::store::error::Result;

/// A batch holds each value, and then a copy of it in the answer.
const COPIES: usize = 2;

pub struct AnswerLimit {
    /// `None` for a single call, whose value carries a reservation of its own.
    size: Option<usize>,
    taken: AtomicUsize,
    /// The bytes reserved so far. Once the budget has refused, this keeps the refusal, so that later values fail at once.
    reserved: Mutex<Result<(usize, Vec<Reservation>)>>,
}

impl AnswerLimit {
    pub fn for_one_value() -> Self {
        Self { size: None, ..Self::for_batch(0) }
    }

    pub fn for_batch(size: usize) -> Self {
        Self { size: Some(size), taken: AtomicUsize::new(0), reserved: Mutex::new(Ok((FREE_BYTES, Vec::new()))) }
    }

    pub fn taken(&self) -> usize {
        self.taken.load(Relaxed)
    }

    pub fn left(&self) -> usize {
        self.size.map_or(usize::MAX, |size| size - self.taken())
    }

    /// False if the value does not fit.
    pub fn take(&self, bytes: usize) -> bool {
        let Some(size) = self.size else { return true };
        self.taken.try_update(Relaxed, Relaxed, |taken| Some(taken + bytes).filter(|&total| total <= size)).is_ok()
    }

    /// Charges all that the batch has taken to the budget, until it is dropped.
    pub async fn reserve(&self, budget: &Budget) -> Result<()> {
        let mut reserved = self.reserved.lock().await;
        let (total, reservations) = reserved.as_mut().map_err(|refusal| refusal.clone())?;
        let needed = COPIES * self.taken();
        if needed > *total {
            // Small batches double their reservation; large ones go on in the share for large values.
            let more = (needed - *total).max(if *total < MEDIUM_BYTES { 2 * *total } else { 2 * MEDIUM_BYTES });
            match budget.reserve(more).await {
                Ok(reservation) => {
                    reservations.push(reservation);
                    *total += more;
                }
                Err(refusal) => {
                    *reserved = Err(refusal.clone());
                    return Err(refusal);
                }
            }
        }
        Ok(())
    }
}
