//! Recently read entries, kept in this replica's memory for all its threads.
//!
//! A copy is *confirmed* whenever Redis answers with its header. A read with `max_age` trusts a recent confirmation, so
//! a write through this replica *voids* it: the copy is dropped, and checks that are under way confirm nothing.

use std::{
    hash::BuildHasher,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use foldhash::fast::RandomState;
use quick_cache::{
    OptionsBuilder, Weighter,
    sync::{Cache, DefaultLifecycle},
};

use super::snapshot::Snapshot;
use crate::domain::{Millis, name::Key};

/// Each shard has a lock and an equal share of the size, and takes no value that is larger than its share.
const SHARDS: usize = 4;
/// What a copy takes besides its key and its stored bytes: the snapshot, and its place in the cache.
const OVERHEAD_BYTES: usize = 320;
/// Keys share this many counts of writes. Sharing one only costs a confirmation now and then.
const WRITE_COUNTS: usize = 1024;

/// A key's hash. A write keeps it to void the key's copy by, since the key itself goes to Redis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyId(u64);

/// Taken before a check is sent, to tell afterwards whether a write may have overtaken it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    era: u64,
    writes: u64,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<KeyId, Arc<Snapshot>> for ByBytes {
    fn weight(&self, _: &KeyId, copy: &Arc<Snapshot>) -> u64 {
        (OVERHEAD_BYTES + copy.key.len() + copy.length()) as u64
    }
}

pub struct LocalCopies {
    cache: Cache<KeyId, Arc<Snapshot>, ByBytes, RandomState>,
    hasher: RandomState,
    /// Rises whenever every confirmation is voided.
    era: AtomicU64,
    writes: Box<[AtomicU64]>,
}

impl LocalCopies {
    pub fn new(size: u64) -> Self {
        let options = OptionsBuilder::new()
            .shards(SHARDS)
            .weight_capacity(size)
            .estimated_items_capacity(size as usize / (4 << 10))
            .build()
            .expect("the capacity is given");
        Self {
            cache: Cache::with_options(options, ByBytes, RandomState::default(), DefaultLifecycle::default()),
            hasher: RandomState::default(),
            era: AtomicU64::new(1),
            writes: (0..WRITE_COUNTS).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.cache.weight()
    }

    pub fn id(&self, key: &Key) -> KeyId {
        KeyId(self.hasher.hash_one(key))
    }

    /// A copy that may be out of date.
    pub(super) fn get(&self, id: KeyId, key: &Key) -> Option<Arc<Snapshot>> {
        self.cache.get(&id).filter(|copy| copy.key == *key)
    }

    /// A copy of a live entry that Redis confirmed less than `max_age` ago.
    pub(super) fn recent(&self, key: &Key, max_age: Millis, now: Millis) -> Option<Arc<Snapshot>> {
        let copy = self.get(self.id(key), key)?;
        // After the clock has been set back, the age is negative and says nothing.
        let is_recent = copy.age(now, self.era.load(SeqCst)).is_some_and(|age| (0..max_age).contains(&age));
        (is_recent && copy.header.fixed.is_live(now)).then_some(copy)
    }

    pub(super) fn keep(&self, id: KeyId, copy: &Arc<Snapshot>) {
        self.cache.insert(id, copy.clone());
    }

    pub(super) fn forget(&self, id: KeyId) {
        // Most writes find no copy, and this takes only a read lock.
        if self.cache.contains_key(&id) {
            self.cache.remove(&id);
        }
    }

    fn writes(&self, id: KeyId) -> &AtomicU64 {
        &self.writes[id.0 as usize % WRITE_COUNTS]
    }

    pub fn stamp(&self, id: KeyId) -> Stamp {
        Stamp { era: self.era.load(SeqCst), writes: self.writes(id).load(SeqCst) }
    }

    /// Call it after `keep`. A write that this does not notice then comes later, and so finds the copy and drops it.
    pub(super) fn confirm(&self, id: KeyId, copy: &Snapshot, sent_at: Millis, stamp: Stamp) {
        if self.stamp(id) == stamp {
            copy.confirm(sent_at, stamp.era);
        }
    }

    /// For when a write has ended, with any outcome, and before it is answered.
    pub fn void(&self, id: KeyId) {
        self.writes(id).fetch_add(1, SeqCst);
        self.forget(id);
    }

    /// Runs a change to many keys, then voids every confirmation, even if the change fails or is abandoned.
    pub async fn void_all_after<T>(&self, change: impl Future<Output = T>) -> T {
        let _void = scopeguard::guard((), |()| _ = self.era.fetch_add(1, SeqCst));
        change.await
    }
}
