//! Everything Redis.

pub mod budget;
mod claim;
mod command;
mod cutoffs;
mod decode;
mod discovery;
pub mod embedded;
mod encode;
mod error;
mod events;
mod group_index;
mod groups;
mod header;
mod health;
mod info;
mod keys;
mod lane;
mod lease;
mod link;
mod listing;
mod node;
mod operate;
mod outbox;
mod read;
mod records;
mod report;
mod room;
mod schedules;
mod script;
mod slice;
mod sweeping;
mod sweeps;
mod topology;
mod walk;
mod webhooks;
mod write;

use std::{ops::Deref, sync::Arc};

use tokio::sync::{Notify, watch};

use self::{budget::Budget, cutoffs::Cutoffs, lease::Watches, read::ReadSize};
pub use self::{
    claim::Claim,
    error::{Result, StoreError},
    events::Reading,
    keys::{Keyspace, Partition, is_curfews},
    lease::Refill,
    listing::{Cursor, Listed},
    node::Connector,
    room::Room,
    topology::Topology,
    walk::Walk,
    webhooks::Delivery,
};
use crate::{clock::Clock, domain::event::EventId, telemetry::Metrics};

/// What all of a replica's threads have in common.
pub struct Shared {
    pub clock: Clock,
    pub budget: Budget,
    pub metrics: Arc<Metrics>,
    pub topology: Topology,
    /// Rung when this replica has added a sweep, so that it starts without waiting for a poll.
    pub sweep_added: Notify,
    keys: Keyspace,
    watches: Watches,
    log_end: watch::Sender<EventId>,
}

impl Shared {
    pub fn new(clock: Clock, keys: Keyspace, topology: Topology, budget: Budget, metrics: Arc<Metrics>) -> Arc<Self> {
        let (sweep_added, watches, log_end) = Default::default();
        Arc::new(Self { clock, budget, metrics, topology, sweep_added, keys, watches, log_end })
    }
}

/// One thread's way to Redis. Each thread has lanes and connections of its own, so a request never changes thread.
#[derive(Clone)]
pub struct Store(Arc<Local>);

struct Local {
    shared: Arc<Shared>,
    thread: usize,
    cutoffs: Cutoffs,
    read_size: ReadSize,
}

impl Store {
    pub fn new(shared: Arc<Shared>, thread: usize) -> Self {
        Self(Arc::new(Local { shared, thread, cutoffs: Cutoffs::default(), read_size: ReadSize::default() }))
    }
}

impl Deref for Store {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0.shared
    }
}
