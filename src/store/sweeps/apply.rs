//! Applies a selection and an effect to keys: the work of sweeps and prefix deletes.

use std::sync::Arc;

use bytes::BufMut;
use futures_util::{Stream, TryStreamExt, future::try_join_all};
use redis::{ToRedisArgs, cmd};

use crate::{
    domain::{
        expiry::jittered,
        quoted,
        sweep::{Effect, Plan, SAMPLE_NAME_BYTES, SAMPLE_SIZE, Scope, Select, Tally},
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
        self.namespace.change_many(self.walker().count_over(&source, delete)).await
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
            let (word, ceiling) = match effect {
                Effect::Count => ("count", None),
                Effect::Delete => ("delete", None),
                Effect::Expire { deadline, jitter, ceiling } => {
                    (0..count).for_each(|_| deadlines.put_int_le(jittered(deadline, jitter).min(ceiling).0, 6));
                    ("expire", Some(ceiling.0))
                }
            };
            (select.name(), word, names, slack(true), deadlines, ceiling)
        };
        let all_matches: Vec<Matches> = match scope {
            Scope::Cache => self.walker().on_entries(&SWEEP, redis_keys, arguments).await?,
            Scope::Redis => self.on_foreign_keys(redis_keys, arguments).await?,
        };
        let mut tally = Tally { scanned: redis_keys.len() as u64, ..Tally::default() };
        for (matched, bytes, sample) in all_matches {
            let name = |key: &Vec<u8>| match scope {
                Scope::Cache => self.namespace.keys.user_key(key).to_owned(),
                Scope::Redis => String::from_utf8_lossy(&key[..key.len().min(SAMPLE_NAME_BYTES)]).into_owned(),
            };
            let changed = if matches!(effect, Effect::Count) { 0 } else { matched };
            tally.add(Tally { scanned: 0, matched, changed, bytes, sample: sample.iter().map(name).collect() });
        }
        Ok(tally)
    }

    async fn on_foreign_keys<'a, A: ToRedisArgs>(
        &self,
        redis_keys: &'a [Vec<u8>],
        arguments: impl Fn(usize) -> A,
    ) -> Result<Vec<Matches>> {
        let call = &|run: &'a [Vec<u8>]| self.eval_foreign(run, arguments(run.len()));
        let mut runs = Vec::new();
        for run in self.namespace.by_slot(redis_keys)? {
            runs.push(async move {
                match call(run).await {
                    // Shards behind one endpoint do not say which keys lie together, and any one key will do.
                    Err(error) if error.to_string().contains("CROSSSLOT") => {
                        try_join_all(run.chunks(1).map(call).collect::<Vec<_>>()).await
                    }
                    other => other.map(|matches| vec![matches]),
                }
            });
        }
        Ok(try_join_all(runs).await?.into_iter().flatten().collect())
    }

    async fn eval_foreign(&self, run: &[Vec<u8>], arguments: impl ToRedisArgs) -> Result<Matches> {
        // A name goes there, and may come back in the sample.
        let lane = Lane::Scan(run.iter().map(|key| KEY_WEIGHT + 2 * key.len()).sum());
        let arguments = (self.namespace.now(), arguments);
        Ok(self.namespace.redis.eval(slot(&run[0]), lane, &SWEEP_FOREIGN, run, arguments).await?)
    }
}
