//! Sends an import's writes to their partitions. Each partition takes its own in order, and notes the last line that it
//! has in the same step, so a write is applied once however often, and by however many callers, it is sent.

use bytes::BufMut;
use futures_util::future::{join_all, try_join_all};
use redis::{FromRedisValue, Value, cmd};
use serde::Serialize;
use utoipa::ToSchema;

use super::record::{ImportedWrite, Restore};
use crate::{
    redis::{
        client::{Lane, Retry},
        confirm::Replicas,
        fault::{Fault, Refusal, first_error},
        lane::{ROUND_WEIGHT, fitting},
    },
    store::{
        error::{Result, StoreError},
        format::{
            header::Header,
            keys::{Partition, PartitionKeys},
        },
        lua::IMPORT,
        namespace::Namespace,
        records::Table,
        scan::chunks::CHUNK_KEYS,
    },
};

/// What this call stored.
#[derive(Default, Serialize, ToSchema)]
pub struct Imported {
    /// Counters and quotas are among them.
    entries: u64,
    events: u64,
    /// Group rules.
    groups: u64,
    schedules: u64,
    /// Webhooks' places.
    webhooks: u64,
    idempotency_records: u64,
    /// Entries and idempotency records that were left out because they have ended since the export.
    expired: u64,
    /// What was left out because an earlier call stored it, or because its key has a newer value.
    skipped: u64,
}

impl Imported {
    fn count(&mut self, restore: Restore, stored: bool) {
        *match restore {
            Restore::LogStart | Restore::Cutoffs | Restore::End => return,
            Restore::Nothing => &mut self.expired,
            _ if !stored => &mut self.skipped,
            Restore::Entry => &mut self.entries,
            Restore::LoggedEvent | Restore::LaterEvent => &mut self.events,
            Restore::Rule => &mut self.groups,
            Restore::Schedule => &mut self.schedules,
            Restore::Webhook => &mut self.webhooks,
            Restore::Receipt => &mut self.idempotency_records,
        } += 1;
    }
}

pub struct Applier<'a> {
    namespace: &'a Namespace,
    stamp: u32,
    /// For each partition, the last line that this call has sent to it.
    sent: Vec<u64>,
    pub imported: Imported,
}

impl<'a> Applier<'a> {
    pub fn new(namespace: &'a Namespace, stamp: u32, partitions: usize) -> Self {
        Self { namespace, stamp, sent: vec![0; partitions], imported: Imported::default() }
    }

    pub async fn apply(&mut self, writes: &[ImportedWrite]) -> Result<()> {
        if writes.iter().any(|write| write.needs_records) {
            self.namespace.require_safe_eviction("groups, notify and schedules")?;
        }
        let stages: Vec<_> = writes.chunk_by(|left, right| left.restore.stage() == right.restore.stage()).collect();
        for stage in stages {
            let mut shares = vec![Vec::new(); self.sent.len()];
            for write in stage {
                match write.partition {
                    _ if write.restore == Restore::Nothing => self.imported.count(write.restore, false),
                    Some(partition) => shares[partition.0].push(write),
                    None => shares.iter_mut().for_each(|share| share.push(write)),
                }
            }
            let mut calls = Vec::new();
            for (number, share) in shares.iter().enumerate() {
                calls.push(self.apply_share(Partition(number), share));
            }
            let answers = self.namespace.copies.void_all_after(join_all(calls)).await;
            for (number, (share, answer)) in shares.iter().zip(answers).enumerate() {
                for (write, stored) in share.iter().zip(answer?) {
                    self.sent[number] = write.line;
                    if write.partition.is_some() || number == 0 {
                        self.imported.count(write.restore, stored == b'1');
                    }
                }
            }
        }
        Ok(())
    }

    /// Answers with a byte for each write, which is `1` if it was stored.
    async fn apply_share(&self, partition: Partition, share: &[&ImportedWrite]) -> Result<Vec<u8>> {
        let mut stored = Vec::new();
        while stored.len() < share.len() {
            let previous = share[..stored.len()].last().map_or(self.sent[partition.0], |write| write.line);
            let rest = &share[stored.len()..];
            let small = rest.iter().take(CHUNK_KEYS).take_while(|write| !write.is_large());
            let count = fitting(small.map(|write| weight(write)), ROUND_WEIGHT);
            let answer = self.call(self.namespace.keys.of(partition), previous, &rest[..count]).await;
            // Any of the entries may be due at once.
            self.namespace.alarms.set(partition, self.namespace.now());
            let lost = || StoreError::Unavailable("Redis has lost lines that it had taken, as in a failover".into());
            stored.extend(answer?.ok_or_else(lost)?);
        }
        Ok(stored)
    }

    /// One call of the script, on small writes or on a single large one.
    async fn call(&self, names: &PartitionKeys, previous: u64, writes: &[&ImportedWrite]) -> Result<Option<Vec<u8>>> {
        let (redis, is_large) = (&self.namespace.redis, writes[0].is_large());
        let stage = names.named("s:0");
        let mut keys = vec![names.named("imported"), stage.clone()];
        let (mut shapes, mut texts) = (Vec::new(), Vec::<&[u8]>::new());
        for write in writes {
            keys.push(self.key(names, write));
            shapes.put_u8(write.restore as u8);
            shapes.put_uint_le(write.line, 6);
            let header = if is_large { Header::decode(&write.value)? } else { None };
            texts
                .extend([&write.label[..], &write.value[..header.map_or(write.value.len(), |header| header.length())]]);
        }
        let indexes = names.indexes();
        let arguments = (self.namespace.now(), self.stamp, previous, &shapes[..], texts);
        let bytes = writes.iter().map(|write| weight(write)).sum::<usize>();
        if !is_large {
            let lane = Lane::Scan(bytes);
            return Ok(redis.eval(names.slot, lane, &IMPORT, (&indexes, &keys), arguments).await?);
        }
        let mut call = IMPORT.call(true, indexes.len() + keys.len(), 1024);
        call.arg(&indexes).arg(&keys).arg(arguments);
        let mut retry = Retry::default();
        loop {
            // As in a put, the value stays out of Lua, and its stage does not outlive the transaction.
            let set = cmd("SET").arg(&stage).arg(&writes[0].value[..]).take();
            let commands = vec![cmd("MULTI"), set, call.clone(), cmd("UNLINK").arg(&stage).take(), cmd("EXEC")];
            let sent = redis
                .topology
                .with_routes(|routes| redis.send(routes.node(names.slot), Lane::Large(bytes), commands))?;
            let mut replies = sent.await.map_err(Fault::for_write)?;
            if let Some(Value::Array(executed)) = replies.last_mut() {
                replies = std::mem::take(executed);
            }
            match first_error(&replies).map(Refusal::from) {
                None => return Ok(FromRedisValue::from_redis_value(replies.swap_remove(1))?),
                Some(Refusal::Misrouted(why)) => retry.pause(redis, why).await?,
                Some(Refusal::Final(failure)) => return Err(failure.into()),
                Some(Refusal::NoScript) => unreachable!("the script's source was sent"),
            }
        }
    }

    fn key(&self, names: &PartitionKeys, write: &ImportedWrite) -> String {
        match write.restore {
            Restore::Entry | Restore::LaterEvent => names.entry(&write.name),
            Restore::Receipt => names.named(&format!("i:{}", write.name)),
            Restore::Rule => names.rules.clone(),
            Restore::Schedule => Table::Schedules.hash(&self.namespace.keys),
            Restore::Webhook => Table::Webhooks.hash(&self.namespace.keys),
            _ => names.state.clone(),
        }
    }

    /// Waits until Redis's replicas have it all, as a write of a counter does.
    pub async fn confirm(&self) -> Result<()> {
        let Namespace { redis, keys, .. } = self.namespace;
        let routes = redis.topology.routes()?;
        let mut partitions: Vec<_> = self.namespace.partitions()?.map(|partition| keys.of(partition)).collect();
        partitions.dedup_by_key(|names| routes.owner(names.slot));
        let mut waits = Vec::new();
        for names in partitions {
            waits.extend(
                Replicas::of(routes.node(names.slot)).map(|replicas| redis.confirm(replicas, names.named("confirm"))),
            );
        }
        Ok(try_join_all(waits).await.map(drop)?)
    }
}

/// What a write sends, with room for Curfew's prefix and the protocol's framing. Its reply is one byte.
pub fn weight(write: &ImportedWrite) -> usize {
    256 + write.name.len() + write.label.len() + write.value.len()
}
