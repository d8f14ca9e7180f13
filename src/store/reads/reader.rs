//! One thread's way to read an entry: a look at its key, then its body.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::sync::oneshot;

use super::{
    fetch::Fetches,
    heads::{USUAL_HEADER_BYTES, into_bytes},
    probe::{Probe, ProbeJob, Probed, Seen, Want},
    snapshot::Snapshot,
};
use crate::{
    domain::{Millis, entry::Entry, name::Key},
    redis::{client::Lane, fault::Fault, node::Traffic},
    store::{error::Result, namespace::Namespace},
};

/// A look for a value reads at least this much, and more if recent values were larger.
const LEAST_LOOK_BYTES: usize = 2560;
/// A second round trip adds little to the cost of a value over this size, and lets a crowd share one fetch.
const MOST_LOOK_BYTES: usize = 64 << 10;

/// What all threads' readers have in common.
#[derive(Default)]
pub struct SharedReads {
    fetches: Fetches,
}

pub struct Reader {
    namespace: Arc<Namespace>,
    shared: Arc<SharedReads>,
    /// A moving average of the values that had no copy. It only saves round trips: a look is charged all that it asks for.
    usual_length: AtomicUsize,
}

impl Reader {
    pub fn new(namespace: &Arc<Namespace>, shared: &Arc<SharedReads>) -> Self {
        Self { namespace: namespace.clone(), shared: shared.clone(), usual_length: AtomicUsize::new(0) }
    }

    /// A live entry's copy that Redis confirmed less than `max_age` ago.
    pub fn recent(&self, key: &Key, max_age: Millis) -> Option<Arc<Snapshot>> {
        let copy = (max_age > 0).then(|| self.namespace.copies.recent(key, max_age, self.namespace.now()))??;
        self.namespace.metrics.unchecked_reads.inc();
        Some(copy)
    }

    /// Asks Redis what the key holds, live or not. The snapshot has the whole header and often the body too.
    /// The question is queued at once, so several can be asked before any is awaited.
    pub fn look(&self, key: &Key, want: Want) -> impl Future<Output = Seen> + use<'_> {
        let asked = self.ask(key, want);
        async move {
            let (probe, answer) = asked?;
            let seen = match answer.await.unwrap_or_else(|_| Probed::Failed(Fault::stopping())) {
                Probed::Seen(seen) => seen?,
                Probed::Failed(fault) if !fault.sent || fault.timed_out => return Err(fault.for_read().into()),
                Probed::Failed(_) | Probed::Refused => Box::pin(self.look_alone(&probe)).await?,
            };
            let Some(snapshot) = seen else { return Ok(None) };
            if want != Want::Header && probe.copy.is_none() && !snapshot.header.fixed.is_lease() {
                let usual = self.usual_length.load(Relaxed);
                self.usual_length.store((usual * 15 + snapshot.length().min(2 * MOST_LOOK_BYTES)) / 16, Relaxed);
            }
            if snapshot.head().len() == snapshot.header.length() {
                return Ok(Some(snapshot));
            }
            // A header gives its own length in two bytes, so this is enough for any.
            Box::pin(self.look_alone(&Probe { count: u16::MAX.into(), copy: None, ..probe })).await
        }
    }

    /// How many bytes a look for a value reads, if there is no copy of it.
    pub fn look_bytes(&self) -> usize {
        let count = LEAST_LOOK_BYTES + self.usual_length.load(Relaxed) * 5 / 4;
        if count > MOST_LOOK_BYTES { LEAST_LOOK_BYTES } else { count }
    }

    fn ask(&self, key: &Key, want: Want) -> Result<(Probe, oneshot::Receiver<Probed>)> {
        let namespace = &self.namespace;
        let count = if want == Want::Header { USUAL_HEADER_BYTES } else { self.look_bytes() };
        let partition = namespace.partition_of(key)?;
        let mut probe = Probe { key: key.clone(), id: namespace.copies.id(key), partition, want, count, copy: None };
        probe.use_copy(namespace);
        let (reply, answer) = oneshot::channel();
        let job = ProbeJob { namespace: namespace.clone(), probe: probe.clone(), reply };
        let slot = namespace.keys.of(partition).slot;
        namespace
            .redis
            .topology
            .with_routes(|routes| namespace.redis.channel(routes.node(slot)).submit(Traffic::Entries, job))?;
        Ok((probe, answer))
    }

    /// Slower than sharing a round of looks, but it follows a key that has moved, and outlasts a cut connection.
    async fn look_alone(&self, probe: &Probe) -> Seen {
        let namespace = &*self.namespace;
        let sent_at = namespace.now();
        let stamp = namespace.copies.stamp(probe.id);
        let slot = namespace.keys.of(probe.partition).slot;
        let mut replies =
            namespace.redis.read(slot, Lane::Values(probe.weight()), || vec![probe.command(namespace)]).await?;
        probe.settle(namespace, into_bytes(replies.swap_remove(0)), sent_at, stamp)
    }

    /// The entry that was seen, with its body charged to the memory budget for as long as it is kept.
    /// If the body must be fetched and the entry is replaced meanwhile, it gives the later one, if that is live.
    pub async fn with_body(&self, seen: Arc<Snapshot>) -> Result<Option<Entry>> {
        if let Some(entry) = seen.is_whole().then(|| seen.try_lend(&self.namespace.budget)).flatten() {
            return entry.map(Some);
        }
        Box::pin(self.fetch(seen, |_, lent| Ok(lent))).await
    }

    /// The same for a batch, which charges its values itself.
    pub async fn with_uncharged_body(&self, seen: Arc<Snapshot>) -> Result<Option<Entry>> {
        if seen.is_whole() {
            return seen.entry().map(Some);
        }
        Box::pin(self.fetch(seen, |whole, _| whole.entry())).await
    }

    async fn fetch(&self, seen: Arc<Snapshot>, choose: fn(&Snapshot, Entry) -> Result<Entry>) -> Result<Option<Entry>> {
        // Bytes that waited for the budget would be outside it.
        let head = seen.without_body();
        drop(seen);
        let Some((whole, lent)) = self.shared.fetches.whole(&self.namespace, &head).await? else { return Ok(None) };
        let fetched = choose(&whole, lent)?;
        if fetched.etag == head.header.fixed.etag {
            // A shared fetch may be older than this reader's look, and a change of deadline keeps the ETag.
            return Ok(Some(Entry { value: fetched.value, ..head.describe()? }));
        }
        Ok(whole.header.fixed.is_live(self.namespace.now()).then_some(fetched))
    }
}
