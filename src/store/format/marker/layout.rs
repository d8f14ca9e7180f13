//! How many partitions a namespace's keys lie in. It is settled when the namespace is first used, and stays so when the
//! keys are moved to another kind of deployment.

use redis::cmd;

use crate::{
    redis::{
        discovery::{Attempt, Found},
        topology::Routes,
    },
    store::format::keys::{CLUSTER_PARTITIONS, Keyspace, Partition},
};

const KEYS_A_PAGE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// One partition, as on a single primary.
    Whole,
    /// Many, as on a Cluster.
    Spread,
}

impl Layout {
    pub fn partitions(self) -> usize {
        match self {
            Self::Whole => 1,
            Self::Spread => CLUSTER_PARTITIONS,
        }
    }

    pub fn with_partitions(count: &str) -> Option<Self> {
        [Self::Whole, Self::Spread].into_iter().find(|layout| count.parse() == Ok(layout.partitions()))
    }

    /// Works out the layout of a namespace that has no record of it, from the names of at most `most_keys` of each
    /// primary's keys. Keys of both layouts mean that it has been used since it was moved, in the deployment's own.
    pub async fn infer(attempt: &Attempt<'_>, routes: &Routes, keys: &Keyspace, most_keys: usize) -> Found<Self> {
        let native = if routes.cluster { Self::Spread } else { Self::Whole };
        let mut scans: Vec<_> = routes.primaries.iter().map(|node| (node, 0)).collect();
        let (mut shown, mut has_rules) = (Vec::new(), false);
        for _ in 0..most_keys / KEYS_A_PAGE {
            for (node, cursor) in &mut scans {
                let scan = cmd("SCAN").arg(*cursor).arg(("MATCH", keys.glob(), "COUNT", KEYS_A_PAGE)).take();
                let ((next, names),): ((u64, Vec<Vec<u8>>),) = attempt.ask(node, vec![scan]).await?;
                shown.extend(names.iter().filter_map(|name| Self::shown_by(name, keys)));
                has_rules |= names.iter().any(|name| name == keys.home().rules.as_bytes());
                *cursor = next;
            }
            scans.retain(|&(_, cursor)| cursor != 0);
            match shown.first() {
                Some(_) if shown.contains(&native) => return Ok(native),
                Some(&other) => return Ok(other),
                None => {}
            }
        }
        // Every partition has a copy of the group rules, so a lone copy means a lone partition.
        Ok(if has_rules && scans.is_empty() { Self::Whole } else { native })
    }

    /// The only layout that could have given a key this name, if there is just one.
    fn shown_by(redis_key: &[u8], keys: &Keyspace) -> Option<Self> {
        if !redis_key.starts_with(keys.home().prefix.as_bytes()) {
            return Some(Self::Spread);
        }
        let is_entry = redis_key.starts_with(keys.home().entry_prefix.as_bytes());
        (is_entry && Partition::of(keys.user_key(redis_key), CLUSTER_PARTITIONS) != Partition::HOME)
            .then_some(Self::Whole)
    }
}
