//! How far each webhook has come through the event log.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::log::EventLog;
use crate::{
    clock::MAX_LEAD,
    domain::{Millis, event::EventId, time::duration::HOUR},
    store::{
        error::{Result, StoreError},
        namespace::Namespace,
        records::{ABSENT, Claim, Held, Records, Table, to_text},
    },
};

/// A webhook that no replica has served for this long, and that this replica does not know, was removed.
const FORGET_AFTER: Millis = HOUR;
/// A busy webhook's record changes after every delivery, so a change from outside may need several tries.
const MAX_TRIES: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Delivery {
    /// The last event that the webhook has, or did not want.
    pub cursor: Option<EventId>,
    pub last_success: Option<Millis>,
    pub last_error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<Refused>,
}

/// The event that a receiver refuses even when it is sent alone.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = RefusedEvent)]
pub struct Refused {
    pub id: String,
    pub key: String,
}

impl Delivery {
    /// Any failure was about the events at the old place, so it is forgotten.
    pub fn move_to(&mut self, cursor: EventId) {
        *self = Self { cursor: Some(cursor), last_success: self.last_success, ..Self::default() };
    }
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

    /// Lets a replica take over at once. Unlike `Claim::release`, it leaves the time when the webhook was last served.
    pub async fn let_go(&self, claim: Claim<Delivery>) -> Result<()> {
        self.amend(claim.name(), |text, _| text == claim.record().text).await
    }

    /// The webhook's record with its present place, and how many kept events lie after that.
    pub async fn status(&self, name: &str) -> Result<(Delivery, u64)> {
        let delivery: Delivery = self.records.load_or_default(Table::Webhooks, name).await?.value.data;
        let bounds = self.log.bounds().await?;
        let cursor = delivery.cursor.unwrap_or_default().max(bounds.trimmed);
        Ok((Delivery { cursor: Some(cursor), ..delivery }, bounds.last.sequence.saturating_sub(cursor.sequence)))
    }

    /// Makes the webhook go on after `cursor`, whether that skips events or repeats them.
    pub async fn set_cursor(&self, name: &str, cursor: EventId) -> Result<()> {
        let change = |_: &str, delivery: &mut Delivery| {
            delivery.move_to(cursor);
            true
        };
        self.amend(name, change).await
    }

    /// Drops and counts the log's events through `cursor`, and moves every webhook that is behind up to there.
    pub async fn drop_events(&self, cursor: EventId) -> Result<u64> {
        let change = |_: &str, delivery: &mut Delivery| {
            let behind = delivery.cursor < Some(cursor);
            if behind {
                delivery.move_to(cursor);
            }
            behind
        };
        for name in self.records.fields(Table::Webhooks).await? {
            self.amend(&name, change).await?;
        }
        self.log.drop_through(cursor).await
    }

    /// Changes a record from outside, if `change` says so when shown its text and its data. That ends the claim on it:
    /// the holder's next save fails, and any replica may start again from the new record.
    async fn amend(&self, name: &str, change: impl Fn(&str, &mut Delivery) -> bool) -> Result<()> {
        for _ in 0..MAX_TRIES {
            let mut record = self.records.load_or_default::<Delivery>(Table::Webhooks, name).await?;
            if !change(&record.text, &mut record.value.data) {
                return Ok(());
            }
            // A little in the past, so that a replica whose clock is behind need not wait.
            record.value.until = self.namespace.now() - MAX_LEAD;
            let text = to_text(&record.value);
            if self.records.swap(&[self.records.change(Table::Webhooks, name, &record.text, &text)]).await? {
                return Ok(());
            }
        }
        Err(StoreError::Unavailable("the webhook's place kept changing".into()))
    }

    /// The place of the webhook that is furthest behind.
    /// It counts the webhooks of other replicas too, which may differ during a rolling restart.
    pub async fn slowest(&self, configured: Vec<String>) -> Result<Option<EventId>> {
        let records = self.records.load_all::<Held<Delivery>>(Table::Webhooks).await?;
        let not_started = configured.iter().any(|name| !records.iter().any(|record| record.field == *name));
        let mut cursors = Vec::from_iter(not_started.then(EventId::default));
        for record in records {
            let unserved_for = self.namespace.now() - record.value.until;
            // A claim ends a few seconds ahead. A later end came from a wrong clock, and would keep a removed webhook.
            if unserved_for < -2 * MAX_LEAD {
                self.amend(&record.field, |text, _| text == record.text).await?;
            }
            if configured.contains(&record.field) || unserved_for < FORGET_AFTER {
                cursors.push(record.value.data.cursor.unwrap_or_default());
            } else {
                self.records.swap(&[self.records.change(Table::Webhooks, &record.field, &record.text, ABSENT)]).await?;
            }
        }
        Ok(cursors.into_iter().min())
    }
}
