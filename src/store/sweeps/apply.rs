//! Applies a selection and an effect to keys: the work of sweeps and prefix deletes.

use std::sync::Arc;

use bytes::BufMut;
use futures_util::{Stream, TryStreamExt, future::try_join_all};
use redis::cmd;

use crate::{
    domain::{
        expiry::jittered,
        quoted,
        sweep::{Effect, Plan, SAMPLE_SIZE, Scope, Select, Tally},
    },
    redis::{client::Lane, lane::KEY_WEIGHT, slot::slot},
    store::{
        error::Result,
        format::{keys::prefix_glob, slack::slack},
        lua::{SWEEP, SWEEP_FOREIGN},
        namespace::Namespace,
        scan::{
            chunks::CHUNK_KEYS,
            walk::{KeySource, Walk, Walker},
        },
    },
};

/// The matches' number, bytes and first few Redis keys.
type Matches = (u64, u64, Vec<Vec<u8>>);

pub struct Sweeper {
    namespace: Arc<Namespace>,
}

impl Sweeper {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self { namespace: namespace.clone() }
    }

    pub async fn delete_prefix(&self, prefix: &str) -> Result<u64> {
        let source = KeySource::Entries(prefix_glob(prefix));
        let delete = |keys: Vec<_>| async move {
            Ok(self.sweep_keys(Scope::Cache, Select::All, Effect::Delete, 0, &keys).await?.changed)
        };
        self.namespace.copies.void_all_after(self.walker().count_over(&source, delete)).await
    }

    /// Yields each chunk's tally and where to resume after it, in order, with `plan.workers` chunks under way.
    pub fn steps<'a>(
        &'a self,
        plan: &'a Plan,
        source: &'a KeySource,
        effect: Effect,
        start: Walk,
    ) -> impl Stream<Item = Result<(Tally, Option<Walk>)>> + Send + 'a {
        let rate = plan.max_keys_per_second;
        let size = rate.map_or(CHUNK_KEYS, |rate| (rate as usize / 10).clamp(1, CHUNK_KEYS));
        let mut next_start = tokio::time::Instant::now();
        let paced = self.walker().chunks(source, start, size).and_then(move |chunk| {
            // Time lost earlier is not made up for with a burst.
            let start = rate.filter(|_| !chunk.keys.is_empty()).map(|rate| {
                let share = std::time::Duration::from_secs(chunk.keys.len() as u64) / rate;
                next_start = (next_start + share).max(tokio::time::Instant::now());
                next_start
            });
            async move {
                if let Some(start) = start {
                    tokio::time::sleep_until(start).await;
                }
                Ok(chunk)
            }
        });
        let steps = paced.map_ok(move |chunk| async move {
            Ok((self.sweep_keys(plan.scope, plan.select, effect, SAMPLE_SIZE, &chunk.keys).await?, chunk.resume))
        });
        steps.try_buffered(plan.workers)
    }

    pub fn walker(&self) -> Walker<'_> {
        Walker { namespace: &self.namespace }
    }

    /// Why the source cannot be walked, if it names a key that is not a set.
    pub async fn unusable_set(&self, source: &KeySource) -> Result<Option<String>> {
        let KeySource::Set(set) = source else { return Ok(None) };
        let kind: String =
            self.namespace.redis.query(slot(set.as_bytes()), Lane::Quick, cmd("TYPE").arg(set).take()).await?;
        Ok((kind != "set" && kind != "none").then(|| format!("{} is a {kind}, not a set", quoted(set))))
    }

    async fn sweep_keys(
        &self,
        scope: Scope,
        select: Select,
        effect: Effect,
        names: usize,
        redis_keys: &[Vec<u8>],
    ) -> Result<Tally> {
        let arguments = |count: usize| {
            let mut deadlines = Vec::new();
            let word = match effect {
                Effect::Count => "count",
                Effect::Delete => "delete",
                Effect::Expire { deadline, jitter } => {
                    (0..count).for_each(|_| deadlines.put_int_le(jittered(deadline, jitter).0, 6));
                    "expire"
                }
            };
            (select.name(), word, names, slack(true), deadlines)
        };
        let all_matches: Vec<Matches> = match scope {
            Scope::Cache => self.walker().on_entries(&SWEEP, redis_keys, arguments).await?,
            Scope::Redis => {
                let calls = self.namespace.by_slot(redis_keys)?.map(|run| {
                    let lane = Lane::Scan(run.len() * KEY_WEIGHT);
                    let arguments = (self.namespace.now(), arguments(run.len()));
                    self.namespace.redis.eval::<(usize, Matches)>(slot(&run[0]), lane, &SWEEP_FOREIGN, run, arguments)
                });
                try_join_all(calls.collect::<Vec<_>>()).await?.into_iter().map(|(_, matches)| matches).collect()
            }
        };
        let mut tally = Tally { scanned: redis_keys.len() as u64, ..Tally::default() };
        for (matched, bytes, sample) in all_matches {
            let name = |key: &Vec<u8>| match scope {
                Scope::Cache => self.namespace.keys.user_key(key).to_owned(),
                Scope::Redis => String::from_utf8_lossy(&key[..key.len().min(1024)]).into_owned(),
            };
            let changed = if matches!(effect, Effect::Count) { 0 } else { matched };
            tally.add(Tally { scanned: 0, matched, changed, bytes, sample: sample.iter().map(name).collect() });
        }
        Ok(tally)
    }
}
