//! Gathers what the eviction report and the forecast show.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use redis::cmd;

use super::{
    error::Result,
    namespace::Namespace,
    scan::walk::{KeySource, Walker},
};
use crate::{
    domain::{
        Millis,
        eviction::NodeReport,
        forecast::{Amount, Forecast},
        sweep::{self, Scope},
        time::deadline::Deadline,
    },
    redis::{node::Node, topology::Routes},
};

const FORECAST_SAMPLE: usize = 100_000;
const PREFIX_SAMPLE: usize = 20_000;
const TOP_PREFIXES: usize = 20;

pub struct Reports {
    namespace: Arc<Namespace>,
}

impl Reports {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self { namespace: namespace.clone() }
    }

    pub async fn describe_nodes(&self) -> Result<Vec<NodeReport>> {
        let routes = self.namespace.redis.topology.routes()?;
        try_join_all(routes.primaries.iter().map(|node| self.describe_node(&routes, node))).await
    }

    async fn describe_node(&self, routes: &Routes, node: &Node) -> Result<NodeReport> {
        let info = self.namespace.redis.info(routes, node).await?;
        let clock_ahead_ms =
            info.number::<Millis>("server_time_usec").map(|micros| micros / 1000 - self.namespace.now());
        let samples = self
            .namespace
            .redis
            .query_node::<(String, u64)>(node, cmd("CONFIG").arg(("GET", "maxmemory-samples")).take())
            .await;
        Ok(NodeReport {
            maxmemory_samples: samples.ok().map(|(_, samples)| samples),
            evicting: node.health.lock().evicted_within(Duration::from_secs(60)),
            clock_ahead_ms,
            ..info.describe(&node.address, node.server.redis_settings().db())
        })
    }

    /// A key's prefix runs to its first `:` or `/`.
    pub async fn top_prefixes(&self) -> Result<Vec<(String, Amount)>> {
        let mut prefixes = HashMap::<String, Amount>::new();
        let now = self.namespace.now();
        let count = |redis_key: &[u8], deadline: Deadline, bytes| {
            let key = self.namespace.keys.user_key(redis_key);
            if !deadline.has_passed(now) {
                prefixes.entry(key[..key.find([':', '/']).map_or(0, |end| end + 1)].to_owned()).or_default().add(bytes);
            }
        };
        let factor = Walker { namespace: &self.namespace }
            .sample(&KeySource::Entries("*".into()), PREFIX_SAMPLE, count)
            .await?
            .unwrap_or(1.0);
        let mut top: Vec<_> = prefixes.into_iter().map(|(prefix, amount)| (prefix, amount.scaled(factor))).collect();
        top.sort_by(|left, right| (right.1.bytes, right.1.keys, &left.0).cmp(&(left.1.bytes, left.1.keys, &right.0)));
        top.truncate(TOP_PREFIXES);
        Ok(top)
    }

    /// Fills in the forecast. False if it is scaled up from a sample.
    pub async fn forecast(&self, scope: Scope, pattern: String, forecast: &mut Forecast) -> Result<bool> {
        let source = KeySource::of(scope, &sweep::Source::Pattern(pattern));
        let factor = Walker { namespace: &self.namespace }
            .sample(&source, FORECAST_SAMPLE, |_, deadline, bytes| forecast.add(deadline, bytes))
            .await?;
        forecast.scale(factor.unwrap_or(1.0));
        Ok(factor.is_none())
    }
}
