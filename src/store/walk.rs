//! The one walker: resumable pages of keys from a pattern, a Redis set or a group.

use std::hash::{DefaultHasher, Hash, Hasher};

use redis::{FromRedisValue, cmd};
use serde::{Deserialize, Serialize};

use super::{
    Partition, Result, Store, StoreError,
    command::{Lane, Patience, refuse_errors},
    error::Fault,
    group_index::Rows,
    info::Info,
    keys::{
        is_curfews, {self},
    },
    lane::ROUND_WEIGHT,
    topology::Routes,
};
use crate::domain::name::Name;

#[derive(Clone, Debug)]
pub enum Source {
    /// Entries whose keys match a glob.
    Entries(String),
    /// Other programs' keys that match a glob.
    Foreign(String),
    /// Other programs' keys that a Redis set names.
    Set(String),
    Group(Name),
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

impl Store {
    /// Every key that is there throughout the walk is on some page; a few may be on two.
    pub(super) async fn page(&self, source: &Source, walk: &Walk, count: usize) -> Result<Page> {
        let mut page = match source {
            Source::Entries(pattern) => self.scan(&self.keys.entry_glob(pattern), walk, count).await?,
            Source::Foreign(pattern) => self.scan(pattern, walk, count).await?,
            Source::Set(set) => self.scan_set(set, walk, count).await?,
            Source::Group(group) => return self.group_page(group, walk, count).await,
        };
        page.keys.sort_unstable();
        page.keys.dedup();
        if !matches!(source, Source::Entries(_)) {
            page.keys.retain(|key| !is_curfews(key));
            if self.topology.with_routes(|routes| routes.cluster)? {
                page.keys.sort_by_cached_key(|key| keys::slot(key));
            }
        }
        Ok(page)
    }

    /// About how many keys a whole walk visits.
    pub(super) async fn extent(&self, source: &Source) -> Result<u64> {
        if let Source::Set(set) = source {
            return self.query(keys::slot(set.as_bytes()), Lane::Quick, cmd("SCARD").arg(set).take()).await;
        }
        let mut total = 0;
        for node in &self.topology.routes()?.primaries {
            total += self.query_node::<u64>(node, cmd("DBSIZE")).await?;
        }
        Ok(total)
    }

    /// A cursor means nothing to a restarted or promoted server, and a partition that moves can slip from a primary
    /// not yet walked to one already walked. Either sends the walk back to its start.
    async fn scan(&self, glob: &str, walk: &Walk, count: usize) -> Result<Page> {
        let routes = self.topology.routes()?;
        let layout = self.layout(&routes);
        let restart = Page { keys: Vec::new(), next: Some(Walk::default()) };
        let Some(node) = routes.primaries.get(walk.part).filter(|_| *walk == Walk::default() || walk.layout == layout)
        else {
            return Ok(restart);
        };
        let server = async || {
            Ok::<_, StoreError>(stamp(
                Info(self.query_node(node, cmd("INFO").arg("server").take()).await?).text("run_id"),
            ))
        };
        let mut next = Walk { layout, visited: walk.visited + count as u64, ..walk.clone() };
        if walk.cursor == 0 {
            next.server = server().await?;
        }
        let scan = cmd("SCAN").arg(walk.cursor).arg("MATCH").arg(glob).arg("COUNT").arg(count).take();
        let mut replies = self.send(node, Lane::Scan(ROUND_WEIGHT), vec![scan]).await.map_err(Fault::for_read)?;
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

    fn layout(&self, routes: &Routes) -> u32 {
        let owners = (0..routes.partitions()).map(|partition| routes.owner(self.keys.of(Partition(partition)).slot));
        stamp((routes.primaries.len(), owners.collect::<Vec<_>>()))
    }

    /// Waits until none of a primary's partitions is on the move. False if they now lie elsewhere.
    async fn holds_still(&self, routes: &Routes, primary: usize) -> Result<bool> {
        let mut patience = Patience::default();
        if !routes.cluster {
            return Ok(true);
        }
        loop {
            let all = (0..routes.partitions()).map(|partition| self.keys.of(Partition(partition)));
            let held = all.filter(|names| routes.owner(names.slot) == primary);
            // Redis redirects a question about a missing key from the moment that its slot starts to move.
            let probes =
                held.map(|names| cmd("EXISTS").arg(names.named("absent")).take()).chain([cmd("PING")]).collect();
            let replies = self.send(&routes.primaries[primary], Lane::Quick, probes).await.map_err(Fault::for_read)?;
            match refuse_errors(&replies) {
                _ if self.topology.with_routes(|now| self.layout(now))? != self.layout(routes) => return Ok(false),
                Ok(()) => return Ok(true),
                Err(error) => patience.wait(self, error.to_string()).await?,
            }
        }
    }

    async fn scan_set(&self, set: &str, walk: &Walk, count: usize) -> Result<Page> {
        let scan = cmd("SSCAN").arg(set).arg(walk.cursor).arg("COUNT").arg(count).take();
        let (cursor, keys): (u64, Vec<Vec<u8>>) =
            self.query(keys::slot(set.as_bytes()), Lane::Scan(ROUND_WEIGHT), scan).await?;
        let next = Walk { cursor, visited: walk.visited + keys.len() as u64, ..Walk::default() };
        Ok(Page { keys, next: (cursor != 0).then_some(next) })
    }

    async fn group_page(&self, group: &Name, walk: &Walk, count: usize) -> Result<Page> {
        let partitions = self.topology.with_routes(Routes::partitions)?;
        if walk.part >= partitions {
            return Ok(Page { keys: Vec::new(), next: None });
        }
        let names = self.keys.of(Partition(walk.part));
        let after = walk.after.as_ref().map(|key| names.entry(key));
        let rows = self.member_rows(names, Rows::OfGroup { group, after: after.as_deref() }, count).await?;
        let mut keys: Vec<_> = rows.iter().map(|row| row.key().to_vec()).collect();
        keys.dedup();
        let next = match keys.last() {
            Some(last) if rows.len() == count => Some(walk.within_group(self.keys.user_key(last))),
            _ => Some(Walk { part: walk.part + 1, ..Walk::default() }).filter(|next| next.part < partitions),
        };
        Ok(Page { keys, next })
    }
}
