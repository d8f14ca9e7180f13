//! Puts the store's parts together for one thread.

use std::sync::Arc;

use tokio::sync::Notify;

use super::{
    alarms::Alarms,
    entries::{Entries, EntryPolicy, SharedEntries},
    events::{EventLog, Outboxes, SharedLog, Webhooks},
    format::keys::Keyspace,
    groups::{GroupIndex, Groups},
    memory::Budget,
    namespace::Namespace,
    reads::copies::LocalCopies,
    reports::{Reports, SharedReports},
    scan::Listings,
    sweeps::{Schedules, Sweeper, Sweeps},
};
use crate::{
    clock::Clock,
    redis::{client::Client, topology::Topology},
    telemetry::Metrics,
};

/// What all of a replica's threads have in common.
pub struct Shared {
    topology: Arc<Topology>,
    keys: Arc<Keyspace>,
    clock: Clock,
    metrics: Arc<Metrics>,
    budget: Arc<Budget>,
    copies: Arc<LocalCopies>,
    entries: Arc<SharedEntries>,
    log: Arc<SharedLog>,
    alarms: Arc<Alarms>,
    sweep_added: Arc<Notify>,
    reports: Arc<SharedReports>,
}

impl Shared {
    pub fn new(topology: Topology, namespace: &str, policy: EntryPolicy, clock: Clock, metrics: Arc<Metrics>) -> Self {
        Self {
            topology: Arc::new(topology),
            keys: Arc::new(Keyspace::new(namespace)),
            clock,
            metrics,
            budget: Arc::new(Budget::new(policy.max_value_size)),
            copies: Arc::new(LocalCopies::new(policy.local_cache_size)),
            entries: Arc::new(SharedEntries::new(policy)),
            log: Arc::default(),
            alarms: Arc::default(),
            sweep_added: Arc::default(),
            reports: Arc::default(),
        }
    }
}

/// One thread's store.
pub struct Store {
    pub namespace: Arc<Namespace>,
    pub entries: Entries,
    pub listings: Listings,
    pub groups: Groups,
    pub group_index: GroupIndex,
    pub outboxes: Outboxes,
    pub events: EventLog,
    pub webhooks: Webhooks,
    pub sweeper: Sweeper,
    pub sweeps: Sweeps,
    pub schedules: Schedules,
    pub reports: Reports,
}

impl Store {
    pub fn new(shared: &Shared, thread: usize) -> Arc<Self> {
        let namespace = Arc::new(Namespace {
            redis: Client::new(shared.topology.clone(), thread),
            keys: shared.keys.clone(),
            clock: shared.clock.clone(),
            metrics: shared.metrics.clone(),
            budget: shared.budget.clone(),
            copies: shared.copies.clone(),
            alarms: shared.alarms.clone(),
        });
        let events = EventLog::new(&namespace, &shared.log);
        let sweeps = Sweeps::new(&namespace, &shared.sweep_added);
        Arc::new(Self {
            entries: Entries::new(&namespace, &shared.entries),
            listings: Listings::new(&namespace),
            groups: Groups::new(&namespace),
            group_index: GroupIndex::new(&namespace),
            outboxes: Outboxes::new(&namespace),
            webhooks: Webhooks::new(&namespace, &events),
            sweeper: Sweeper::new(&namespace),
            schedules: Schedules::new(&namespace, &sweeps),
            reports: Reports::new(&namespace, &events, &shared.reports),
            events,
            sweeps,
            namespace,
        })
    }
}
