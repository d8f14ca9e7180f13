//! How far each webhook has come through the event log.

use serde::{Deserialize, Serialize};

use super::{
    Claim, Result, Store,
    claim::Held,
    records::{ABSENT, Table},
};
use crate::domain::{Millis, event::EventId, time::duration::HOUR};

/// A webhook that no replica has served for this long, and that this replica does not know, was removed.
const FORGET_AFTER: Millis = HOUR;

#[derive(Default, Serialize, Deserialize)]
pub struct Delivery {
    /// The last event that the webhook has, or did not want.
    pub cursor: Option<EventId>,
    pub last_success: Option<Millis>,
    pub last_error: Option<String>,
}

impl Store {
    pub async fn claim_webhook(&self, name: &str) -> Result<Option<Claim<Delivery>>> {
        Claim::take(self, Table::Webhooks, self.load_or_default(Table::Webhooks, name).await?).await
    }

    /// The webhook's record, and its backlog.
    pub async fn webhook(&self, name: &str) -> Result<(Delivery, u64)> {
        let delivery: Delivery = self.load_or_default(Table::Webhooks, name).await?.value.data;
        let backlog = self.backlog(delivery.cursor).await?;
        Ok((delivery, backlog))
    }

    /// Counts the webhooks of other replicas too, which may differ during a rolling restart.
    pub(super) async fn slowest_webhook(&self, configured: &[&str]) -> Result<Option<EventId>> {
        let records = self.load_all::<Held<Delivery>>(Table::Webhooks).await?;
        let not_started = configured.iter().any(|name| !records.iter().any(|record| record.field == *name));
        let mut cursors = Vec::from_iter(not_started.then(EventId::default));
        for record in records {
            if configured.contains(&record.field.as_str()) || self.clock.now() - record.value.until < FORGET_AFTER {
                cursors.push(record.value.data.cursor.unwrap_or_default());
            } else {
                self.swap(&[self.change(Table::Webhooks, &record.field, &record.text, ABSENT)]).await?;
            }
        }
        Ok(cursors.into_iter().min())
    }
}
