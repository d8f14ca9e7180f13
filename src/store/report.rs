//! Gathers what the eviction report and the forecast show.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use futures_util::{TryStreamExt, future::try_join_all};
use redis::{FromRedisValue, Value, cmd};

use super::{
    Result, Store, Walk,
    command::Lane,
    header::{Header, LEASE},
    keys,
    lane::KEY_WEIGHT,
    node::Node,
    slice::Slice,
    topology::Routes,
    walk::Source,
};
use crate::domain::{
    Millis, eviction,
    forecast::{Amount, Forecast},
    sweep::{
        Scope, {self},
    },
    time::deadline::Deadline,
};

const FORECAST_SAMPLE: usize = 100_000;
const PREFIX_SAMPLE: usize = 20_000;
const TOP_PREFIXES: usize = 20;
/// Once past its sample size in keys visited, a walk that finds few matches stops after this long.
const TIME_LIMIT: Duration = Duration::from_millis(600);

impl Store {
    pub async fn describe_nodes(&self) -> Result<Vec<eviction::Node>> {
        let routes = self.topology.routes()?;
        try_join_all(routes.primaries.iter().map(|node| self.describe_node(&routes, node))).await
    }

    async fn describe_node(&self, routes: &Routes, node: &Node) -> Result<eviction::Node> {
        let info = self.info(routes, node).await?;
        let clock_ahead_ms = info.number::<Millis>("server_time_usec").map(|micros| micros / 1000 - self.clock.now());
        let samples =
            self.query_node::<(String, u64)>(node, cmd("CONFIG").arg(("GET", "maxmemory-samples")).take()).await;
        Ok(eviction::Node {
            maxmemory_samples: samples.ok().map(|(_, samples)| samples),
            evicting: node.health.lock().evicted_within(Duration::from_secs(60)),
            clock_ahead_ms,
            ..info.describe(&node.address, node.server.redis_settings().db())
        })
    }

    /// A key's prefix runs to its first `:` or `/`.
    pub async fn top_prefixes(&self) -> Result<Vec<(String, Amount)>> {
        let (mut prefixes, now) = (HashMap::<String, Amount>::new(), self.clock.now());
        let count = |redis_key: &[u8], deadline: Deadline, bytes| {
            let key = self.keys.user_key(redis_key);
            if !deadline.has_passed(now) {
                prefixes.entry(key[..key.find([':', '/']).map_or(0, |end| end + 1)].to_owned()).or_default().add(bytes);
            }
        };
        let factor = self.sample(&Source::Entries("*".into()), PREFIX_SAMPLE, count).await?.unwrap_or(1.0);
        let mut top: Vec<_> = prefixes.into_iter().map(|(prefix, amount)| (prefix, amount.scaled(factor))).collect();
        top.sort_by(|left, right| (right.1.bytes, right.1.keys, &left.0).cmp(&(left.1.bytes, left.1.keys, &right.0)));
        top.truncate(TOP_PREFIXES);
        Ok(top)
    }

    /// Fills in the forecast. False if it is scaled up from a sample.
    pub async fn forecast(&self, scope: Scope, pattern: String, forecast: &mut Forecast) -> Result<bool> {
        let source = Source::of(scope, &sweep::Source::Pattern(pattern));
        let factor = self.sample(&source, FORECAST_SAMPLE, |_, deadline, bytes| forecast.add(deadline, bytes)).await?;
        forecast.scale(factor.unwrap_or(1.0));
        Ok(factor.is_none())
    }

    /// Visits keys in hash order, which is as good as random. If it stops early, returns the factor to scale by.
    async fn sample(
        &self,
        source: &Source,
        size: usize,
        mut visit: impl FnMut(&[u8], Deadline, u64),
    ) -> Result<Option<f64>> {
        let (mut seen, hasher, started) = (HashSet::new(), RandomState::new(), Instant::now());
        let measured =
            self.slices(source, Walk::default(), usize::MAX).map_ok(|slice| self.measure_slice(source, slice));
        let mut measured = std::pin::pin!(measured.try_buffered(2));
        while let Some((slice, measures)) = measured.try_next().await? {
            for (key, measure) in slice.keys.iter().zip(measures) {
                if let Some((deadline, bytes)) = measure.filter(|_| seen.insert(hasher.hash_one(key))) {
                    visit(key, deadline, bytes);
                }
            }
            let Some(Walk { visited, .. }) = slice.resume else { break };
            if seen.len() > size || (visited > 2 * size as u64 && started.elapsed() > TIME_LIMIT) {
                return Ok(Some((self.extent(source).await? as f64 / visited.max(1) as f64).max(1.0)));
            }
        }
        Ok(None)
    }

    async fn measure_slice(&self, source: &Source, slice: Slice) -> Result<(Slice, Vec<Option<(Deadline, u64)>>)> {
        let runs: Vec<_> = self.by_slot(&slice.keys)?.map(|run| self.measure_run(source, run)).collect();
        let measures = try_join_all(runs).await?.concat();
        Ok((slice, measures))
    }

    /// Each key's deadline and size: an entry's body, or all the memory of another program's key.
    async fn measure_run(&self, source: &Source, run: &[Vec<u8>]) -> Result<Vec<Option<(Deadline, u64)>>> {
        if let Source::Entries(_) = source {
            let measure = |head: Vec<u8>| {
                let fixed = Header::decode(&head)?.map(|header| header.fixed).filter(|fixed| fixed.flags != LEASE);
                Ok(fixed.map(|fixed| (fixed.deadline, fixed.size as u64)))
            };
            return self.heads(run, false).await?.into_iter().map(measure).collect();
        }
        let ask = |key| [cmd("PTTL").arg(key).take(), cmd("MEMORY").arg("USAGE").arg(key).take()];
        let lane = Lane::Scan(run.len() * KEY_WEIGHT);
        let replies = self.read(keys::slot(&run[0]), lane, || run.iter().flat_map(ask).collect()).await?;
        let now = self.clock.now();
        let measure = |(left, bytes): (Millis, Option<u64>)| match left {
            -2 => None,
            -1 => Some((Deadline::NEVER, bytes?)),
            _ => Some((Deadline(now.saturating_add(left).min(Deadline::NEVER.0 - 1)), bytes?)),
        };
        Ok(Vec::from_redis_value(Value::Array(replies))?.into_iter().map(measure).collect())
    }
}
