//! Reads entries with plain commands, and compares their deadlines with the clock once the answer is in.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use redis::{Cmd, Value};

use super::{
    Result, Store,
    command::Lane,
    header::{FIXED_BYTES, Header},
    keys::Names,
    lane::KEY_WEIGHT,
    room::Room,
    script::Joined,
};
use crate::domain::{
    entry::Entry,
    operation::{Action, Operation, Outcome},
};

/// A first read takes no more than this. A pipeline of whole 10 MiB values would make Redis evict keys for its reply.
pub const FIRST_READ_BYTES: usize = 256 << 10;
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

fn first_bytes(prefix: &str, key: &[u8], count: usize) -> Cmd {
    let mut command = Cmd::with_capacity(4, prefix.len() + key.len() + 24);
    command.arg("GETRANGE").arg(Joined(prefix.as_bytes(), key)).arg("0").arg(count - 1);
    command
}

fn into_bytes(reply: Value) -> Vec<u8> {
    if let Value::BulkString(bytes) = reply { bytes } else { Vec::new() }
}

impl Store {
    /// The first bytes of each operation's entry, in one round trip.
    pub(super) async fn begin_reads(&self, names: &Names, reads: &[Operation]) -> Result<Vec<Value>> {
        let command = |read: &Operation| {
            let count = if matches!(read.action, Action::Get) { FIRST_READ_BYTES } else { USUAL_HEADER_BYTES };
            first_bytes(&names.entry_prefix, read.key.as_bytes(), count)
        };
        let lane = Lane::Values(reads.len() * self.0.read_size.weight());
        self.read(names.slot, lane, || reads.iter().map(command).collect()).await
    }

    pub(super) async fn finish_read(
        &self,
        names: &Names,
        read: &Operation,
        first: Value,
        room: &Room,
    ) -> Result<Outcome> {
        let with_body = matches!(read.action, Action::Get);
        let mut first = into_bytes(first);
        self.0.read_size.observe(first.len());
        let Some(header) = Header::decode(&first)?.filter(|header| header.fixed.is_live(self.clock.now())) else {
            return Ok(Outcome::Missing);
        };
        if with_body && !room.take(header.fixed.size) {
            return Ok(Outcome::NoRoom);
        }
        if first.len() >= wanted_bytes(&header, with_body) {
            if !with_body {
                first.truncate(header.length());
            }
            let reservation = room.reserve(&self.budget, first.len()).await?;
            return header.entry(reservation.attach(first)).map(Outcome::Found);
        }
        drop(first);
        let whole = Box::pin(self.read_whole(names, &read.key, header, with_body.then_some(room))).await?;
        Ok(whole.map_or(Outcome::Missing, Outcome::Found))
    }

    /// Reads from the start again, so that a value replaced meanwhile is never pieced together from two.
    /// With no `room` it reads only the header.
    pub(super) async fn read_whole(
        &self,
        names: &Names,
        key: &str,
        mut header: Header,
        room: Option<&Room>,
    ) -> Result<Option<Entry>> {
        let with_body = room.is_some();
        loop {
            let count = wanted_bytes(&header, with_body);
            let reservation = match room {
                Some(room) => room.reserve(&self.budget, count).await?,
                None => Default::default(),
            };
            let command = first_bytes(&names.entry_prefix, key.as_bytes(), count);
            let stored = into_bytes(self.query(names.slot, Lane::Large(count), command).await?);
            header = match Header::decode(&stored)? {
                Some(header) if header.fixed.is_live(self.clock.now()) => header,
                _ => return Ok(None),
            };
            if stored.len() >= wanted_bytes(&header, with_body) {
                return header.entry(reservation.attach(stored)).map(Some);
            } else if stored.len() < count {
                return Err(super::header::damaged());
            }
        }
    }

    /// The first bytes of entries in one partition, live or not, given their Redis keys.
    pub(super) async fn heads(&self, redis_keys: &[Vec<u8>], with_labels: bool) -> Result<Vec<Vec<u8>>> {
        let Some(first) = redis_keys.first() else { return Ok(Vec::new()) };
        let count = if with_labels { USUAL_HEADER_BYTES } else { FIXED_BYTES };
        let commands = || redis_keys.iter().map(|key| first_bytes("", key, count)).collect();
        let replies =
            self.read(self.keys.holding(first).slot, Lane::Scan(redis_keys.len() * KEY_WEIGHT), commands).await?;
        Ok(replies.into_iter().map(into_bytes).collect())
    }
}

fn wanted_bytes(header: &Header, with_body: bool) -> usize {
    header.length() + if with_body { header.fixed.size } else { 0 }
}
