//! The one claim that decides which replica does a piece of work.
//!
//! The claim is part of the work's record, and every save compares the whole record first. A replica that has lost
//! its claim therefore cannot overwrite what its successor has done.

use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::table::{ABSENT, Change, Record, Records, Table, to_text};
use crate::{
    domain::{Millis, time::duration::SECOND},
    store::error::{Result, StoreError},
};

/// How long the work of a dead replica waits.
const HOLD: Millis = 5 * SECOND;
const RENEW_EVERY: Duration = Duration::from_millis(1500);

/// A piece of work's data, with who has claimed it and until when.
#[derive(Serialize, Deserialize)]
pub struct Held<T> {
    holder: u32,
    pub until: Millis,
    pub data: T,
}

impl<T> Held<T> {
    pub fn unclaimed(data: T) -> Self {
        Self { holder: 0, until: 0, data }
    }
}

pub struct Claim<T> {
    records: Records,
    table: Table,
    record: Record<Held<T>>,
}

impl Records {
    pub async fn load_or_default<T: DeserializeOwned + Default>(
        &self,
        table: Table,
        field: &str,
    ) -> Result<Record<Held<T>>> {
        let new = || Record { field: field.to_owned(), text: ABSENT.into(), value: Held::unclaimed(T::default()) };
        Ok(self.load(table, field).await?.unwrap_or_else(new))
    }
}

impl<T: Serialize> Claim<T> {
    /// `None` if another replica holds it, or has changed it since it was loaded.
    pub async fn take(records: &Records, table: Table, mut record: Record<Held<T>>) -> Result<Option<Self>> {
        // A hold that ends too far ahead came from a wrong clock, and would stop the work for as long.
        if (1..=2 * HOLD).contains(&(record.value.until - records.namespace.now())) {
            return Ok(None);
        }
        record.value.holder = fastrand::u32(1..);
        let mut claim = Self { records: records.clone(), table, record };
        Ok(claim.save_if(None).await?.then_some(claim))
    }

    pub fn name(&self) -> &str {
        &self.record.field
    }

    pub fn data(&mut self) -> &mut T {
        &mut self.record.value.data
    }

    pub fn record(&self) -> &Record<Held<T>> {
        &self.record
    }

    /// Stores the data and renews the claim.
    pub async fn save(&mut self) -> Result<()> {
        self.save_if(None)
            .await?
            .then_some(())
            .ok_or_else(|| StoreError::Unavailable("another replica took over".into()))
    }

    /// False if the claim is lost or the further condition fails.
    pub async fn save_if(&mut self, condition: Option<Change<'_>>) -> Result<bool> {
        self.write(self.records.namespace.now() + HOLD, condition).await
    }

    /// Stores the data and lets any replica take over at once.
    pub async fn release(mut self) -> Result<()> {
        self.write(0, None).await.map(drop)
    }

    async fn write(&mut self, until: Millis, condition: Option<Change<'_>>) -> Result<bool> {
        self.records.namespace.clock.check().map_err(StoreError::Unavailable)?;
        self.record.value.until = until;
        let text = to_text(&self.record.value);
        let own = self.records.change(self.table, &self.record.field, &self.record.text, &text);
        let saved = self.records.swap(&[own].into_iter().chain(condition).collect::<Vec<_>>()).await?;
        if saved {
            self.record.text = text;
        }
        Ok(saved)
    }

    /// Renews the claim while `work` runs, and abandons the work if the claim is lost.
    pub async fn keep_during<R>(&mut self, work: impl Future<Output = R>) -> Result<R> {
        let mut work = std::pin::pin!(work);
        loop {
            match tokio::time::timeout(RENEW_EVERY, &mut work).await {
                Ok(result) => return Ok(result),
                Err(_) => self.save().await?,
            }
        }
    }
}
