//! Reads entries with plain commands, and compares their deadlines with the clock once the answer is in.

use std::{
    ops::Range,
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures_util::FutureExt;
use redis::{Cmd, Value};

use crate::{
    domain::{
        entry::Entry,
        operation::{Operation, Outcome},
    },
    redis::{client::Lane, lane::KEY_WEIGHT, script::Concat},
    store::{
        error::{Result, StoreError},
        format::{header::Header, keys::PartitionKeys, protocol::FIXED_BYTES},
        memory::{AnswerLimit, FREE_BYTES, Reservation},
        namespace::Namespace,
    },
};

/// A first read takes no more than this. A pipeline of whole 10 MiB values would make Redis evict keys for its reply.
const FIRST_READ_BYTES: usize = 256 << 10;
/// Redis serves nobody else while it copies a reply, which for 10 MiB takes some 8 ms.
const PIECE_BYTES: usize = 1 << 20;
const USUAL_HEADER_BYTES: usize = 256;

/// The size of recent values: the best guess at how many reads fit in one round trip.
#[derive(Default)]
pub struct ReadSize(AtomicUsize);

impl ReadSize {
    pub fn weight(&self) -> usize {
        KEY_WEIGHT + self.0.load(Relaxed)
    }

    fn observe(&self, bytes: usize) {
        self.0.store((self.0.load(Relaxed) * 15 + bytes) / 16, Relaxed);
    }
}

fn get_range(prefix: &str, key: &[u8], bytes: Range<usize>) -> Cmd {
    let mut command = Cmd::with_capacity(4, prefix.len() + key.len() + 24);
    command.arg("GETRANGE").arg(Concat(prefix.as_bytes(), key)).arg(bytes.start).arg(bytes.end - 1);
    command
}

fn into_bytes(reply: Value) -> Vec<u8> {
    if let Value::BulkString(bytes) = reply { bytes } else { Vec::new() }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub namespace: &'a Namespace,
}

impl Reader<'_> {
    /// The first bytes of each operation's entry, in one round trip.
    pub(super) async fn begin_reads(
        &self,
        names: &PartitionKeys,
        reads: &[Operation],
        sizes: &ReadSize,
    ) -> Result<Vec<Vec<u8>>> {
        let command = |read: &Operation| {
            let count = if read.action.reads_body() { FIRST_READ_BYTES } else { USUAL_HEADER_BYTES };
            get_range(&names.entry_prefix, read.key.as_bytes(), 0..count)
        };
        let lane = Lane::Values(reads.len() * sizes.weight());
        let replies = self.namespace.redis.read(names.slot, lane, || reads.iter().map(command).collect()).await?;
        Ok(replies.into_iter().map(into_bytes).inspect(|first| sizes.observe(first.len())).collect())
    }

    pub(super) async fn finish_read(
        &self,
        names: &PartitionKeys,
        read: &Operation,
        first: Vec<u8>,
        limit: &AnswerLimit,
    ) -> Result<Outcome> {
        let with_body = read.action.reads_body();
        let Some(header) = Header::decode_live(&first, self.namespace.now())? else {
            return Ok(Outcome::Missing);
        };
        if with_body && !limit.take(header.fixed.size) {
            return Ok(Outcome::NoRoom);
        }
        let entry = self.read_rest(names, &read.key, header, first, with_body.then_some(limit)).await?;
        Ok(entry.map_or(Outcome::Missing, Outcome::Found))
    }

    /// Fetches whatever `stored`, the start of an entry, lacks. With no `limit` it stops after the header.
    pub async fn read_rest(
        &self,
        names: &PartitionKeys,
        key: &str,
        mut header: Header,
        mut stored: Vec<u8>,
        limit: Option<&AnswerLimit>,
    ) -> Result<Option<Entry>> {
        let with_body = limit.is_some();
        let mut piece = PIECE_BYTES;
        loop {
            let count = wanted_bytes(&header, with_body);
            let reservation = match limit {
                Some(limit) => self.reserve_or_forget(limit, count, &mut stored).await?,
                None => Reservation::default(),
            };
            if stored.len() < count {
                if !Box::pin(self.read_pieces(names, key, &mut stored, count, piece)).await? {
                    // Constant rewrites could spoil every try, but not a read in one piece.
                    (stored, piece) = (Vec::new(), usize::MAX);
                    continue;
                }
                let Some(latest) = Header::decode_live(&stored, self.namespace.now())? else { return Ok(None) };
                header = latest;
            }
            if stored.len() >= wanted_bytes(&header, with_body) {
                if !with_body {
                    stored.truncate(header.length());
                }
                return header.entry(reservation.attach(stored)).map(Some);
            } else if stored.len() < count {
                return Err(StoreError::damaged());
            }
        }
    }

    /// Bytes that waited for the budget would be outside it, so they are dropped and read again.
    async fn reserve_or_forget(&self, limit: &AnswerLimit, count: usize, stored: &mut Vec<u8>) -> Result<Reservation> {
        let mut reserving = pin!(limit.reserve(&self.namespace.budget, count));
        if stored.len() > FREE_BYTES {
            match reserving.as_mut().now_or_never() {
                Some(reservation) => return reservation,
                None => *stored = Vec::new(),
            }
        }
        reserving.await
    }

    /// Extends `stored` to at most `count` bytes. False if the entry changed between two pieces.
    async fn read_pieces(
        &self,
        names: &PartitionKeys,
        key: &str,
        stored: &mut Vec<u8>,
        count: usize,
        piece: usize,
    ) -> Result<bool> {
        let command = |bytes| get_range(&names.entry_prefix, key.as_bytes(), bytes);
        loop {
            let next = stored.len()..count.min(stored.len().saturating_add(piece));
            let commands = || vec![command(next.clone()), command(0..FIXED_BYTES)];
            let mut replies = self.namespace.redis.read(names.slot, Lane::Large(next.len()), commands).await?;
            let (head, bytes) = (into_bytes(replies.swap_remove(1)), into_bytes(replies.swap_remove(0)));
            // Every write has a new ETag, so the same header after a piece proves that the piece belongs to it.
            match stored.get(..FIXED_BYTES) {
                None => *stored = bytes,
                Some(known) if known != head => return Ok(false),
                Some(_) => {
                    stored.reserve_exact(count - next.start);
                    stored.extend_from_slice(&bytes);
                }
            }
            if stored.len() < next.end || next.end == count {
                return Ok(true);
            }
        }
    }

    /// The first bytes of entries in one partition, live or not, given their Redis keys.
    pub async fn heads(self, redis_keys: &[Vec<u8>], with_labels: bool) -> Result<Vec<Vec<u8>>> {
        let Some(first) = redis_keys.first() else { return Ok(Vec::new()) };
        let count = if with_labels { USUAL_HEADER_BYTES } else { FIXED_BYTES };
        let commands = || redis_keys.iter().map(|key| get_range("", key, 0..count)).collect();
        let replies = self
            .namespace
            .redis
            .read(self.namespace.keys.holding(first).slot, Lane::Scan(redis_keys.len() * KEY_WEIGHT), commands)
            .await?;
        Ok(replies.into_iter().map(into_bytes).collect())
    }
}

fn wanted_bytes(header: &Header, with_body: bool) -> usize {
    header.length() + if with_body { header.fixed.size } else { 0 }
}
