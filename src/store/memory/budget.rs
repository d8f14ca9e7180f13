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
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Large values have a share of their own, so that a crowd of them cannot keep out the rest.
pub struct Budget {
    medium: Arc<Semaphore>,
    large: Arc<Semaphore>,
    large_kib: usize,
}

#[derive(Debug, Default)]
pub struct Reservation(Option<OwnedSemaphorePermit>);

impl Budget {
    pub fn new(max_value_size: usize) -> Self {
        let large_kib = (160 * MIB).max(2 * max_value_size) / KIB;
        Self { medium: Arc::new(Semaphore::new(64 * MIB / KIB)), large: Arc::new(Semaphore::new(large_kib)), large_kib }
    }

    pub async fn reserve(&self, bytes: usize) -> Result<Reservation> {
        if bytes <= FREE_BYTES {
            return Ok(Reservation(None));
        }
        let (share, permits) = self.share(bytes);
        match tokio::time::timeout(LONGEST_WAIT, share.clone().acquire_many_owned(permits)).await {
            Ok(Ok(permit)) => Ok(Reservation(Some(permit))),
            _ => Err(StoreError::Unavailable("this replica has too many large values under way".into())),
        }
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

    /// Charges bytes that are already in memory, for as long as a slow reader keeps them there.
    pub async fn hold(&self, bytes: Vec<u8>) -> Result<Bytes> {
        Ok(self.reserve(bytes.len()).await?.attach(bytes))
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
