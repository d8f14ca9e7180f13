//! How far each webhook has come through the event log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::log::EventLog;
use crate::{
    domain::{Millis, event::EventId, time::duration::HOUR},
    store::{
        error::Result,
        namespace::Namespace,
        records::{ABSENT, Claim, Held, Records, Table},
    },
};

/// A webhook that no replica has served for this long, and that this replica does not know, was removed.
const FORGET_AFTER: Millis = HOUR;

#[derive(Default, Serialize, Deserialize)]
pub struct Delivery {
    /// The last event that the webhook has, or did not want.
    pub cursor: Option<EventId>,
    pub last_success: Option<Millis>,
    pub last_error: Option<String>,
}

pub struct Webhooks {
    namespace: Arc<Namespace>,
    records: Records,
    log: EventLog,
}

impl Webhooks {
    pub fn new(namespace: &Arc<Namespace>, log: &EventLog) -> Self {
        Self { namespace: namespace.clone(), records: Records::new(namespace), log: log.clone() }
    }

    pub async fn claim(&self, name: &str) -> Result<Option<Claim<Delivery>>> {
        Claim::take(&self.records, Table::Webhooks, self.records.load_or_default(Table::Webhooks, name).await?).await
    }

    /// The webhook's record, and its backlog.
    pub async fn status(&self, name: &str) -> Result<(Delivery, u64)> {
        let delivery: Delivery = self.records.load_or_default(Table::Webhooks, name).await?.value.data;
        let backlog = self.log.backlog(delivery.cursor).await?;
        Ok((delivery, backlog))
    }

    /// The place of the webhook that is furthest behind.
    /// It counts the webhooks of other replicas too, which may differ during a rolling restart.
    pub async fn slowest(&self, configured: &[&str]) -> Result<Option<EventId>> {
        let records = self.records.load_all::<Held<Delivery>>(Table::Webhooks).await?;
        let not_started = configured.iter().any(|name| !records.iter().any(|record| record.field == *name));
        let mut cursors = Vec::from_iter(not_started.then(EventId::default));
        for record in records {
            if configured.contains(&record.field.as_str()) || self.namespace.now() - record.value.until < FORGET_AFTER {
                cursors.push(record.value.data.cursor.unwrap_or_default());
            } else {
                self.records.swap(&[self.records.change(Table::Webhooks, &record.field, &record.text, ABSENT)]).await?;
            }
        }
        Ok(cursors.into_iter().min())
    }
}
