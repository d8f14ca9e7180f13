//! The one walker: resumable pages of keys from a pattern, a Redis set or a group.

use std::hash::{DefaultHasher, Hash, Hasher};

use redis::{FromRedisValue, cmd};
use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        name::Name,
        sweep::{self, Scope},
    },
    redis::{
        client::{Lane, Retry},
        fault::{Fault, refuse_errors},
        info::Info,
        lane::{KEY_WEIGHT, ROUND_WEIGHT},
        slot::slot,
        topology::Routes,
    },
    store::{
        error::{Result, StoreError},
        format::{
            keys::{Partition, PartitionKeys, is_curfews},
            row::{Row, RowRange},
        },
        namespace::Namespace,
    },
};

#[derive(Clone, Debug)]
pub enum KeySource {
    /// Entries whose keys match a glob.
    Entries(String),
    /// All entries, and the results that are kept for idempotency keys.
    EntriesAndReceipts,
    /// Other programs' keys that match a glob.
    Foreign(String),
    /// Other programs' keys that a Redis set names.
    Set(String),
    Group(Name),
}

impl KeySource {
    pub fn of(scope: Scope, source: &sweep::Source) -> Self {
        match (scope, source.clone()) {
            (_, sweep::Source::Set(set)) => Self::Set(set),
            (Scope::Cache, sweep::Source::Pattern(pattern)) => Self::Entries(pattern),
            (Scope::Redis, sweep::Source::Pattern(pattern)) => Self::Foreign(pattern),
        }
    }
}

/// How far a walk has come. The default is its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Walk {
    /// The primary, or for a group the partition.
    #[serde(rename = "p")]
    part: usize,
    #[serde(rename = "c")]
    cursor: u64,
    /// For a group, the last key passed.
    #[serde(rename = "a", default, skip_serializing_if = "Option::is_none")]
    after: Option<String>,
    /// Tells whether the partitions have moved since the walk began.
    #[serde(rename = "l")]
    layout: u32,
    /// Tells whether the cursor still belongs to the same process.
    #[serde(rename = "s")]
    server: u32,
    /// About how many keys Redis has looked at, matching or not.
    #[serde(rename = "v")]
    pub visited: u64,
}

pub struct Page {
    /// Redis keys, each once, with those of one slot together. The page may be empty.
    pub keys: Vec<Vec<u8>>,
    /// `None` at the end.
    pub next: Option<Walk>,
}

/// The longest Redis key of an entry, or row of a group, as a reply carries it. Other programs' keys have no limit,
/// and are taken to be no longer.
const NAME_BYTES: usize = 1536;

/// `SCAN` finishes the bucket that it is in, and `SSCAN` gives a small set whole, so a page can exceed its count. It
/// weighs at least a round, so that Redis serves others between two pages.
fn page_lane(count: usize) -> Lane {
    const MOST_EXTRA_KEYS: usize = 128;
    Lane::Scan(((count + MOST_EXTRA_KEYS) * NAME_BYTES).max(ROUND_WEIGHT))
}

fn stamp(of: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish() as u32
}

impl Walk {
    /// The same place in a group as if the page had ended at this key.
    pub(super) fn within_group(&self, key: &str) -> Self {
        Self { after: Some(key.to_owned()), ..self.clone() }
    }

    pub(super) fn ends_like(&self, other: &Self) -> bool {
        (self.part, self.cursor) == (other.part, other.cursor)
    }
}

#[derive(Clone, Copy)]
pub struct Walker<'a> {
    pub namespace: &'a Namespace,
}

impl Walker<'_> {
    /// Every key that is there throughout the walk is on some page; a few may be on two.
    pub async fn page(&self, source: &KeySource, walk: &Walk, count: usize) -> Result<Page> {
        let mut page = match source {
            KeySource::Entries(pattern) => self.scan(&self.namespace.keys.entry_glob(pattern), walk, count).await?,
            KeySource::EntriesAndReceipts => {
                self.scan(&self.namespace.keys.glob().replace('*', "[ei]:*"), walk, count).await?
            }
            KeySource::Foreign(pattern) => self.scan(pattern, walk, count).await?,
            KeySource::Set(set) => self.scan_set(set, walk, count).await?,
            KeySource::Group(group) => return self.group_page(group, walk, count).await,
        };
        page.keys.sort_unstable();
        page.keys.dedup();
        if matches!(source, KeySource::Foreign(_) | KeySource::Set(_)) {
            page.keys.retain(|key| !is_curfews(key));
            if self.namespace.redis.topology.with_routes(|routes| routes.cluster)? {
                page.keys.sort_by_cached_key(|key| slot(key));
            }
        }
        Ok(page)
    }

    /// About how many keys a whole walk visits.
    pub async fn extent(&self, source: &KeySource) -> Result<u64> {
        if let KeySource::Set(set) = source {
            return Ok(self
                .namespace
                .redis
                .query(slot(set.as_bytes()), Lane::Quick, cmd("SCARD").arg(set).take())
                .await?);
        }
        let mut total = 0;
        for node in &self.namespace.redis.topology.routes()?.primaries {
            total += self.namespace.redis.query_node::<u64>(node, cmd("DBSIZE")).await?;
        }
        Ok(total)
    }

    /// A cursor means nothing to a restarted or promoted server, and a partition that moves can slip from a primary
    /// not yet walked to one already walked. Either sends the walk back to its start.
    async fn scan(&self, glob: &str, walk: &Walk, count: usize) -> Result<Page> {
        let routes = self.namespace.redis.topology.routes()?;
        let layout = self.layout(&routes)?;
        let restart = Page { keys: Vec::new(), next: Some(Walk::default()) };
        let Some(node) = routes.primaries.get(walk.part).filter(|_| *walk == Walk::default() || walk.layout == layout)
        else {
            return Ok(restart);
        };
        let server = async || {
            Ok::<_, StoreError>(stamp(
                Info(self.namespace.redis.query_node(node, cmd("INFO").arg("server").take()).await?).text("run_id"),
            ))
        };
        let mut next = Walk { layout, visited: walk.visited + count as u64, ..walk.clone() };
        if walk.cursor == 0 {
            next.server = server().await?;
        }
        let scan = cmd("SCAN").arg(walk.cursor).arg("MATCH").arg(glob).arg("COUNT").arg(count).take();
        let mut replies =
            self.namespace.redis.send(node, page_lane(count), vec![scan]).await.map_err(Fault::for_read)?;
        refuse_errors(&replies)?;
        let keys;
        (next.cursor, keys) = FromRedisValue::from_redis_value(replies.swap_remove(0))?;
        if next.cursor != 0 {
            return Ok(Page { keys, next: Some(next) });
        }
        if (walk.cursor != 0 && server().await? != next.server) || !self.holds_still(&routes, walk.part).await? {
            return Ok(restart);
        }
        next.part += 1;
        Ok(Page { keys, next: (next.part < routes.primaries.len()).then_some(next) })
    }

    /// A number that changes when any partition moves to another primary.
    fn layout(&self, routes: &Routes) -> Result<u32> {
        let owners = self.namespace.partitions()?.map(|partition| routes.owner(self.namespace.keys.of(partition).slot));
        Ok(stamp((routes.primaries.len(), owners.collect::<Vec<_>>())))
    }

    /// Waits until none of a primary's partitions is on the move. False if they now lie elsewhere.
    async fn holds_still(&self, routes: &Routes, primary: usize) -> Result<bool> {
        let mut retry = Retry::default();
        if !routes.cluster {
            return Ok(true);
        }
        loop {
            let all = self.namespace.partitions()?.map(|partition| self.namespace.keys.of(partition));
            let held = all.filter(|names| routes.owner(names.slot) == primary);
            // Redis redirects a question about a missing key from the moment that its slot starts to move.
            let probes =
                held.map(|names| cmd("EXISTS").arg(names.named("absent")).take()).chain([cmd("PING")]).collect();
            let replies = self
                .namespace
                .redis
                .send(&routes.primaries[primary], Lane::Quick, probes)
                .await
                .map_err(Fault::for_read)?;
            match refuse_errors(&replies) {
                _ if self.namespace.redis.topology.with_routes(|now| self.layout(now))?? != self.layout(routes)? => {
                    return Ok(false);
                }
                Ok(()) => return Ok(true),
                Err(error) => retry.pause(&self.namespace.redis, error.to_string()).await?,
            }
        }
    }

    async fn scan_set(&self, set: &str, walk: &Walk, count: usize) -> Result<Page> {
        let scan = cmd("SSCAN").arg(set).arg(walk.cursor).arg("COUNT").arg(count).take();
        let (cursor, keys): (u64, Vec<Vec<u8>>) =
            self.namespace.redis.query(slot(set.as_bytes()), page_lane(count), scan).await?;
        let next = Walk { cursor, visited: walk.visited + keys.len() as u64, ..Walk::default() };
        Ok(Page { keys, next: (cursor != 0).then_some(next) })
    }

    async fn group_page(&self, group: &Name, walk: &Walk, count: usize) -> Result<Page> {
        let partitions = self.namespace.partition_count()?;
        if walk.part >= partitions {
            return Ok(Page { keys: Vec::new(), next: None });
        }
        let names = self.namespace.keys.of(Partition(walk.part));
        let after = walk.after.as_ref().map(|key| names.entry(key));
        let rows =
            member_rows(self.namespace, names, RowRange::OfGroup { group, after: after.as_deref() }, count).await?;
        let mut keys: Vec<_> = rows.iter().map(|row| row.key().to_vec()).collect();
        keys.dedup();
        let next = match keys.last() {
            Some(last) if rows.len() == count => Some(walk.within_group(self.namespace.keys.user_key(last))),
            _ => Some(Walk { part: walk.part + 1, ..Walk::default() }).filter(|next| next.part < partitions),
        };
        Ok(Page { keys, next })
    }
}

pub async fn member_rows(
    namespace: &Namespace,
    names: &PartitionKeys,
    range: RowRange<'_>,
    count: usize,
) -> Result<Vec<Row>> {
    let read = cmd("ZRANGE").arg(&names.members).arg(range.bounds()).arg(("BYLEX", "LIMIT", 0, count)).take();
    let rows: Vec<Vec<u8>> =
        namespace.redis.query(names.slot, Lane::Scan(KEY_WEIGHT + count * NAME_BYTES), read).await?;
    Ok(rows.into_iter().map(Row::new).collect())
}
