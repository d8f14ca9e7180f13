//! Redis's eviction policies in plain words, and what a server says of its memory.

use serde::Serialize;
use utoipa::ToSchema;

/// Why memory does not fall at the moment that keys expire.
pub const HOW_MEMORY_RETURNS: &str = "An entry is invisible from its deadline on, but its memory comes back later. \
    Curfew spreads the deletion of entries that share a deadline over five minutes, so that Redis does not stall, \
    and Redis frees an expired key only when it is touched or when a background cycle finds it. That cycle runs `hz` \
    times a second: raising it frees memory sooner and costs CPU. `maxmemory-samples` matters only when Redis is \
    full: it is how many keys Redis compares to choose each one to evict, so more gives a better choice and costs \
    CPU. To get the memory back now, run a sweep with the body {}.";

/// One primary. A field is null where the server will not tell.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = Node)]
pub struct NodeReport {
    pub address: String,
    /// `redis` or `valkey`.
    pub server: String,
    pub version: Option<String>,
    pub policy: Option<String>,
    /// The policy in plain words.
    pub meaning: String,
    /// In bytes; 0 means no limit.
    pub max_memory: Option<u64>,
    pub used_memory: Option<u64>,
    pub keys: Option<u64>,
    pub keys_without_expiry: Option<u64>,
    pub evicted_keys: Option<u64>,
    pub expired_keys: Option<u64>,
    pub hz: Option<u64>,
    pub maxmemory_samples: Option<u64>,
}

pub fn meaning(policy: Option<&str>) -> String {
    let Some(policy) = policy else { return "The server does not say what it does when it is full.".into() };
    let (among, order) = policy.split_once('-').unwrap_or((policy, ""));
    let first = match order {
        "lru" => "those unused for longest",
        "lfu" => "those used least often",
        "lrm" => "those unchanged for longest",
        "ttl" => "those nearest to expiry",
        "random" => "keys picked at random",
        _ => "keys chosen by a method that this version of Curfew does not know",
    };
    match among {
        "noeviction" => "When full, Redis keeps every key and refuses writes.".into(),
        "allkeys" => format!(
            "When full, Redis evicts any key, starting with {first}. Counters and permanent entries can vanish."
        ),
        "volatile" => format!(
            "When full, Redis evicts keys that have a TTL, starting with {first}. Counters, entries with notify and \
             permanent entries stay; once only those are left, writes fail."
        ),
        _ => format!("This version of Curfew does not know the policy {policy}; see the server's documentation."),
    }
}

impl NodeReport {
    /// A managed server that hides its limit still has one.
    pub fn can_fill(&self) -> bool {
        self.max_memory != Some(0)
    }

    /// The policy to switch to, if the present one lets Redis drop Curfew's own records.
    pub fn safer_policy(&self) -> Option<String> {
        let order = self.policy.as_ref().filter(|_| self.can_fill())?.strip_prefix("allkeys-")?;
        Some(format!("volatile-{order}"))
    }
}
