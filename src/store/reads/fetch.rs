//! Fetches a value that a first look did not bring, once for all the readers that saw the same ETag.

use std::{
    ops::Range,
    sync::{Arc, Weak},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{
    copies::KeyId,
    heads::{get_range, into_bytes},
    snapshot::Snapshot,
};
use crate::{
    domain::{entry::Entry, name::Key},
    redis::{client::Lane, lane::KEY_WEIGHT},
    store::{
        error::{Result, StoreError},
        format::{header::Header, protocol::FIXED_BYTES},
        namespace::Namespace,
    },
};

/// Larger reads go over the connections that all threads share for them.
const LARGE_BYTES: usize = 256 << 10;
/// Redis serves nobody else while it copies a reply, which for 10 MiB takes some 8 ms.
pub const PIECE_BYTES: usize = 1 << 20;

/// A whole entry, and the same as a loan that is charged to the memory budget. `None` if the key is gone.
pub type Fetched = Result<Option<(Arc<Snapshot>, Entry)>>;

type FetchId = (KeyId, u64);

/// The fetches under way in this replica.
#[derive(Default)]
pub struct Fetches(Mutex<HashMap<FetchId, Weak<OnceCell<Fetched>>>>);

impl Fetches {
    /// The entry that `seen` is the header of or, if that has been replaced since, a later one.
    pub async fn whole(&self, namespace: &Namespace, seen: &Snapshot) -> Fetched {
        let id = (namespace.copies.id(&seen.key), seen.header.fixed.etag.0);
        // The last reader to leave removes the fetch, even if it was cancelled.
        let _leave = scopeguard::guard((), |()| {
            let mut fetches = self.0.lock();
            if fetches.get(&id).is_some_and(|fetch| fetch.strong_count() == 0) {
                fetches.remove(&id);
            }
        });
        let shared = {
            let mut fetches = self.0.lock();
            let place = fetches.entry(id).or_default();
            let shared = place.upgrade().unwrap_or_default();
            *place = Arc::downgrade(&shared);
            shared
        };
        shared.get_or_init(|| fetch(namespace, id.0, seen)).await.clone()
    }
}

async fn fetch(namespace: &Namespace, id: KeyId, seen: &Snapshot) -> Fetched {
    let copies = &namespace.copies;
    let mut length = seen.length();
    let mut piece = PIECE_BYTES;
    loop {
        let reservation = namespace.budget.reserve(length).await?;
        // Another fetch may have ended since this reader's look.
        let whole = match copies.get(id, &seen.key).filter(|copy| copy.head() == seen.head()) {
            Some(copy) => copy,
            None => {
                let sent_at = namespace.now();
                let stamp = copies.stamp(id);
                let Some(stored) = read_pieces(namespace, &seen.key, length, piece).await? else {
                    // Constant rewrites could spoil every try, but not a read in one piece.
                    piece = usize::MAX;
                    continue;
                };
                let Some(latest) = Snapshot::new(&seen.key, stored)?.map(Arc::new) else { return Ok(None) };
                if latest.length() > length {
                    length = latest.length();
                    continue;
                } else if !latest.is_whole() {
                    return Err(StoreError::damaged());
                }
                copies.keep(id, &latest);
                copies.confirm(id, &latest, sent_at, stamp);
                latest
            }
        };
        let entry = whole.lend(|| Some(reservation)).expect("a reservation is at hand")?;
        return Ok(Some((whole, entry)));
    }
}

/// At most the first `length` bytes of an entry. `None` if it changed between two pieces.
pub async fn read_pieces(namespace: &Namespace, key: &Key, length: usize, piece: usize) -> Result<Option<Vec<u8>>> {
    let names = namespace.keys.of(namespace.partition_of(key)?);
    let read = async |ranges: &[Range<usize>]| {
        let weight = KEY_WEIGHT + ranges[0].len();
        let lane = if length > LARGE_BYTES { Lane::Large(weight) } else { Lane::Values(weight) };
        let command = |bytes: &Range<usize>| get_range(&names.entry_prefix, key.as_bytes(), bytes.clone());
        let replies = namespace.redis.read(names.slot, lane, || ranges.iter().map(command).collect()).await;
        replies.map(|replies| replies.into_iter().map(into_bytes))
    };
    let mut end = length.min(piece);
    let mut stored = read(std::slice::from_ref(&(0..end))).await?.next().unwrap_or_default();
    let length = Header::decode(&stored)?.map_or(0, |header| length.min(header.length() + header.fixed.size));
    while stored.len() == end && end < length {
        end = length.min(end + piece);
        let mut replies = read(&[stored.len()..end, 0..FIXED_BYTES]).await?;
        let bytes = replies.next().unwrap_or_default();
        // Every write has a new ETag, so the same header after a piece proves that the piece belongs to it.
        if replies.next().as_deref() != Some(&stored[..FIXED_BYTES]) {
            return Ok(None);
        }
        stored.reserve_exact(length - stored.len());
        stored.extend_from_slice(&bytes);
    }
    Ok(Some(stored))
}
