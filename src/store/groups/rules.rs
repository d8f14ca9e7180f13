//! Group rules, joining, and cut-offs.

use std::sync::Arc;

use futures_util::future::try_join_all;
use redis::cmd;

use super::listing::RuleListing;
use crate::{
    domain::{
        access::Grant,
        cutoff::Cutoff,
        name::{Key, Name},
        time::deadline::Deadline,
    },
    redis::client::Lane,
    store::{
        error::{Result, StoreError},
        format::{
            keys::{Partition, PartitionKeys},
            rule::parse_rule,
            slack::slack,
        },
        lua::{CLAMP, JOIN},
        namespace::Namespace,
        records::{ANY, Change, Records},
        scan::{
            chunks::CHUNK_KEYS,
            walk::{KeySource, Walker},
        },
    },
};

#[derive(Default)]
pub struct JoinCounts {
    pub added: u64,
    /// Entries whose header has no room for another group.
    pub crowded: u64,
}

pub struct Groups {
    namespace: Arc<Namespace>,
    records: Records,
}

impl Groups {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self { namespace: namespace.clone(), records: Records::new(namespace) }
    }

    pub async fn rule(&self, group: &Name) -> Result<Option<Cutoff>> {
        self.rule_text(self.namespace.keys.home(), group).await?.as_deref().map(parse_rule).transpose()
    }

    /// The rules of the groups that `grant` covers.
    pub async fn rules(&self, grant: &Grant) -> Result<RuleListing> {
        RuleListing::start(&self.namespace, grant).await
    }

    fn walker(&self) -> Walker<'_> {
        Walker { namespace: &self.namespace }
    }

    async fn rule_text(&self, names: &PartitionKeys, group: &Name) -> Result<Option<String>> {
        Ok(self
            .namespace
            .redis
            .query(names.slot, Lane::Quick, cmd("HGET").arg(&names.rules).arg(&**group).take())
            .await?)
    }

    /// Sets or deletes a rule. Writes obey it before the walk starts, so no member can slip between the two.
    pub async fn set_rule(&self, group: &Name, cutoff: Option<&Cutoff>, grant: &Grant) -> Result<()> {
        if cutoff.is_some() {
            self.namespace.require_safe_eviction("groups")?;
        }
        let mut text = cutoff.map(|cutoff| serde_json::to_string(&cutoff.text).expect("a rule is plain data"));
        let write = async |partition, text: &Option<String>| {
            let names = self.namespace.keys.of(partition);
            let change =
                Change { hash: names.rules.clone(), field: group, expected: ANY, new: text.as_deref().unwrap_or("") };
            self.records.swap_in(names.slot, &[change]).await
        };
        write(Partition::HOME, &text).await?;
        let spread = async {
            // Of two changes at once, the last to reach the first partition must win in all of them.
            loop {
                try_join_all(self.namespace.partitions()?.skip(1).map(|partition| write(partition, &text))).await?;
                let latest = self.rule_text(self.namespace.keys.home(), group).await?;
                if std::mem::replace(&mut text, latest) == text {
                    break;
                }
            }
            match cutoff {
                Some(cutoff) => {
                    self.clamp(group, || cutoff.ceiling_of_present(self.namespace.now()), grant).await.map(drop)
                }
                None => Ok(()),
            }
        };
        self.namespace.change_many(spread).await.map_err(StoreError::interrupted)
    }

    /// Makes every member that `grant` covers end by `ceiling`, and counts them.
    pub async fn cut_off(&self, group: &Name, ceiling: Deadline, grant: &Grant) -> Result<u64> {
        self.namespace.require_safe_eviction("groups")?;
        super::cutoffs::remember(&self.namespace, group, ceiling).await?;
        self.namespace.change_many(self.clamp(group, || ceiling, grant)).await
    }

    /// Asks for the ceiling anew for each chunk: a walk that runs past midnight must not end the new day's members.
    async fn clamp(&self, group: &Name, ceiling: impl Fn() -> Deadline, grant: &Grant) -> Result<u64> {
        let source = KeySource::Group(group.clone());
        let ceiling = &ceiling;
        self.walker()
            .count_over(&source, |mut keys| async move {
                keys.retain(|key| grant.covers(self.namespace.keys.user_key(key)));
                let counts =
                    self.walker().on_entries::<u64, _>(&CLAMP, &keys, |_| (&**group, ceiling().0, slack(true))).await?;
                Ok(counts.into_iter().sum())
            })
            .await
    }

    pub async fn join(&self, group: &Name, keys: &[Key]) -> Result<JoinCounts> {
        self.namespace.change_many(self.join_all(group, keys)).await
    }

    async fn join_all(&self, group: &Name, keys: &[Key]) -> Result<JoinCounts> {
        self.namespace.require_safe_eviction("groups")?;
        let redis_key =
            |key: &Key| Ok(self.namespace.keys.of(self.namespace.partition_of(key)?).entry(key).into_bytes());
        let mut redis_keys = keys.iter().map(redis_key).collect::<Result<Vec<_>>>()?;
        redis_keys.sort_unstable();
        let mut joined = JoinCounts::default();
        for mut rest in self.namespace.by_slot(&redis_keys)? {
            while !rest.is_empty() {
                let step = self.join_some(group, &rest[..rest.len().min(CHUNK_KEYS / 2)]).await;
                let (done, (added, crowded)) =
                    step.map_err(|error| if joined.added > 0 { error.interrupted() } else { error })?;
                joined.added += added;
                joined.crowded += crowded;
                rest = &rest[done..];
            }
        }
        Ok(joined)
    }

    async fn join_some(&self, group: &Name, redis_keys: &[Vec<u8>]) -> Result<(usize, (u64, u64))> {
        let rule = self.rule_text(self.namespace.keys.holding(&redis_keys[0]), group).await?;
        let cutoff = rule.as_deref().map(parse_rule).transpose()?;
        let ceiling = cutoff.map_or(Deadline::NEVER, |cutoff| cutoff.ceiling(self.namespace.now()));
        self.walker()
            .eval_entries(&JOIN, redis_keys, (&**group, rule.unwrap_or_default(), ceiling.0, slack(true)))
            .await
    }
}
