//! What Redis held under a key at one moment: at least the header, and perhaps the whole entry.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicI64, AtomicU64, Ordering::SeqCst},
};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::{
    domain::{Millis, entry::Entry, name::Key},
    store::{
        error::{Result, StoreError},
        format::header::Header,
        memory::{Budget, FREE_BYTES, Reservation},
    },
};

pub struct Snapshot {
    pub key: Key,
    pub header: Header,
    /// The first bytes of the entry.
    stored: Bytes,
    /// When the last check that Redis answered with this header was sent.
    confirmed_at: AtomicI64,
    /// How many times all confirmations had been voided by then.
    confirmed_in: AtomicU64,
    loan: Mutex<Weak<Loan>>,
}

/// A value that answers are sending. However many they are, it is charged to the memory budget once, until the last
/// is done. Without that, slow readers could keep any number of copies in memory after the cache has dropped them.
struct Loan {
    stored: Bytes,
    _reservation: Reservation,
}

struct Borrowed(Arc<Loan>);

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        &self.0.stored
    }
}

impl Snapshot {
    /// `None` if there are no bytes, which is how Redis shows a missing key.
    pub(super) fn new(key: &Key, stored: Vec<u8>) -> Result<Option<Self>> {
        let Some(header) = Header::decode(&stored)? else { return Ok(None) };
        if stored.len() > header.length() + header.fixed.size {
            return Err(StoreError::damaged());
        }
        Ok(Some(Self::of(key, header, stored.into())))
    }

    fn of(key: &Key, header: Header, stored: Bytes) -> Self {
        Self {
            key: key.clone(),
            header,
            stored,
            confirmed_at: AtomicI64::new(Millis::MIN),
            confirmed_in: AtomicU64::new(0),
            loan: Mutex::default(),
        }
    }

    /// A snapshot that does not keep this one's body in memory.
    pub(super) fn without_body(&self) -> Self {
        Self::of(&self.key, self.header, Bytes::copy_from_slice(self.head()))
    }

    /// The stored header, as far as it was read.
    pub fn head(&self) -> &[u8] {
        &self.stored[..self.stored.len().min(self.header.length())]
    }

    /// The length of the whole entry, header and body.
    pub(super) fn length(&self) -> usize {
        self.header.length() + self.header.fixed.size
    }

    pub(super) fn is_whole(&self) -> bool {
        self.stored.len() == self.length()
    }

    pub(super) fn confirm(&self, sent_at: Millis, era: u64) {
        self.confirmed_at.store(sent_at, SeqCst);
        self.confirmed_in.store(era, SeqCst);
    }

    /// How long ago it was confirmed, unless that was in an earlier era.
    pub(super) fn age(&self, now: Millis, era: u64) -> Option<Millis> {
        (self.confirmed_in.load(SeqCst) == era).then(|| now.saturating_sub(self.confirmed_at.load(SeqCst)))
    }

    /// The entry, with an empty body.
    pub fn describe(&self) -> Result<Entry> {
        self.header.entry(self.stored.slice(..self.head().len()))
    }

    /// The entry with its body, not charged to the budget. For callers that charge it themselves.
    pub(super) fn entry(&self) -> Result<Entry> {
        self.header.entry(self.stored.clone())
    }

    /// The entry with its body, or `None` if the budget has no room for it just now.
    pub(super) fn try_lend(&self, budget: &Budget) -> Option<Result<Entry>> {
        self.lend(|| budget.try_reserve(self.length()))
    }

    pub(super) fn lend(&self, reserve: impl FnOnce() -> Option<Reservation>) -> Option<Result<Entry>> {
        if self.length() <= FREE_BYTES {
            return Some(self.entry());
        }
        let mut current = self.loan.lock();
        let loan = match current.upgrade() {
            Some(loan) => loan,
            None => Arc::new(Loan { stored: self.stored.clone(), _reservation: reserve()? }),
        };
        *current = Arc::downgrade(&loan);
        Some(self.header.entry(Bytes::from_owner(Borrowed(loan))))
    }
}
