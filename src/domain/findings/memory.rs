//! What holds Redis's memory, and how to free each kind.

use bytesize::ByteSize;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HolderKind {
    Events,
    IdempotencyRecords,
    PermanentEntries,
    Counters,
    NotifyEntries,
    ExpiringEntries,
    Other,
}

impl HolderKind {
    fn name_and_remedy(self) -> (&'static str, &'static str) {
        match self {
            Self::Events => (
                "the event log",
                "drop events that have been read with DELETE /v1/admin/events?through=<id or now>, or lower \
                 --event-retention",
            ),
            Self::IdempotencyRecords => (
                "idempotency records",
                "each goes by itself after 10 minutes, so wait, or send Idempotency-Key less often",
            ),
            Self::PermanentEntries => ("permanent entries", "delete some, or sweep with select=no_expiry"),
            Self::Counters => {
                ("counters and quotas", "each stays until its deadline, so delete some or use shorter periods")
            }
            Self::NotifyEntries => ("entries with notify", "each stays until its deadline, so delete some"),
            Self::ExpiringEntries => ("ordinary entries", "delete some, or let Redis evict them with volatile-lru"),
            Self::Other => (
                "Redis itself, group indexes and keys outside this namespace",
                "see MEMORY STATS and redis-cli --memkeys",
            ),
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct MemoryHolder {
    kind: HolderKind,
    /// An estimate, with what Redis spends on each key.
    bytes: u64,
    how_to_free: &'static str,
}

/// The largest first.
#[derive(Debug, Default)]
pub struct Holders(pub Vec<MemoryHolder>);

impl Holders {
    /// What is left of `used` after the `known` kinds counts as `Other`.
    pub fn new(known: impl IntoIterator<Item = (HolderKind, u64)>, used: u64) -> Self {
        let mut kinds = Vec::from_iter(known);
        kinds.push((HolderKind::Other, used.saturating_sub(kinds.iter().map(|(_, bytes)| bytes).sum())));
        kinds.retain(|&(_, bytes)| bytes > 0);
        kinds.sort_by_key(|&(kind, bytes)| (std::cmp::Reverse(bytes), kind));
        let holder =
            |(kind, bytes): (HolderKind, _)| MemoryHolder { kind, bytes, how_to_free: kind.name_and_remedy().1 };
        Self(kinds.into_iter().map(holder).collect())
    }

    /// Sentences on each kind that holds a tenth or more, with a space before each. None if nothing was measured.
    pub fn in_words(&self) -> String {
        let total: u64 = self.0.iter().map(|holder| holder.bytes).sum();
        let sentence = |MemoryHolder { kind, bytes, how_to_free }: &MemoryHolder| {
            format!(" About {} is held by {}: {how_to_free}.", ByteSize(*bytes), kind.name_and_remedy().0)
        };
        self.0.iter().filter(|holder| holder.bytes >= total / 10).map(sentence).collect()
    }
}
