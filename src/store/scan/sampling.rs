//! Measures the deadlines and sizes of all keys, or of a sample if there are many.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use futures_util::{TryStreamExt, future::try_join_all};
use redis::{Cmd, FromRedisValue, Value, cmd};

use super::{
    chunks::Chunk,
    walk::{KeySource, Walk, Walker},
};
use crate::{
    domain::{Millis, time::deadline::Deadline},
    redis::{client::Lane, lane::KEY_WEIGHT, slot::slot},
    store::{error::Result, format::header::Header, reads::heads::heads},
};

/// Once past its sample size in keys visited, a walk that finds few matches stops after this long.
const TIME_LIMIT: Duration = Duration::from_millis(600);

impl Walker<'_> {
    /// Visits keys in hash order, which is as good as random. If it stops early, returns the factor to scale by.
    pub async fn sample(
        &self,
        source: &KeySource,
        size: usize,
        mut visit: impl FnMut(&[u8], Deadline, u64),
    ) -> Result<Option<f64>> {
        // A walk may give a key twice. Remembering hashes takes less memory than remembering keys.
        let mut seen = HashSet::new();
        let hasher = RandomState::new();
        let started = Instant::now();
        let measured =
            self.chunks(source, Walk::default(), usize::MAX).map_ok(|chunk| self.measure_chunk(source, chunk));
        let mut measured = std::pin::pin!(measured.try_buffered(2));
        while let Some((chunk, measures)) = measured.try_next().await? {
            for (key, measure) in chunk.keys.iter().zip(measures) {
                if let Some((deadline, bytes)) = measure.filter(|_| seen.insert(hasher.hash_one(key))) {
                    visit(key, deadline, bytes);
                }
            }
            let Some(Walk { visited, .. }) = chunk.resume else { break };
            if seen.len() > size || (visited > 2 * size as u64 && started.elapsed() > TIME_LIMIT) {
                return Ok(Some((self.extent(source).await? as f64 / visited.max(1) as f64).max(1.0)));
            }
        }
        Ok(None)
    }

    async fn measure_chunk(&self, source: &KeySource, chunk: Chunk) -> Result<(Chunk, Vec<Option<(Deadline, u64)>>)> {
        let runs: Vec<_> = self.namespace.by_slot(&chunk.keys)?.map(|run| self.measure_run(source, run)).collect();
        let measures = try_join_all(runs).await?.concat();
        Ok((chunk, measures))
    }

    /// Each key's deadline and size: an entry's body, or all the memory of another program's key.
    async fn measure_run(&self, source: &KeySource, run: &[Vec<u8>]) -> Result<Vec<Option<(Deadline, u64)>>> {
        if let KeySource::Entries(_) = source {
            let measure = |head: Vec<u8>| {
                let fixed = Header::decode(&head)?.map(|header| header.fixed).filter(|fixed| !fixed.is_lease());
                Ok(fixed.map(|fixed| (fixed.deadline, fixed.size as u64)))
            };
            return heads(self.namespace, run, false).await?.into_iter().map(measure).collect();
        }
        // Some managed servers have no `MEMORY USAGE`. `EXISTS` takes its place there, so each key counts as one byte.
        let replies = match self.ask_each(run, |key| cmd("MEMORY").arg("USAGE").arg(key).take()).await {
            Ok(replies) => replies,
            Err(_) => self.ask_each(run, |key| cmd("EXISTS").arg(key).take()).await?,
        };
        let now = self.namespace.now();
        let measure = |(left, bytes): (Millis, Option<u64>)| match left {
            -2 => None,
            -1 => Some((Deadline::NEVER, bytes?)),
            _ => Some((Deadline(now.saturating_add(left).min(Deadline::NEVER.0 - 1)), bytes?)),
        };
        Ok(Vec::from_redis_value(Value::Array(replies))?.into_iter().map(measure).collect())
    }

    /// Each key's time left, then the answer to `size`. Both are numbers, so only the keys' names add to the weight.
    async fn ask_each(&self, run: &[Vec<u8>], size: fn(&[u8]) -> Cmd) -> Result<Vec<Value>> {
        let commands = || run.iter().flat_map(|key| [cmd("PTTL").arg(key).take(), size(key)]).collect();
        let lane = Lane::Scan(run.iter().map(|key| KEY_WEIGHT + 2 * key.len()).sum());
        Ok(self.namespace.redis.read(slot(&run[0]), lane, commands).await?)
    }
}
