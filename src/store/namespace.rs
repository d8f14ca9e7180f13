//! What every part of the store needs: the way to Redis, the names of keys, the clock and the memory budget.

use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::{Cmd, FromRedisValue};

use super::{
    alarms::Alarms,
    error::{Result, StoreError},
    format::keys::{CLUSTER_PARTITIONS, Keyspace, Partition, PartitionKeys},
    memory::Budget,
    reads::copies::LocalCopies,
};
use crate::{
    clock::Clock,
    domain::Millis,
    redis::{
        client::{Client, Lane},
        confirm::Replicas,
        slot::slot,
    },
    telemetry::Metrics,
};

/// One deployment's data in Redis, as one thread reaches it.
pub struct Namespace {
    pub redis: Client,
    pub keys: Arc<Keyspace>,
    pub clock: Clock,
    pub metrics: Arc<Metrics>,
    pub budget: Arc<Budget>,
    pub copies: Arc<LocalCopies>,
    pub alarms: Arc<Alarms>,
}

impl Namespace {
    pub fn now(&self) -> Millis {
        self.clock.now()
    }

    /// It follows the layout that the namespace has on record, whatever kind of deployment holds it now.
    pub fn partition_count(&self) -> Result<usize> {
        let topology = &self.redis.topology;
        Ok(topology.with_routes(|_| if topology.sole_slot().is_some() { 1 } else { CLUSTER_PARTITIONS })?)
    }

    pub fn partitions(&self) -> Result<impl Iterator<Item = Partition> + use<>> {
        Ok((0..self.partition_count()?).map(Partition))
    }

    pub fn partition_of(&self, key: &str) -> Result<Partition> {
        Ok(Partition::of(key, self.partition_count()?))
    }

    /// Runs one small read on the keys of the first partition.
    pub async fn query_home<T: FromRedisValue>(&self, command: Cmd) -> Result<T> {
        Ok(self.redis.query(self.keys.home().slot, Lane::Quick, command).await?)
    }

    /// Splits keys, which have those of one slot together, into runs that one command may name.
    pub fn by_slot<'a>(&self, redis_keys: &'a [Vec<u8>]) -> Result<impl Iterator<Item = &'a [Vec<u8>]> + use<'a>> {
        let cluster = self.redis.topology.with_routes(|routes| routes.cluster)?;
        Ok(redis_keys.chunk_by(move |left, right| !cluster || slot(left) == slot(right)))
    }

    /// Runs a caller's change to many entries.
    pub async fn change_many<T>(&self, change: impl Future<Output = Result<T>>) -> Result<T> {
        self.confirm_all_after(self.copies.void_all_after(change)).await
    }

    /// Runs a change, then waits for the replicas of every primary, since it may have touched what Redis may not evict.
    pub async fn confirm_all_after<T>(&self, change: impl Future<Output = Result<T>>) -> Result<T> {
        let routes = self.redis.topology.routes()?;
        let mut partitions: Vec<_> = self.partitions()?.map(|partition| self.keys.of(partition)).collect();
        partitions.sort_by_key(|names| routes.owner(names.slot));
        partitions.dedup_by_key(|names| routes.owner(names.slot));
        let replicas = partitions.into_iter().filter_map(|names| Some((Replicas::of(routes.node(names.slot))?, names)));
        let confirmations: Vec<_> = replicas.map(|(replicas, names)| self.confirm(replicas, names)).collect();
        let outcome = change.await?;
        try_join_all(confirmations).await?;
        Ok(outcome)
    }

    /// Waits until the replicas of a partition's primary have all that it has applied.
    pub async fn confirm(&self, replicas: Replicas, partition: &PartitionKeys) -> Result<()> {
        Ok(self.redis.confirm(replicas, partition.named("confirm")).await?)
    }

    /// Refuses a feature that relies on Curfew's own records, while Redis may evict them.
    pub fn require_safe_eviction(&self, feature: &'static str) -> Result<()> {
        match self.redis.topology.safer_policy() {
            Some(policy) => Err(StoreError::EvictionUnsafe { feature, safer_policy: policy.to_string() }),
            None => Ok(()),
        }
    }
}
