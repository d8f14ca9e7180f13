//! Estimates what holds Redis's memory, from a sample of this namespace's keys.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use redis::{FromRedisValue, cmd};

use super::Reports;
use crate::{
    domain::{
        findings::memory::{HolderKind, Holders},
        time::deadline::Deadline,
    },
    redis::{
        client::Lane,
        fault::{Fault, refuse_errors},
        lane::ROUND_WEIGHT,
        node::Node,
        slot::slot,
        topology::Routes,
    },
    store::{
        error::Result,
        format::{header::Header, protocol::Flag},
        reads::heads::heads,
    },
};

/// With the longest names, a page fits in a round.
const PAGE_KEYS: usize = 400;
/// Over all primaries.
const SAMPLE_PAGES: usize = 12;
/// What Redis spends on a key besides its name and value.
const KEY_OVERHEAD: usize = 80;
/// What it spends on a row of `due` besides the name.
const ROW_OVERHEAD: usize = 100;
/// However many writes are refused, the sample is taken this often at most.
const EXPLANATION_LASTS: Duration = Duration::from_secs(5);
const EXPLAIN_WITHIN: Duration = Duration::from_secs(1);
/// How long a refused write counts as "now" for the findings.
const FULL_LATELY: Duration = Duration::from_secs(30);

impl Reports {
    /// The detail for a write that found no room. It names no key or prefix, since any caller may see it.
    pub async fn explain_full(&self) -> String {
        *self.shared.last_full.lock() = Some(Instant::now());
        let mut sampled_at = self.shared.sampled_at.lock().await;
        if sampled_at.is_none_or(|time| time.elapsed() > EXPLANATION_LASTS) {
            let _ = tokio::time::timeout(EXPLAIN_WITHIN, self.holders()).await;
            *sampled_at = Some(Instant::now());
        }
        let holders = self.shared.last_holders.lock();
        format!("Redis has no room and nothing that it may evict.{holders} To raise its limit, see /v1/admin/eviction.")
    }

    pub(super) fn was_full(&self) -> bool {
        self.shared.last_full.lock().is_some_and(|last| last.elapsed() < FULL_LATELY)
    }

    pub async fn holders(&self) -> Result<Holders> {
        let routes = self.namespace.redis.topology.routes()?;
        let mut kinds = BTreeMap::from([(HolderKind::Events, self.events.bytes().await?)]);
        let mut used = 0;
        for (used_here, sample) in try_join_all(routes.primaries.iter().map(|node| self.sample(&routes, node))).await? {
            used += used_here;
            for (kind, bytes) in sample {
                *kinds.entry(kind).or_default() += bytes;
            }
        }
        let holders = Holders::new(kinds, used);
        *self.shared.last_holders.lock() = holders.in_words();
        Ok(holders)
    }

    /// One primary's memory in use, and the bytes that each sampled key stands for.
    async fn sample(&self, routes: &Routes, node: &Node) -> Result<(u64, Vec<(HolderKind, u64)>)> {
        let (mut keys, factor) = self.first_keys(node, SAMPLE_PAGES.div_ceil(routes.primaries.len())).await?;
        keys.sort_by_cached_key(|key| (slot(key), key.clone()));
        keys.dedup();
        let mut sample = Vec::new();
        let runs: Vec<_> =
            keys.chunk_by(|left, right| slot(left) == slot(right)).flat_map(|run| run.chunks(PAGE_KEYS)).collect();
        for run in runs {
            let weighed =
                run.iter().zip(heads(&self.namespace, run, false).await?).filter_map(|(key, head)| weigh(key, &head));
            sample.extend(weighed.map(|(kind, bytes)| (kind, (bytes as f64 * factor) as u64)));
        }
        Ok((self.namespace.redis.info(routes, node).await?.number("used_memory").unwrap_or(0), sample))
    }

    /// The entries and idempotency records on the first pages, and the factor to scale them by.
    async fn first_keys(&self, node: &Node, pages: usize) -> Result<(Vec<Vec<u8>>, f64)> {
        let redis = &self.namespace.redis;
        let glob = self.namespace.keys.entry_glob("*").replace("}e:", "}[ei]:");
        let (mut keys, mut cursor) = (Vec::new(), 0_u64);
        for _ in 0..pages {
            let scan = cmd("SCAN").arg((cursor, "MATCH", &glob, "COUNT", PAGE_KEYS)).take();
            let mut replies = redis.send(node, Lane::Scan(ROUND_WEIGHT), vec![scan]).await.map_err(Fault::for_read)?;
            refuse_errors(&replies)?;
            let page: Vec<Vec<u8>>;
            (cursor, page) = FromRedisValue::from_redis_value(replies.swap_remove(0))?;
            keys.extend(page);
            if cursor == 0 {
                return Ok((keys, 1.0));
            }
        }
        let all: u64 = redis.query_node(node, cmd("DBSIZE")).await?;
        Ok((keys, (all as f64 / (pages * PAGE_KEYS) as f64).max(1.0)))
    }
}

/// A key's kind and its bytes in Redis. `None` if it has gone, or cannot be read.
fn weigh(redis_key: &[u8], head: &[u8]) -> Option<(HolderKind, usize)> {
    let header = Header::decode(head).ok()??;
    let fixed = header.fixed;
    let kind = match () {
        () if fixed.has(Flag::Receipt) => HolderKind::IdempotencyRecords,
        () if fixed.has(Flag::Counter) => HolderKind::Counters,
        () if fixed.deadline == Deadline::NEVER => HolderKind::PermanentEntries,
        () if fixed.has(Flag::Notify) => HolderKind::NotifyEntries,
        () => HolderKind::ExpiringEntries,
    };
    let has_row = kind != HolderKind::ExpiringEntries && fixed.deadline != Deadline::NEVER;
    let row = if has_row { ROW_OVERHEAD + redis_key.len() } else { 0 };
    Some((kind, KEY_OVERHEAD + redis_key.len() + header.length() + fixed.size + row))
}
