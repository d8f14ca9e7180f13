//! Schedules, each occurrence of which starts one sweep.

use super::{
    Result, Store, StoreError,
    records::{ABSENT, ANY, Stored, Table, to_text},
};
use crate::domain::{
    name::Name,
    sweep::{MAX_RUNNING, Plan, Schedule},
    time::{calendar::Calendar, zone::Zone},
};

impl Store {
    pub async fn schedule(&self, name: &Name) -> Result<Option<Schedule>> {
        Ok(self.load(Table::Schedules, name).await?.map(|record| record.value))
    }

    pub async fn schedules(&self) -> Result<Vec<(String, Schedule)>> {
        let mut records = self.load_all(Table::Schedules).await?;
        records.sort_by(|left, right| left.field.cmp(&right.field));
        Ok(records.into_iter().map(|record| (record.field, record.value)).collect())
    }

    /// Putting the same times again keeps an occurrence that is due, and does not repeat one that has run.
    pub async fn put_schedule(&self, name: &Name, new: &Schedule) -> Result<Schedule> {
        loop {
            let old = self.load::<Schedule>(Table::Schedules, name).await?;
            let mut schedule = new.clone();
            if let Some(Stored { value: old, .. }) = &old {
                schedule.last_sweep = old.last_sweep;
                if (&old.cron, &old.tz) == (&new.cron, &new.tz) {
                    schedule.next_run = old.next_run;
                }
            }
            let (expected, text) = (old.as_ref().map_or(ABSENT, |old| &old.text), to_text(&schedule));
            if self.swap(&[self.change(Table::Schedules, name, expected, &text)]).await? {
                return Ok(schedule);
            }
        }
    }

    pub async fn delete_schedule(&self, name: &Name) -> Result<()> {
        self.swap(&[self.change(Table::Schedules, name, ANY, ABSENT)]).await.map(drop)
    }

    pub async fn start_due_schedules(&self, may_run: impl Fn(&Plan) -> bool) -> Result<()> {
        // An occurrence stays due until there is room, so sweeps that outlast their period cannot pile up.
        let has_room = || async { self.running_sweeps().await.map(|running| running < MAX_RUNNING) };
        let mut outcome = Ok(());
        for record in self.load_all::<Schedule>(Table::Schedules).await? {
            if record.value.next_run <= self.clock.now() && may_run(&record.value.plan) && has_room().await? {
                outcome = self.start_occurrence(record).await.and(outcome);
            }
        }
        outcome
    }

    /// One swap adds the sweep and moves the schedule on, so of any number of replicas exactly one succeeds.
    /// The next run counts from now, so occurrences missed in an outage run once in all.
    async fn start_occurrence(&self, Stored { field, text, value: schedule }: Stored<Schedule>) -> Result<()> {
        let calendar = Zone::from_stored(&schedule.tz).and_then(|zone| Calendar::get(&schedule.cron, &zone));
        let next_run = calendar.ok().and_then(|calendar| calendar.next(self.clock.now()));
        let next_run = next_run.ok_or_else(|| StoreError::Unavailable(format!("schedule {field} has no next run")))?;
        let id = self.next_sweep_id().await?;
        let moved_on = to_text(&Schedule { next_run, last_sweep: Some(id), ..schedule.clone() });
        self.add_sweep(id, &schedule.plan, Some(self.change(Table::Schedules, &field, &text, &moved_on)))
            .await
            .map(drop)
    }
}
