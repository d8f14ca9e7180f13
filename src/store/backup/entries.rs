//! Exports entries and idempotency records. Most come whole with a first read; only the rest are read again.

use std::time::{Duration, Instant};

use futures_util::{
    StreamExt, TryStreamExt,
    future::{FutureExt, try_join_all},
};

use super::{
    line::{Line, LineType, PART_BYTES},
    output::Output,
    stored::describe,
};
use crate::{
    domain::name::Key,
    redis::{
        client::Lane,
        lane::{ROUND_WEIGHT, fitting},
    },
    store::{
        error::{Result, StoreError},
        format::{header::Header, keys::Partition, protocol::Flag},
        memory::{Budget, Reservation},
        namespace::Namespace,
        reads::{
            fetch::{PIECE_BYTES, read_pieces},
            heads::{get_range, into_bytes},
        },
        scan::{
            chunks::CHUNK_KEYS,
            walk::{KeySource, Walk, Walker},
        },
    },
};

/// With its key, a first read of a chunk weighs about a round.
const FIRST_BYTES: usize = 2 << 10;
/// Enough that Redis has work while this thread writes JSON.
const CHUNKS_UNDER_WAY: usize = 4;

/// A Redis key, and how many of its bytes to read.
type Wanted = (Vec<u8>, usize);
/// A Redis key, and its first bytes.
type Start = (Vec<u8>, Vec<u8>);

pub async fn export_entries(namespace: &Namespace, out: &mut Output) -> Result<()> {
    let source = KeySource::EntriesAndReceipts;
    let chunks = Walker { namespace }.chunks(&source, Walk::default(), CHUNK_KEYS);
    let first_reads =
        chunks.map_ok(|chunk| read(namespace, chunk.keys.into_iter().map(|key| (key, FIRST_BYTES)).collect()).boxed());
    let mut first_reads = first_reads.try_buffered(CHUNKS_UNDER_WAY).boxed();
    while let Some(starts) = first_reads.try_next().await? {
        let mut longer = write_whole(namespace, starts, out).await?;
        let mut large: Vec<_> = longer.extract_if(.., |(_, length)| *length > PART_BYTES).collect();
        while !longer.is_empty() {
            let count = fitting(longer.iter().map(weight), ROUND_WEIGHT);
            let starts = read(namespace, longer.drain(..count).collect()).await?;
            // What is left has grown since the first read.
            large.extend(write_whole(namespace, starts, out).await?);
        }
        for (redis_key, length) in large {
            write_large(namespace, &redis_key, length, out).await?;
        }
    }
    Ok(())
}

fn weight((redis_key, count): &Wanted) -> usize {
    64 + redis_key.len() + count
}

async fn read(namespace: &Namespace, wanted: Vec<Wanted>) -> Result<Vec<Start>> {
    let prefix_bytes = namespace.keys.home().prefix.len();
    let mut reads = Vec::new();
    for run in wanted.chunk_by(|left, right| left.0[..prefix_bytes] == right.0[..prefix_bytes]) {
        let commands = move || run.iter().map(|(key, count)| get_range("", key, 0..*count)).collect();
        let lane = Lane::Scan(run.iter().map(weight).sum());
        reads.push(namespace.redis.read(namespace.keys.holding(&run[0].0).slot, lane, commands));
    }
    let replies = try_join_all(reads).await?.into_iter().flatten().map(into_bytes);
    Ok(wanted.into_iter().map(|(key, _)| key).zip(replies).collect())
}

/// The header, unless the key is gone, holds a lease, or has ended and owes no event.
fn worth_keeping(namespace: &Namespace, stored: &[u8]) -> Result<Option<Header>> {
    let Some(header) = Header::decode(stored)?.filter(|header| !header.fixed.is_lease()) else { return Ok(None) };
    if stored.len() > header.length() + header.fixed.size {
        return Err(StoreError::damaged());
    }
    // Until the whole header is here, there is no telling whether it stands in.
    let has_ended = stored.len() >= header.length() && header.shown_until(stored).has_passed(namespace.now());
    Ok((!has_ended || header.fixed.has(Flag::Notify)).then_some(header))
}

/// Writes those that were read whole, and returns the others with their lengths.
async fn write_whole(namespace: &Namespace, starts: Vec<Start>, out: &mut Output) -> Result<Vec<Wanted>> {
    let mut longer = Vec::new();
    for (redis_key, stored) in starts {
        let Some(header) = worth_keeping(namespace, &stored)? else { continue };
        let (name, length) = (namespace.keys.user_key(&redis_key), header.length() + header.fixed.size);
        if stored.len() < length {
            longer.push((redis_key, length));
        } else if header.fixed.has(Flag::Receipt) {
            // Its name is a hash, from which no other layout can work out where the counter lies.
            let slot = namespace.keys.holding(&redis_key).slot;
            let spread = namespace.partition_count()? > 1;
            let holder = namespace.partitions()?.find(|&partition| spread && namespace.keys.of(partition).slot == slot);
            let (id, partition) = (Some(name.into()), holder.map(|Partition(number)| number));
            out.write(Line { id, partition, ..describe(LineType::IdempotencyRecord, &header, &stored) }).await?;
        } else {
            out.write(Line { key: Some(name.into()), ..describe(LineType::Entry, &header, &stored) }).await?;
        }
    }
    Ok(longer)
}

async fn write_large(namespace: &Namespace, redis_key: &[u8], mut length: usize, out: &mut Output) -> Result<()> {
    let key = Key::parse(namespace.keys.user_key(redis_key)).map_err(|_| StoreError::damaged())?;
    let mut piece = PIECE_BYTES;
    loop {
        let _room = reserve_patiently(&namespace.budget, length).await?;
        let Some(stored) = read_pieces(namespace, &key, length, piece).await? else {
            // Constant rewrites could spoil every try, but not a read in one piece.
            piece = usize::MAX;
            continue;
        };
        let Some(header) = worth_keeping(namespace, &stored)? else { return Ok(()) };
        match header.length() + header.fixed.size {
            whole if whole > length => length = whole,
            whole if whole > stored.len() => return Err(StoreError::damaged()),
            ..=PART_BYTES => return write_whole(namespace, vec![(redis_key.to_vec(), stored)], out).await.map(drop),
            _ => {
                let (head, value) = stored.split_at(header.length());
                out.write(Line { key: Some((*key).into()), ..describe(LineType::Entry, &header, head) }).await?;
                for part in value.chunks(PART_BYTES) {
                    out.write(Line { key: Some((*key).into()), ..Line::of(LineType::Part) }.with_value(part)).await?;
                }
                return Ok(());
            }
        }
    }
}

/// Room for a large value. Hours of work must not fail because other callers filled the budget for a second.
async fn reserve_patiently(budget: &Budget, bytes: usize) -> Result<Reservation> {
    let give_up = Instant::now() + Duration::from_secs(20);
    loop {
        match budget.reserve(bytes).await {
            Err(_) if Instant::now() < give_up => {}
            outcome => return outcome,
        }
    }
}
