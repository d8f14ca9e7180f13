//! The names of Curfew's keys in Redis, and the Cluster slots that they fall in.
//!
//! Every name is `curfew:<namespace>:{<tag>}<rest>`. The tag puts an entry in one slot with its partition's indexes.

use crate::{
    domain::name::is_namespace,
    redis::slot::{SLOTS, crc, slot},
};

/// Part of the stored format: another number would look for entries in other places.
pub const CLUSTER_PARTITIONS: usize = 64;
const ROOT: &str = "curfew:";
const ENTRY: &str = "e:";

/// A share of the entries, with indexes of its own in the same slot. A namespace that began on a single server
/// has one, and one that began on a Cluster 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition(pub usize);

impl Partition {
    /// Holds the event log and the records of sweeps, schedules and webhooks.
    pub const HOME: Self = Self(0);

    pub fn of(key: &str, partitions: usize) -> Self {
        if partitions == 1 { Self::HOME } else { Self(usize::from(crc(key.as_bytes())) % partitions) }
    }
}

/// The Redis names of one partition's keys.
pub struct PartitionKeys {
    pub slot: u16,
    pub prefix: String,
    pub entry_prefix: String,
    /// A hash: the outbox's last id, the log's last trimmed id and the last closed period.
    pub state: String,
    /// A sorted set of the deadlines of keys that have no Redis TTL.
    pub due: String,
    /// A sorted set with a row for each group of each entry.
    pub members: String,
    /// A stream of events.
    pub outbox: String,
    /// A hash of group rules. Each partition has a copy, so that a write can check its rules as it applies.
    pub rules: String,
}

impl PartitionKeys {
    /// The keys that every script on entries takes first, in the order that `lua/lib/entry.lua` names them.
    pub fn indexes(&self) -> [&str; 5] {
        [&self.state, &self.due, &self.members, &self.outbox, &self.rules]
    }

    pub fn entry(&self, key: &str) -> String {
        [&self.entry_prefix, key].concat()
    }

    pub fn named(&self, rest: &str) -> String {
        [&self.prefix, rest].concat()
    }
}

pub struct Keyspace {
    namespace: String,
    partitions: Vec<PartitionKeys>,
}

impl Keyspace {
    pub fn new(namespace: &str) -> Self {
        let tags: Vec<_> = (0..1000).map(|number| format!("{number:03}")).collect();
        let partitions = (0..CLUSTER_PARTITIONS).map(|partition| {
            // One tag from each 64th of the slots, so that primaries get equal shares.
            let share = |tag: &&String| usize::from(slot(tag.as_bytes())) * CLUSTER_PARTITIONS / usize::from(SLOTS);
            let tag = tags.iter().find(|tag| share(tag) == partition).expect("three digits reach every share");
            let prefix = format!("{ROOT}{namespace}:{{{tag}}}");
            let named = |rest: &str| format!("{prefix}{rest}");
            PartitionKeys {
                slot: slot(tag.as_bytes()),
                entry_prefix: named(ENTRY),
                state: named("state"),
                due: named("due"),
                members: named("members"),
                outbox: named("events"),
                rules: named("rules"),
                prefix,
            }
        });
        Self { namespace: namespace.to_owned(), partitions: partitions.collect() }
    }

    pub fn of(&self, partition: Partition) -> &PartitionKeys {
        &self.partitions[partition.0]
    }

    pub fn home(&self) -> &PartitionKeys {
        self.of(Partition::HOME)
    }

    /// The partition of one of this namespace's keys.
    pub fn holding(&self, redis_key: &[u8]) -> &PartitionKeys {
        self.of(Partition(usize::from(slot(redis_key)) * CLUSTER_PARTITIONS / usize::from(SLOTS)))
    }

    /// The caller's key within an entry's Redis key.
    pub fn user_key<'a>(&self, redis_key: &'a [u8]) -> &'a str {
        let key = redis_key.get(self.home().entry_prefix.len()..).unwrap_or_default();
        str::from_utf8(key).unwrap_or_default()
    }

    /// A Redis glob for all of the namespace's keys.
    pub fn glob(&self) -> String {
        format!("{ROOT}{}:{{???}}*", self.namespace)
    }

    /// A Redis glob for the entries whose keys match `pattern`.
    pub fn entry_glob(&self, pattern: &str) -> String {
        format!("{ROOT}{}:{{???}}{ENTRY}{pattern}", self.namespace)
    }
}

/// A glob for all that starts with `prefix`, in which no character is special.
pub fn prefix_glob(prefix: &str) -> String {
    let escaped = prefix.chars().flat_map(|next| r"*?[]\".contains(next).then_some('\\').into_iter().chain([next]));
    escaped.chain(['*']).collect()
}

/// Whether a key belongs to any Curfew namespace.
pub fn is_curfews(redis_key: &[u8]) -> bool {
    let Some(rest) = redis_key.strip_prefix(ROOT.as_bytes()) else { return false };
    let (namespace, tag) = rest.split_at(rest.iter().position(|&byte| byte == b'{').unwrap_or(0));
    namespace.strip_suffix(b":").is_some_and(is_namespace) && tag.get(4) == Some(&b'}')
}
