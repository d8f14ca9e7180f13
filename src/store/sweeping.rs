//! Applies a selection and an effect to keys: the work of sweeps and prefix deletes.

use bytes::BufMut;
use futures_util::{Stream, TryStreamExt, future::try_join_all};

use super::{
    Result, Store, Walk,
    command::Lane,
    encode::slack,
    keys::{
        prefix_glob, {self},
    },
    lane::KEY_WEIGHT,
    script::{SWEEP, SWEEP_FOREIGN},
    slice::SLICE_KEYS,
    walk::Source,
};
use crate::domain::{
    expiry::jittered,
    sweep::{
        Effect, Plan, SAMPLE_SIZE, Scope, Select, Tally, {self},
    },
};

/// The matches' number, bytes and first few Redis keys.
type Matches = (u64, u64, Vec<Vec<u8>>);

impl Source {
    pub(super) fn of(scope: Scope, source: &sweep::Source) -> Self {
        match (scope, source.clone()) {
            (_, sweep::Source::Set(set)) => Self::Set(set),
            (Scope::Cache, sweep::Source::Pattern(pattern)) => Self::Entries(pattern),
            (Scope::Redis, sweep::Source::Pattern(pattern)) => Self::Foreign(pattern),
        }
    }
}

impl Store {
    pub async fn delete_prefix(&self, prefix: &str) -> Result<u64> {
        let source = Source::Entries(prefix_glob(prefix));
        let delete = |keys: Vec<_>| async move {
            Ok(self.sweep_keys(Scope::Cache, Select::All, Effect::Delete, 0, &keys).await?.changed)
        };
        self.count_over(&source, delete).await
    }

    /// Yields each slice's tally and where to resume after it, in order, with `plan.workers` slices under way.
    pub(super) fn sweep_steps<'a>(
        &'a self,
        plan: &'a Plan,
        source: &'a Source,
        effect: Effect,
        start: Walk,
    ) -> impl Stream<Item = Result<(Tally, Option<Walk>)>> + Send + 'a {
        let rate = plan.max_keys_per_second;
        let size = rate.map_or(SLICE_KEYS, |rate| (rate as usize / 10).clamp(1, SLICE_KEYS));
        let mut next_start = tokio::time::Instant::now();
        let paced = self.slices(source, start, size).and_then(move |slice| {
            // Time lost earlier is not made up for with a burst.
            let start = rate.filter(|_| !slice.keys.is_empty()).map(|rate| {
                let share = std::time::Duration::from_secs(slice.keys.len() as u64) / rate;
                next_start = (next_start + share).max(tokio::time::Instant::now());
                next_start
            });
            async move {
                if let Some(start) = start {
                    tokio::time::sleep_until(start).await;
                }
                Ok(slice)
            }
        });
        let steps = paced.map_ok(move |slice| async move {
            Ok((self.sweep_keys(plan.scope, plan.select, effect, SAMPLE_SIZE, &slice.keys).await?, slice.resume))
        });
        steps.try_buffered(plan.workers)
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
            Scope::Cache => self.on_entries(&SWEEP, redis_keys, arguments).await?,
            Scope::Redis => {
                let calls = self.by_slot(redis_keys)?.map(|run| {
                    let (lane, arguments) =
                        (Lane::Scan(run.len() * KEY_WEIGHT), (self.clock.now(), arguments(run.len())));
                    self.eval::<(usize, Matches)>(keys::slot(&run[0]), lane, &SWEEP_FOREIGN, run, arguments)
                });
                try_join_all(calls.collect::<Vec<_>>()).await?.into_iter().map(|(_, matches)| matches).collect()
            }
        };
        let mut tally = Tally { scanned: redis_keys.len() as u64, ..Tally::default() };
        for (matched, bytes, sample) in all_matches {
            let name = |key: &Vec<u8>| match scope {
                Scope::Cache => self.keys.user_key(key).to_owned(),
                Scope::Redis => String::from_utf8_lossy(&key[..key.len().min(1024)]).into_owned(),
            };
            let changed = if matches!(effect, Effect::Count) { 0 } else { matched };
            tally.add(Tally { scanned: 0, matched, changed, bytes, sample: sample.iter().map(name).collect() });
        }
        Ok(tally)
    }
}
