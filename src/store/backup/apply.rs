//! Sends an import's writes to their partitions. Each partition takes its own in order, and notes the last one that it
//! has in the same step, so a write is applied once however often, and by however many callers, it is sent.

use bytes::BufMut;
use futures_util::future::join_all;
use serde::Serialize;
use utoipa::ToSchema;

use super::record::ImportedWrite;
use crate::{
    redis::{
        client::Lane,
        lane::{ROUND_WEIGHT, fitting},
    },
    store::{
        error::{Result, StoreError},
        format::{
            keys::{Partition, PartitionKeys},
            protocol::Restore,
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
            Restore::LogStart | Restore::Cutoffs | Restore::Stage | Restore::Part | Restore::End => return,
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
    /// For each partition, the last step that this call has sent to it.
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
        let phases: Vec<_> = writes.chunk_by(|left, right| left.restore.phase() == right.restore.phase()).collect();
        for phase in phases {
            let mut shares = vec![Vec::new(); self.sent.len()];
            for write in phase {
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
                    self.sent[number] = write.step;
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
            let previous = share[..stored.len()].last().map_or(self.sent[partition.0], |write| write.step);
            let rest = &share[stored.len()..];
            let count = fitting(rest.iter().take(CHUNK_KEYS).map(|write| weight(write)), ROUND_WEIGHT);
            let answer = self.call(self.namespace.keys.of(partition), previous, &rest[..count]).await;
            // Any of the entries may be due at once.
            self.namespace.alarms.set(partition, self.namespace.now());
            let lost = || StoreError::Unavailable("Redis has lost lines that it had taken, as in a failover".into());
            stored.extend(answer?.ok_or_else(lost)?);
        }
        Ok(stored)
    }

    async fn call(&self, names: &PartitionKeys, previous: u64, writes: &[&ImportedWrite]) -> Result<Option<Vec<u8>>> {
        let mut keys = vec![names.named("import:seen"), names.named("import:stage")];
        let (mut shapes, mut texts) = (Vec::new(), Vec::<&[u8]>::new());
        for write in writes {
            keys.push(self.key(names, write));
            shapes.put_u8(write.restore as u8);
            shapes.put_uint_le(write.step, 6);
            texts.extend([&write.label[..], &write.value[..]]);
        }
        let arguments = (self.namespace.now(), self.stamp, previous, &shapes[..], texts);
        let lane = Lane::Scan(writes.iter().map(|write| weight(write)).sum());
        Ok(self.namespace.redis.eval(names.slot, lane, &IMPORT, (&names.indexes(), &keys), arguments).await?)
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
}

/// What a write sends, with room for Curfew's prefix and the protocol's framing. Its reply is one byte.
pub fn weight(write: &ImportedWrite) -> usize {
    256 + write.name.len() + write.label.len() + write.value.len()
}
