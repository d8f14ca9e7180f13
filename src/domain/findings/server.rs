//! Findings on one primary: its memory, its eviction policy and whether it takes writes.

use bytesize::ByteSize;

use super::{
    Finding,
    Severity::{self, Critical, Info, Warning},
    clock_skew,
    memory::Holders,
    shell_word,
};
use crate::domain::{Millis, eviction::NodeReport};

/// Why a server refuses every write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteBlock {
    Full,
    SnapshotFailed,
    AppendFailed,
    TooFewReplicas,
    ReadOnly,
}

/// All that is known of one primary.
pub struct ServerState {
    pub report: NodeReport,
    /// The start of a shell command that reaches it.
    pub cli: String,
    /// The user that Curfew connects as.
    pub user: String,
    pub embedded: bool,
    pub block: Option<WriteBlock>,
    /// A write through this replica found no room a moment ago. Smaller ones may still fit.
    pub was_full: bool,
    /// It evicted a key in the last minute.
    pub evicting: bool,
    /// How far its clock is ahead of this replica's.
    pub clock_ahead_ms: Option<Millis>,
    /// Replicas that writes no longer wait for.
    pub lagging_replicas: usize,
    pub wait_refused: bool,
}

impl ServerState {
    pub fn findings(&self, holders: &Holders) -> Vec<Finding> {
        let advice = "Deadlines follow the replica's clock alone, so make sure that is the right one.";
        let skew = self.clock_ahead_ms.filter(|ahead| ahead.abs() > 1000);
        let skew = skew.map(|ahead| clock_skew(Info, &self.report.address, ahead, advice));
        let holders = holders.in_words();
        let single = [self.on_writes(&holders), self.on_limit(), self.on_policy(), self.on_replicas(), skew];
        single.into_iter().flatten().chain(self.on_memory(&holders)).collect()
    }

    fn on_writes(&self, holders: &str) -> Option<Finding> {
        let lately_full = (self.was_full && self.uses_percent(75)).then_some(WriteBlock::Full);
        let (why, fix) = match self.block.or(lately_full)? {
            WriteBlock::Full => (format!("it is full and has nothing that it may evict.{holders}"), self.more_memory()),
            WriteBlock::SnapshotFailed => (
                "it cannot save a snapshot (MISCONF). Repair its disk; the command lets writes go on unsaved.".into(),
                self.command("CONFIG SET stop-writes-on-bgsave-error no"),
            ),
            WriteBlock::AppendFailed => (
                "it cannot add to its append-only file (MISCONF). Repair its disk, and do not stop it before then, \
                 or its last writes are lost."
                    .into(),
                self.command("INFO persistence"),
            ),
            // That is how Curfew stops the writes when the disk is full, which has a finding of its own.
            WriteBlock::TooFewReplicas if self.embedded => return None,
            WriteBlock::TooFewReplicas => (
                "it has fewer replicas than min-replicas-to-write. Bring them back; the command lets writes go on \
                 without them."
                    .into(),
                self.command("CONFIG SET min-replicas-to-write 0"),
            ),
            WriteBlock::ReadOnly => (
                "it is a read-only replica. Add its primary to --redis-url; only if that is gone for good, promote \
                 this one with the command."
                    .into(),
                self.command("REPLICAOF NO ONE"),
            ),
        };
        Some(self.finding("writes_refused", Critical, &format!("writes are failing now, because {why}"), fix))
    }

    fn on_limit(&self) -> Option<Finding> {
        let detail = "Redis grows until the system kills it.";
        (self.report.max_memory == Some(0))
            .then(|| self.finding("no_memory_limit", Warning, detail, self.more_memory()))
    }

    fn on_policy(&self) -> Option<Finding> {
        if let Some(safer) = self.report.safer_policy() {
            let detail = "Redis may evict counters, permanent entries and Curfew's own records, so groups, notify \
                          and schedules are refused.";
            return Some(self.finding("permanent_keys_evictable", Critical, detail, self.change_policy(&safer)));
        }
        let (code, detail) = match self.report.policy.as_deref().filter(|_| self.report.can_fill())? {
            "noeviction" => {
                ("writes_fail_when_full", "once Redis is full, writes get 507 and old entries make no room.")
            }
            "volatile-ttl" => (
                "leases_evicted_first",
                "once Redis is full, it evicts leases first, since they are nearest to expiry. Several callers then \
                 refill one key.",
            ),
            _ => return None,
        };
        Some(self.finding(code, Warning, detail, self.change_policy("volatile-lru")))
    }

    /// Each of these asks for more memory, so none is raised while a quarter of it is free.
    fn on_memory(&self, holders: &str) -> Vec<Finding> {
        let report = &self.report;
        let mut findings = Vec::new();
        if !self.uses_percent(75) {
            return findings;
        }
        let mut add = |code, detail: &str| findings.push(self.finding(code, Warning, detail, self.more_memory()));
        // Curfew's own few records have no TTL, and alone are nothing to report.
        let (keys, lasting) = (report.keys.unwrap_or(0), report.keys_without_expiry.unwrap_or(0));
        let volatile = report.policy.as_ref().is_some_and(|policy| policy.starts_with("volatile-"));
        if volatile && keys > 10 && lasting * 10 >= keys * 9 {
            let detail = format!("{lasting} of {keys} keys cannot be evicted, so writes fail once Redis is full.");
            add("nothing_to_evict", &(detail + holders));
        }
        if self.uses_percent(90) {
            let [used, limit] = [report.used_memory, report.max_memory].map(|bytes| ByteSize(bytes.unwrap_or(0)));
            add("memory_nearly_full", &format!("{used} of {limit} is in use.{holders}"));
        }
        if self.evicting {
            add("evicting_now", "Redis evicted keys in the last minute, so some entries end before their deadline.");
        }
        findings
    }

    fn on_replicas(&self) -> Option<Finding> {
        let risk = "A failover can lose the last counters, permanent entries and entries with notify.";
        if self.wait_refused {
            let detail = format!("it has replicas, but refuses WAIT. {risk} The command helps if an ACL is the cause.");
            let fix = self.command(&format!("ACL SETUSER {} +wait", shell_word(&self.user)));
            return Some(self.finding("wait_refused", Warning, &detail, fix));
        }
        let detail =
            format!("writes go on without {} of its replicas, until they catch up. {risk}", self.lagging_replicas);
        (self.lagging_replicas > 0)
            .then(|| self.finding("replica_lagging", Warning, &detail, self.command("INFO replication")))
    }

    fn uses_percent(&self, percent: u64) -> bool {
        let limit = self.report.max_memory.unwrap_or(0);
        limit > 0 && self.report.used_memory.unwrap_or(0) >= limit / 100 * percent
    }

    fn finding(&self, code: &'static str, severity: Severity, detail: &str, fix: String) -> Finding {
        Finding { code, severity, detail: format!("{}: {detail}", self.report.address), fix }
    }

    fn command(&self, words: &str) -> String {
        format!("{} {words}", self.cli)
    }

    fn more_memory(&self) -> String {
        let largest = self.report.max_memory.max(self.report.used_memory).unwrap_or(0);
        let mebibytes = (largest.div_ceil(1 << 20) * 2).max(256);
        self.set(&format!("maxmemory {mebibytes}mb"), &format!("--max-memory {mebibytes}MiB"))
    }

    fn change_policy(&self, policy: &str) -> String {
        let policy = shell_word(policy);
        self.set(&format!("maxmemory-policy {policy}"), &format!("--eviction-policy {policy}"))
    }

    /// The reminder is an `echo` rather than a comment, which an interactive zsh would pass on as arguments.
    fn set(&self, setting: &str, flag: &str) -> String {
        let command = self.command(&format!("CONFIG SET {setting}"));
        if !self.embedded {
            return command;
        }
        format!("{command} && echo {}", shell_word(&format!("To keep this after a restart, start Curfew with {flag}")))
    }
}
