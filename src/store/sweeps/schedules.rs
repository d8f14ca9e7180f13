//! Schedules, each occurrence of which starts one sweep.

use std::sync::Arc;

use super::history::Sweeps;
use crate::{
    domain::{
        name::Name,
        sweep::{Plan, Schedule},
        time::{calendar::Calendar, zone::Zone},
    },
    store::{
        error::{Result, StoreError},
        namespace::Namespace,
        records::{ABSENT, ANY, Record, Records, Table, to_text},
    },
};

/// Every replica reads them all, four times a second.
const MAX_SCHEDULES: usize = 200;

pub struct Schedules {
    namespace: Arc<Namespace>,
    records: Records,
    sweeps: Sweeps,
}

impl Schedules {
    pub fn new(namespace: &Arc<Namespace>, sweeps: &Sweeps) -> Self {
        Self { namespace: namespace.clone(), records: Records::new(namespace), sweeps: sweeps.clone() }
    }

    pub async fn get(&self, name: &Name) -> Result<Option<Schedule>> {
        Ok(self.records.load(Table::Schedules, name).await?.map(|record| record.value))
    }

    pub async fn list(&self) -> Result<Vec<(String, Schedule)>> {
        let mut records = self.records.load_all(Table::Schedules).await?;
        records.sort_by(|left, right| left.field.cmp(&right.field));
        Ok(records.into_iter().map(|record| (record.field, record.value)).collect())
    }

    /// Putting the same times again keeps an occurrence that is due, and does not repeat one that has run.
    pub async fn put(&self, name: &Name, new: &Schedule) -> Result<Schedule> {
        self.namespace.require_safe_eviction("schedules")?;
        if self.records.fields(Table::Schedules).await?.iter().filter(|other| **other != **name).count()
            >= MAX_SCHEDULES
        {
            return Err(StoreError::TooMany(format!("there are {MAX_SCHEDULES} schedules; delete one first")));
        }
        loop {
            let old = self.records.load::<Schedule>(Table::Schedules, name).await?;
            let mut schedule = new.clone();
            if let Some(Record { value: old, .. }) = &old {
                schedule.last_sweep = old.last_sweep;
                if (&old.cron, &old.tz) == (&new.cron, &new.tz) {
                    schedule.next_run = old.next_run;
                }
            }
            let expected = old.as_ref().map_or(ABSENT, |old| &old.text);
            let text = to_text(&schedule);
            if self.records.swap(&[self.records.change(Table::Schedules, name, expected, &text)]).await? {
                return Ok(schedule);
            }
        }
    }

    pub async fn delete(&self, name: &Name) -> Result<()> {
        self.records.swap(&[self.records.change(Table::Schedules, name, ANY, ABSENT)]).await.map(drop)
    }

    pub async fn start_due(&self, may_run: impl Fn(&Plan) -> bool) -> Result<()> {
        // An occurrence stays due until there is room, so sweeps that outlast their period cannot pile up.
        let mut outcome = Ok(());
        for record in self.records.load_all::<Schedule>(Table::Schedules).await? {
            if record.value.next_run <= self.namespace.now()
                && may_run(&record.value.plan)
                && self.sweeps.has_room().await?
            {
                outcome = self.start_occurrence(record).await.and(outcome);
            }
        }
        outcome
    }

    /// One swap adds the sweep and moves the schedule on, so of any number of replicas exactly one succeeds.
    /// The next run counts from now, so occurrences missed in an outage run once in all.
    async fn start_occurrence(&self, Record { field, text, value: schedule }: Record<Schedule>) -> Result<()> {
        let calendar = Zone::from_stored(&schedule.tz).and_then(|zone| Calendar::get(&schedule.cron, &zone));
        let next_run = calendar.ok().and_then(|calendar| calendar.next(self.namespace.now()));
        let next_run = next_run.ok_or_else(|| StoreError::Unavailable(format!("schedule {field} has no next run")))?;
        let id = self.sweeps.next_id().await?;
        let moved_on = to_text(&Schedule { next_run, last_sweep: Some(id), ..schedule.clone() });
        self.sweeps
            .add(id, &schedule.plan, Some(self.records.change(Table::Schedules, &field, &text, &moved_on)))
            .await
            .map(drop)
    }
}
