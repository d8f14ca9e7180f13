//! A limit on the bytes that uploads and answers hold in memory at once.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::error::{Result, StoreError};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// Bodies up to this size are not counted: the limit on connections already bounds them.
pub const FREE_BYTES: usize = 16 * KIB;
pub const MEDIUM_BYTES: usize = MIB;
const MEDIUM_SHARE_KIB: usize = 64 * MIB / KIB;
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Large values have a share of their own, so that a crowd of them cannot keep out the rest.
pub struct Budget {
    medium: Arc<Semaphore>,
    large: Arc<Semaphore>,
    large_kib: usize,
}

#[derive(Debug, Default)]
pub struct Reservation(pub Option<OwnedSemaphorePermit>);

impl Budget {
    pub fn new(max_value_size: usize) -> Self {
        let large_kib = (160 * MIB).max(2 * max_value_size) / KIB;
        Self {
            medium: Arc::new(Semaphore::new(MEDIUM_SHARE_KIB)),
            large: Arc::new(Semaphore::new(large_kib)),
            large_kib,
        }
    }

    pub async fn reserve(&self, bytes: usize) -> Result<Reservation> {
        if bytes <= FREE_BYTES {
            return Ok(Reservation(None));
        }
        let (share, permits) = self.share(bytes);
        Ok(Reservation(Some(acquire(share, permits).await?)))
    }

    /// Extends the reservation of a body whose length is not known, and is at most `limit`.
    ///
    /// Bodies that each held a little and waited for a little more could fill a share and wait for each other. So small
    /// steps come only out of its first half. Past that, a body waits for all that it can ever need of this share; the
    /// second half has room for that, and such a body then finishes without asking it again.
    pub async fn grow(&self, reservation: &mut Reservation, bytes: usize, limit: usize) -> Result<()> {
        let (share, wanted) = self.share(bytes);
        let (size, most) =
            if bytes <= MEDIUM_BYTES { (MEDIUM_SHARE_KIB, limit.min(MEDIUM_BYTES)) } else { (self.large_kib, limit) };
        let held = reservation.0.as_mut().filter(|held| Arc::ptr_eq(held.semaphore(), share));
        let has = held.as_ref().map_or(0, |held| held.num_permits() as u32);
        if wanted <= has {
            return Ok(());
        }
        let in_first_half = share.available_permits() >= size / 2 + (wanted - has) as usize;
        let more = acquire(share, if in_first_half { wanted } else { self.share(most).1 } - has).await?;
        match held {
            Some(held) => held.merge(more),
            None => reservation.0 = Some(more),
        }
        Ok(())
    }

    /// `None` if the budget has no room just now.
    pub fn try_reserve(&self, bytes: usize) -> Option<Reservation> {
        let (share, permits) = self.share(bytes);
        share.clone().try_acquire_many_owned(permits).ok().map(|permit| Reservation(Some(permit)))
    }

    fn share(&self, bytes: usize) -> (&Arc<Semaphore>, u32) {
        (if bytes <= MEDIUM_BYTES { &self.medium } else { &self.large }, bytes.div_ceil(KIB).min(self.large_kib) as u32)
    }

    /// Counts an answer that cannot be refused, because it reports writes. If the budget is short, it takes what is
    /// left, which makes later requests wait.
    pub fn charge(&self, answer: Vec<u8>) -> Bytes {
        let (share, permits) = self.share(answer.len());
        Reservation(share.clone().try_acquire_many_owned(permits.min(share.available_permits() as u32)).ok())
            .attach(answer)
    }
}

async fn acquire(share: &Arc<Semaphore>, permits: u32) -> Result<OwnedSemaphorePermit> {
    match tokio::time::timeout(LONGEST_WAIT, share.clone().acquire_many_owned(permits)).await {
        Ok(Ok(permit)) => Ok(permit),
        _ => Err(StoreError::Unavailable("this replica has too many large values under way".into())),
    }
}

impl Reservation {
    /// The reservation ends when the last part of the bytes is dropped.
    pub fn attach(self, bytes: impl AsRef<[u8]> + Into<Bytes> + Send + 'static) -> Bytes {
        struct Charged<T> {
            bytes: T,
            _permit: OwnedSemaphorePermit,
        }

        impl<T: AsRef<[u8]>> AsRef<[u8]> for Charged<T> {
            fn as_ref(&self) -> &[u8] {
                self.bytes.as_ref()
            }
        }

        match self.0 {
            Some(_permit) => Bytes::from_owner(Charged { bytes, _permit }),
            None => bytes.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn bodies_that_together_outgrow_the_budget_do_not_wait_for_each_other() {
        let budget = Budget::new(10 * MIB);
        let upload = async |_| {
            let mut reservation = Reservation::default();
            for bytes in (15..=23).map(|power| 1 << power) {
                budget.grow(&mut reservation, bytes, 10 * MIB).await?;
                assert!(reservation.0.as_ref().is_some_and(|held| held.num_permits() * KIB >= bytes));
                tokio::task::yield_now().await;
            }
            Ok::<_, StoreError>(())
        };
        assert!(join_all((0..300).map(upload)).await.iter().all(|outcome| outcome.is_ok()));
    }
}
