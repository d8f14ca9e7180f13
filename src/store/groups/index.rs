//! Removes the group index's rows for entries that have ended or were evicted.

use std::{sync::Arc, time::Instant};

use redis::{Value, cmd};
use serde::{Deserialize, Serialize};

use crate::{
    domain::Millis,
    redis::{client::Lane, lane::KEY_WEIGHT},
    store::{
        error::{Result, StoreError},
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

#[derive(Default, Serialize, Deserialize)]
struct Pruning {
    last_pass: Millis,
}

pub struct GroupIndex {
    namespace: Arc<Namespace>,
    records: Records,
}

impl GroupIndex {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self { namespace: namespace.clone(), records: Records::new(namespace) }
    }

    /// Checks every row once, unless another replica is at it or has done so within `interval`.
    pub async fn prune(&self, interval: Millis) -> Result<()> {
        let seen = self.records.load_or_default::<Pruning>(Table::Chores, "prune").await?;
        let now = self.namespace.now();
        if (now - seen.value.data.last_pass).abs() < interval {
            return Ok(());
        }
        let Some(mut claim) = Claim::take(&self.records, Table::Chores, seen).await? else { return Ok(()) };
        let pass = async {
            for partition in self.namespace.partitions()? {
                self.prune_partition(self.namespace.keys.of(partition)).await?;
            }
            Ok::<_, StoreError>(())
        };
        claim.keep_during(pass).await??;
        claim.data().last_pass = now;
        claim.release().await
    }

    async fn prune_partition(&self, names: &PartitionKeys) -> Result<()> {
        let mut last = None;
        loop {
            let started = Instant::now();
            let mut rows =
                member_rows(&self.namespace, names, RowRange::All { after: last.as_ref() }, CHUNK_KEYS).await?;
            if rows.is_empty() {
                return Ok(());
            }
            // The last row comes again, in case its twin is the first of these.
            rows.splice(..0, last);
            let keys: Vec<_> = rows.iter().map(Row::key).collect();
            let now = self.namespace.now();
            let lane = Lane::Scan(rows.len() * KEY_WEIGHT);
            // While the slot moves, a count over many keys fails; the script then finds out for itself.
            let sound = !rows.iter().any(|row| row.deadline().has_passed(now))
                && !rows.windows(2).any(|pair| pair[0].is_twin_of(&pair[1]))
                && self.namespace.redis.query(names.slot, lane, cmd("EXISTS").arg(&keys).take()).await.ok()
                    == Some(keys.len());
            if sound {
                // These rows needed no clean-up. Pause for as long as the check took, to leave Redis time for callers.
                tokio::time::sleep(started.elapsed()).await;
            } else {
                let texts: Vec<_> = rows.iter().map(Row::as_bytes).collect();
                self.namespace
                    .redis
                    .eval::<Value>(names.slot, lane, &PRUNE, (&names.indexes(), &keys), (now, texts))
                    .await?;
            }
            last = rows.pop();
        }
    }
}
