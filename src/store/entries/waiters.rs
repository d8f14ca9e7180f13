//! Wakes the callers that wait for another's refill of a key.
//!
//! A write through this replica wakes them at once. To notice another replica's, one task for each key polls Redis.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    domain::name::Key,
    store::{
        namespace::Namespace,
        reads::{Reader, Want, copies::KeyId},
    },
};

const FIRST_POLL: Duration = Duration::from_millis(2);
const SLOWEST_POLL: Duration = Duration::from_millis(25);
/// With many keys each is polled less often, so that all of them together cost Redis 4,000 commands a second.
const POLL_SPACING: Duration = Duration::from_micros(250);

#[derive(Default)]
pub struct Waiters {
    /// Dropping a sender wakes all who wait on its key.
    by_key: Mutex<HashMap<KeyId, watch::Sender<()>>>,
    /// The size of that map, so that a write takes no lock while nobody waits.
    keys: AtomicUsize,
}

impl Waiters {
    /// The receiver's `changed` returns once the key may no longer be held.
    pub fn join(self: &Arc<Self>, namespace: &Arc<Namespace>, reader: &Arc<Reader>, key: &Key) -> watch::Receiver<()> {
        let mut by_key = self.by_key.lock();
        let sender = by_key.entry(namespace.copies.id(key)).or_insert_with(|| {
            let (sender, receiver) = watch::channel(());
            self.keys.fetch_add(1, SeqCst);
            tokio::spawn(self.clone().poll(namespace.clone(), reader.clone(), key.clone(), receiver));
            sender
        });
        sender.subscribe()
    }

    pub fn wake(&self, id: KeyId) {
        if self.keys.load(SeqCst) > 0 && self.by_key.lock().remove(&id).is_some() {
            self.keys.fetch_sub(1, SeqCst);
        }
    }

    async fn poll(
        self: Arc<Self>,
        namespace: Arc<Namespace>,
        reader: Arc<Reader>,
        key: Key,
        mut woken: watch::Receiver<()>,
    ) {
        let id = namespace.copies.id(&key);
        let mut pause = FIRST_POLL;
        while tokio::time::timeout(pause.max(POLL_SPACING * self.keys.load(SeqCst) as u32), woken.changed())
            .await
            .is_err()
        {
            pause = (pause * 2).min(SLOWEST_POLL);
            // After an error the waiters try for themselves, and so learn of the outage.
            let seen = reader.look(&key, Want::Header).await.ok().flatten();
            let held = seen.is_some_and(|seen| seen.header.is_held(seen.head(), namespace.now()));
            // This task's own receiver is one, so the last caller has given up.
            let deserted = self.by_key.lock().get(&id).is_some_and(|sender| sender.receiver_count() == 1);
            if !held || deserted {
                self.wake(id);
            }
        }
    }
}
