//! Redis's eviction policies in plain words, and advice on a server's settings.

use bytesize::ByteSize;
use serde::Serialize;
use utoipa::ToSchema;

use super::Millis;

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
    /// Whether it evicted a key in the last minute.
    #[serde(skip)]
    pub evicting: bool,
    /// How far its clock is ahead of this replica's.
    #[serde(skip)]
    pub clock_ahead_ms: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Critical,
    Warning,
    Info,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Finding {
    pub code: &'static str,
    pub severity: Severity,
    pub detail: String,
    /// A command to paste.
    pub fix: String,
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
    /// The policy to switch to, if the present one lets Redis drop Curfew's own records.
    pub fn safer_policy(&self) -> Option<String> {
        self.max_memory.filter(|&limit| limit > 0)?;
        Some(format!("volatile-{}", self.policy.as_ref()?.strip_prefix("allkeys-")?))
    }

    pub fn findings(&self) -> Vec<Finding> {
        use Severity::{Critical, Info, Warning};
        let mut findings = Vec::new();
        let mut add = |code, severity, detail: &str, fix| {
            findings.push(Finding { code, severity, detail: format!("{}: {detail}", self.address), fix });
        };
        let (limit, used) = (self.max_memory.unwrap_or(0), self.used_memory.unwrap_or(0));
        let policy = self.policy.as_deref().unwrap_or_default();
        let more_memory = || self.set("maxmemory", &format!("{}mb", (limit.max(used) * 2).div_ceil(1 << 20).max(256)));

        if let Some(safer) = self.safer_policy() {
            let detail = "Redis may evict counters, permanent entries and Curfew's own records, so groups, notify \
                          and schedules are refused.";
            add("permanent_keys_evictable", Critical, detail, self.set("maxmemory-policy", &safer));
        }
        if self.max_memory == Some(0) {
            add("no_memory_limit", Warning, "Redis grows until the system kills it.", more_memory());
        }
        if limit > 0 && policy == "noeviction" {
            let detail = "once Redis is full, writes get 507 and old entries make no room.";
            add("writes_fail_when_full", Warning, detail, self.set("maxmemory-policy", "volatile-lru"));
        }
        // Curfew's own few records have no TTL, and alone are nothing to report.
        let (keys, permanent) = (self.keys.unwrap_or(0), self.keys_without_expiry.unwrap_or(0));
        if limit > 0 && policy.starts_with("volatile-") && keys > 10 && permanent * 10 >= keys * 9 {
            let detail = format!(
                "{permanent} of {keys} keys have no TTL and cannot be evicted, so writes fail once Redis is full. \
                 Raise the limit, or sweep with select=no_expiry to give entries a deadline."
            );
            add("nothing_to_evict", Warning, &detail, more_memory());
        }
        if limit > 0 && used >= limit / 10 * 9 {
            add(
                "memory_nearly_full",
                Warning,
                &format!("{} of {} is in use.", ByteSize(used), ByteSize(limit)),
                more_memory(),
            );
        }
        if self.evicting {
            let detail = "Redis evicted keys in the last minute, so some entries end before their deadline.";
            add("evicting_now", Warning, detail, more_memory());
        }
        if let Some(ahead) = self.clock_ahead_ms.filter(|ahead| ahead.abs() > 1000) {
            let detail = format!(
                "its clock differs from this replica's by {:.1} s. Deadlines follow the replica's clock alone, so \
                 make sure that is the right one.",
                ahead.abs() as f64 / 1000.0
            );
            add("clock_skew", Info, &detail, "sudo timedatectl set-ntp true".into());
        }
        findings
    }

    fn set(&self, setting: &str, value: &str) -> String {
        let target = match self.address.rsplit_once(':') {
            Some((host, port)) if !host.starts_with('/') => format!("-h {host} -p {port}"),
            _ => format!("-s '{}'", self.address),
        };
        format!("{}-cli {target} CONFIG SET {setting} {value}", self.server)
    }
}

pub fn webhook_behind(name: &str, backlog: u64, last_error: Option<&str>) -> Finding {
    let cause = last_error.map(|error| format!(" Its last delivery failed: {error}.")).unwrap_or_default();
    Finding {
        code: "webhook_behind",
        severity: Severity::Warning,
        detail: format!(
            "Webhook {name} is {backlog} events behind, and the log keeps them until it has them.{cause} \
             Repair its receiver, or remove it from the config file."
        ),
        fix: format!("grep -n -B 3 -A 3 '{name}' \"$CURFEW_CONFIG\""),
    }
}
