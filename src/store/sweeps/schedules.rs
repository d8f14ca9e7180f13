//! Schedules, each occurrence of which starts one sweep.

use std::sync::Arc;

use super::history::Sweeps;
use crate::{
    clock::MAX_LEAD,
    domain::{
        Millis,
        name::Name,
        sweep::{LastRun, MAX_SCHEDULES, Plan, Schedule, State, Sweep},
    },
    store::{
        error::{Result, StoreError},
        namespace::Namespace,
        records::{ABSENT, ANY, Record, Records, Table, to_text},
    },
};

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
        let Some(record) = self.records.load(Table::Schedules, name).await? else { return Ok(None) };
        self.with_last_run(record.value).await.map(Some)
    }

    pub async fn list(&self) -> Result<Vec<(String, Schedule)>> {
        let mut schedules = Vec::new();
        for record in self.records.load_all(Table::Schedules).await? {
            schedules.push((record.field, self.with_last_run(record.value).await?));
        }
        schedules.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(schedules)
    }

    /// A replica of an older version does not tell a schedule how its sweep ended, so this asks the sweep.
    async fn with_last_run(&self, mut schedule: Schedule) -> Result<Schedule> {
        if let Some(id) = schedule.last_sweep
            && schedule.last_run.is_none_or(|run| run.state == State::Running)
        {
            schedule.last_run = self.sweeps.get(id).await?.as_ref().map(LastRun::from);
        }
        Ok(schedule)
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
                (schedule.last_sweep, schedule.last_run) = (old.last_sweep, old.last_run);
                if (&old.cron, &old.tz) == (&new.cron, &new.tz) {
                    schedule.next_run = old.next_run;
                }
            }
            let expected = old.as_ref().map_or(ABSENT, |old| &old.text);
            let text = to_text(&schedule);
            if self.records.swap(&[self.records.change(Table::Schedules, name, expected, &text)]).await? {
                self.sweeps.announce_work();
                return Ok(schedule);
            }
        }
    }

    pub async fn delete(&self, name: &Name) -> Result<()> {
        self.records.swap(&[self.records.change(Table::Schedules, name, ANY, ABSENT)]).await.map(drop)
    }

    /// Returns when the next occurrence of any schedule comes.
    pub async fn start_due(&self, may_run: impl Fn(&Plan) -> bool) -> Result<Option<Millis>> {
        let records = self.records.load_all::<Schedule>(Table::Schedules).await?;
        let now = self.namespace.now();
        let soonest = records.iter().filter_map(|record| record.value.run_after(now)).min();
        // An occurrence stays due until there is room, so sweeps that outlast their period cannot pile up.
        let mut outcome = Ok(soonest);
        for record in records {
            if record.value.next_run > now {
                outcome = self.bring_forward(&record, MAX_LEAD).await.and(outcome);
            } else if may_run(&record.value.plan) && self.sweeps.has_room().await? {
                outcome = self.start_occurrence(record).await.and(outcome);
            }
        }
        outcome
    }

    /// Counts every next run from now again, after the test clock has moved back.
    pub async fn rewind(&self) -> Result<()> {
        for record in self.records.load_all(Table::Schedules).await? {
            self.bring_forward(&record, 0).await?;
        }
        self.sweeps.announce_work();
        Ok(())
    }

    /// Mends a next run that no clock up to `lead` ahead of this one would have given.
    async fn bring_forward(
        &self,
        Record { field, text, value: schedule }: &Record<Schedule>,
        lead: Millis,
    ) -> Result<()> {
        let now = self.namespace.now();
        if schedule.run_after(now + lead).is_some_and(|latest| schedule.next_run > latest)
            && let Some(next_run) = schedule.run_after(now)
        {
            let mended = to_text(&Schedule { next_run, ..schedule.clone() });
            self.records.swap(&[self.records.change(Table::Schedules, field, text, &mended)]).await?;
        }
        Ok(())
    }

    /// One swap adds the sweep and moves the schedule on, so of any number of replicas exactly one succeeds.
    /// The next run counts from now, so occurrences missed in an outage run once in all.
    async fn start_occurrence(&self, Record { field, text, value: schedule }: Record<Schedule>) -> Result<()> {
        let sweep = Sweep::new(schedule.plan.clone(), Some(field.clone()), self.namespace.now());
        let next_run = schedule.run_after(sweep.started_at);
        let next_run = next_run.ok_or_else(|| StoreError::Unavailable(format!("schedule {field} has no next run")))?;
        let id = self.sweeps.next_id().await?;
        let moved_on =
            to_text(&Schedule { next_run, last_sweep: Some(id), last_run: Some((&sweep).into()), ..schedule });
        self.sweeps
            .add(id, sweep, Some(self.records.change(Table::Schedules, &field, &text, &moved_on)))
            .await
            .map(drop)
    }
}
