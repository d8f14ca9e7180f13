//! Removes the group index's rows for entries that have ended or were evicted.
//!
//! Redis does not say which keys it has dropped, only how many. So the index is checked in a circle, a chunk of rows at
//! a time, and the pace follows that count: a large index costs little while few keys go, and nothing piles up while
//! many do.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;
use redis::cmd;
use serde::{Deserialize, Serialize};

use crate::{
    domain::{Millis, time::duration::SECOND},
    redis::{client::Lane, lane::KEY_WEIGHT},
    store::{
        error::Result,
        format::{
            keys::PartitionKeys,
            row::{Row, RowRange},
        },
        lua::PRUNE,
        namespace::Namespace,
        records::{Claim, Records, Table},
        scan::{chunks::CHUNK_KEYS, walk::member_rows},
    },
};

const TURN_EVERY: Millis = 20 * SECOND;
/// What a turn checks even if no key has gone: one chunk for each partition, and this many more.
const SPARE_CHUNKS: u64 = 3;
/// Each key that Redis drops, and each dead row that is found, pays for checking this many rows. That keeps dead rows
/// near 1 in 64.
const ROWS_PER_LOSS: u64 = 64;
const LOSSES_PER_CHUNK: u64 = CHUNK_KEYS as u64 / ROWS_PER_LOSS;

/// What one turn leaves for the next, on any replica.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Pruning {
    last_pass: Millis,
    /// How many keys Redis had evicted or expired by then.
    dropped_keys: u64,
    place: PrunePlace,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct PrunePlace {
    partition: usize,
    after: Option<Row>,
}

pub struct GroupIndex {
    namespace: Arc<Namespace>,
    records: Records,
    /// When this replica last offered to take a turn, and how many keys Redis had evicted by then.
    last_offer: Mutex<(Millis, u64)>,
}

impl GroupIndex {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self { namespace: namespace.clone(), records: Records::new(namespace), last_offer: Mutex::default() }
    }

    /// Takes a turn if one is due, and otherwise sends nothing to Redis.
    pub async fn prune(&self) -> Result<()> {
        let now = self.namespace.now();
        let (evicted, expired) = self.namespace.redis.evicted_and_expired();
        let (offered_at, evicted_then) = *self.last_offer.lock();
        // Rows cannot be evicted, so under memory pressure they would crowd out the entries themselves.
        let pressed = evicted.abs_diff(evicted_then) >= LOSSES_PER_CHUNK;
        if pressed || (now - offered_at).abs() >= TURN_EVERY {
            self.take_turn(now, evicted + expired, pressed).await?;
            *self.last_offer.lock() = (now, evicted);
        }
        Ok(())
    }

    /// Does nothing if another replica is at it, or has just been.
    async fn take_turn(&self, now: Millis, dropped_keys: u64, pressed: bool) -> Result<()> {
        let seen = self.records.load_or_default::<Pruning>(Table::Chores, "prune").await?;
        let turns_due = ((now - seen.value.data.last_pass) / TURN_EVERY).unsigned_abs();
        // The count starts again when a server restarts.
        let paid_chunks = dropped_keys.saturating_sub(seen.value.data.dropped_keys) / LOSSES_PER_CHUNK;
        if turns_due == 0 && !(pressed && paid_chunks > 0) {
            return Ok(());
        }
        let chunks = paid_chunks + turns_due * (self.namespace.partition_count()? as u64 + SPARE_CHUNKS);
        let Some(mut claim) = Claim::take(&self.records, Table::Chores, seen).await? else { return Ok(()) };
        let last_pass = if turns_due > 0 { now } else { claim.data().last_pass };
        let start = claim.data().place.clone();
        let place = claim.keep_during(self.walk(start, chunks)).await??;
        *claim.data() = Pruning { last_pass, dropped_keys, place };
        claim.release().await
    }

    /// Checks that many chunks, and more where it finds dead rows. It stops early once it has seen the whole index.
    async fn walk(&self, mut place: PrunePlace, mut chunks: u64) -> Result<PrunePlace> {
        let partitions: Vec<_> = self.namespace.partitions()?.collect();
        place.partition %= partitions.len();
        // A partition that was entered halfway needs a second visit.
        let mut visits = partitions.len() + usize::from(place.after.is_some());
        while chunks > 0 && visits > 0 {
            let names = self.namespace.keys.of(partitions[place.partition]);
            let dead_rows;
            (dead_rows, place.after) = self.check_chunk(names, place.after).await?;
            chunks = chunks - 1 + dead_rows / LOSSES_PER_CHUNK;
            if place.after.is_none() {
                place.partition = (place.partition + 1) % partitions.len();
                visits -= 1;
            }
        }
        Ok(place)
    }

    /// Gives the number of rows that it removed, and the row to go on after, unless the partition has no more.
    async fn check_chunk(&self, names: &PartitionKeys, after: Option<Row>) -> Result<(u64, Option<Row>)> {
        let started = Instant::now();
        let mut rows = member_rows(&self.namespace, names, RowRange::All { after: after.as_ref() }, CHUNK_KEYS).await?;
        if rows.is_empty() {
            return Ok((0, None));
        }
        let has_more = rows.len() == CHUNK_KEYS;
        // The last row comes again, in case its twin is the first of these.
        rows.splice(..0, after);
        let keys: Vec<_> = rows.iter().map(Row::key).collect();
        let (redis, now) = (&self.namespace.redis, self.namespace.now());
        let lane = Lane::Scan(rows.len() * KEY_WEIGHT);
        // While the slot moves, a count over many keys fails; the script then finds out for itself.
        let sound = !rows.iter().any(|row| row.deadline().has_passed(now))
            && !rows.windows(2).any(|pair| pair[0].is_twin_of(&pair[1]))
            && redis.query(names.slot, lane, cmd("EXISTS").arg(&keys).take()).await.ok() == Some(keys.len());
        let dead_rows = if sound {
            // These rows needed no clean-up. Pause for as long as the check took, to leave Redis time for callers.
            tokio::time::sleep(started.elapsed()).await;
            0
        } else {
            let texts: Vec<_> = rows.iter().map(Row::as_bytes).collect();
            redis.eval(names.slot, lane, &PRUNE, (&names.indexes(), &keys), (now, texts)).await?
        };
        Ok((dead_rows, rows.pop().filter(|_| has_more)))
    }
}
