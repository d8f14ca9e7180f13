//! The rows that say which entries are in which groups, and the clean-up of those whose entries are gone.
//!
//! A row is the group, a zero byte, the entry's Redis key, the byte 255 (which UTF-8 never holds) and the deadline.

use std::time::Instant;

use redis::{Value, cmd};
use serde::{Deserialize, Serialize};

use super::{
    Claim, Result, Store, command::Lane, header::take_deadline, keys::Names, lane::KEY_WEIGHT, records::Table,
    script::PRUNE, slice::SLICE_KEYS,
};
use crate::domain::{Millis, time::deadline::Deadline};

const TAIL_BYTES: usize = 7;

pub struct Row(Vec<u8>);

impl Row {
    pub fn key(&self) -> &[u8] {
        let start = self.0.iter().position(|&byte| byte == 0).map_or(0, |zero| zero + 1);
        &self.0[start..self.0.len() - TAIL_BYTES]
    }

    /// An entry that is evicted and then refilled leaves its old row beside the new one.
    fn is_twin_of(&self, other: &Self) -> bool {
        self.0[..self.0.len() - TAIL_BYTES] == other.0[..other.0.len() - TAIL_BYTES]
    }

    fn deadline(&self) -> Deadline {
        take_deadline(&mut &self.0[self.0.len() - 6..])
    }
}

pub enum Rows<'a> {
    /// `after` is a Redis key.
    OfGroup {
        group: &'a str,
        after: Option<&'a str>,
    },
    All {
        after: Option<&'a Row>,
    },
}

#[derive(Default, Serialize, Deserialize)]
struct Pruning {
    last_pass: Millis,
}

impl Store {
    pub(super) async fn member_rows(&self, names: &Names, rows: Rows<'_>, count: usize) -> Result<Vec<Row>> {
        let (first, last) = match rows {
            Rows::OfGroup { group, after } => {
                let past_key = after.map(|key| [key.as_bytes(), &[255; TAIL_BYTES + 1]].concat()).unwrap_or_default();
                ([&b"("[..], group.as_bytes(), &[0], &past_key].concat(), [&b"("[..], group.as_bytes(), &[1]].concat())
            }
            Rows::All { after } => ([&b"("[..], after.map_or(&[][..], |row| &row.0)].concat(), b"+".to_vec()),
        };
        let range = cmd("ZRANGE").arg(&names.members).arg(first).arg(last).arg(("BYLEX", "LIMIT", 0, count)).take();
        let rows: Vec<Vec<u8>> = self.query(names.slot, Lane::Scan(KEY_WEIGHT), range).await?;
        Ok(rows.into_iter().map(Row).collect())
    }

    /// Checks every row once, unless another replica is at it or has done so within `interval`.
    pub async fn prune_group_index(&self, interval: Millis) -> Result<()> {
        let seen = self.load_or_default::<Pruning>(Table::Chores, "prune").await?;
        let now = self.clock.now();
        if (now - seen.value.data.last_pass).abs() < interval {
            return Ok(());
        }
        let Some(mut claim) = Claim::take(self, Table::Chores, seen).await? else { return Ok(()) };
        let pass = async {
            for partition in self.topology.partitions()? {
                self.prune_partition(self.keys.of(partition)).await?;
            }
            Ok::<_, super::StoreError>(())
        };
        claim.keep_during(pass).await??;
        claim.data().last_pass = now;
        claim.release().await
    }

    async fn prune_partition(&self, names: &Names) -> Result<()> {
        let mut last = None;
        loop {
            let started = Instant::now();
            let mut rows = self.member_rows(names, Rows::All { after: last.as_ref() }, SLICE_KEYS).await?;
            if rows.is_empty() {
                return Ok(());
            }
            // The last row comes again, in case its twin is the first of these.
            rows.splice(..0, last);
            let (keys, now): (Vec<_>, _) = (rows.iter().map(Row::key).collect(), self.clock.now());
            let lane = Lane::Scan(rows.len() * KEY_WEIGHT);
            // While the slot moves, a count over many keys fails; the script then finds out for itself.
            let sound = !rows.iter().any(|row| row.deadline().has_passed(now))
                && !rows.windows(2).any(|pair| pair[0].is_twin_of(&pair[1]))
                && self.query(names.slot, lane, cmd("EXISTS").arg(&keys).take()).await.ok() == Some(keys.len());
            if sound {
                // Nothing to gain here, so leave Redis to its callers most of the time.
                tokio::time::sleep(started.elapsed()).await;
            } else {
                let texts: Vec<_> = rows.iter().map(|row| &row.0).collect();
                self.eval::<Value>(names.slot, lane, &PRUNE, (&names.indexes(), &keys), (now, texts)).await?;
            }
            last = rows.pop();
        }
    }
}
