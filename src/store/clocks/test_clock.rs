//! Moves the clock that a namespace for tests shares among its replicas.

use std::{sync::Arc, time::Duration};

use super::roll::{Roll, SHIFT};
use crate::{
    clock::Shift,
    domain::Millis,
    store::{
        error::{Result, StoreError},
        lua::EXTEND_TTLS,
        namespace::Namespace,
        records::{ABSENT, ANY, Change, Records, Table, to_text},
        scan::walk::{KeySource, Walker},
        sweeps::Schedules,
    },
};

/// A replica that takes longer to follow has probably ended.
const OTHERS_FOLLOW_WITHIN: Duration = Duration::from_secs(1);

pub struct TestClock<'a> {
    pub namespace: &'a Arc<Namespace>,
    pub schedules: &'a Schedules,
}

impl TestClock<'_> {
    /// `target` gives the new time from the present one.
    pub async fn move_to<E: From<StoreError>>(&self, target: impl Fn(Millis) -> Result<Millis, E>) -> Result<(), E> {
        let (clock, records) = (&self.namespace.clock, Records::new(self.namespace));
        loop {
            let roll = Roll::read(self.namespace).await?;
            let old = clock.follow(roll.shift().unwrap_or_default());
            let now = clock.real_now() + old.millis;
            let step = target(now)? - now;
            let new = Shift { moves: old.moves + 1, millis: old.millis + step };
            if records.swap(&[records.change(Table::Clocks, SHIFT, roll.text(SHIFT), &to_text(&new))]).await? {
                clock.follow(new);
                return Ok(self.settle(&records, new, step).await.map_err(StoreError::interrupted)?);
            }
        }
    }

    async fn settle(&self, records: &Records, shift: Shift, step: Millis) -> Result<()> {
        // After a move back, a replica still on the later time would end what the caller writes next.
        tokio::time::timeout(OTHERS_FOLLOW_WITHIN, self.until_followed(shift)).await.unwrap_or(Ok(()))?;
        if step < 0 {
            self.extend_ttls(-step).await?;
            self.reopen_periods(records).await?;
            self.schedules.rewind().await?;
        }
        Ok(())
    }

    async fn until_followed(&self, shift: Shift) -> Result<()> {
        while Roll::read(self.namespace).await?.reports().values().any(|report| report.moves < shift.moves) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }

    /// Redis's TTLs run on real time, so they would now remove entries before their deadlines.
    async fn extend_ttls(&self, by: Millis) -> Result<()> {
        let walker = Walker { namespace: self.namespace };
        let extend = |keys: Vec<_>| async move {
            Ok(walker.on_entries::<u64, _>(&EXTEND_TTLS, &keys, |_| by).await?.into_iter().sum())
        };
        walker.count_over(&KeySource::Entries("*".into()), extend).await.map(drop)
    }

    /// `lua/lib/period.lua` does this by itself only after a move of more than a few seconds.
    async fn reopen_periods(&self, records: &Records) -> Result<()> {
        for partition in self.namespace.partitions()? {
            let names = self.namespace.keys.of(partition);
            let reopen = Change { hash: names.state.clone(), field: "closed", expected: ANY, new: ABSENT };
            records.swap_in(names.slot, &[reopen]).await?;
        }
        Ok(())
    }
}
