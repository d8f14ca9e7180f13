//! The records of sweeps: starting, showing, claiming, cancelling and finishing them.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{
    domain::sweep::{MAX_RUNNING, Plan, Schedule, State, Sweep},
    store::{
        error::{Result, StoreError},
        namespace::Namespace,
        records::{ABSENT, ANY, Change, Claim, Held, Record, Records, Table, to_text},
        scan::walk::Walk,
    },
};

/// A sweep is forgotten once this many more have started since it ended.
const HISTORY: u64 = 100;
/// How often a sweep stores its progress and looks for a cancellation.
pub const CHECKPOINT: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
pub struct RunningSweep {
    pub sweep: Sweep,
    pub walk: Walk,
}

fn id_of(field: &str) -> u64 {
    field.parse().unwrap_or(0)
}

#[derive(Clone)]
pub struct Sweeps {
    namespace: Arc<Namespace>,
    records: Records,
    added: Arc<Notify>,
}

impl Sweeps {
    pub fn new(namespace: &Arc<Namespace>, added: &Arc<Notify>) -> Self {
        Self { namespace: namespace.clone(), records: Records::new(namespace), added: added.clone() }
    }

    pub async fn start(&self, plan: Plan) -> Result<(u64, Sweep)> {
        if !self.has_room().await? {
            return Err(StoreError::TooMany(format!("{MAX_RUNNING} sweeps are running; wait for one, or cancel one")));
        }
        let sweep = Sweep::new(plan, None, self.namespace.now());
        loop {
            let id = self.next_id().await?;
            if self.add(id, sweep.clone(), None).await? {
                return Ok((id, sweep));
            }
        }
    }

    pub(super) async fn next_id(&self) -> Result<u64> {
        let fields =
            [self.records.fields(Table::RunningSweeps).await?, self.records.fields(Table::FinishedSweeps).await?];
        Ok(fields.iter().flatten().map(|field| id_of(field)).max().unwrap_or(0) + 1)
    }

    /// False if the id was taken meanwhile, or the change that goes with it fails.
    pub(super) async fn add(&self, id: u64, sweep: Sweep, with: Option<Change<'_>>) -> Result<bool> {
        let running = RunningSweep { sweep, walk: Walk::default() };
        let field = id.to_string();
        let text = to_text(&Held::unclaimed(running));
        let changes = [
            self.records.change(Table::RunningSweeps, &field, ABSENT, &text),
            self.records.change(Table::FinishedSweeps, &field, ABSENT, ABSENT),
        ];
        let added = self.records.swap(&changes.into_iter().chain(with).collect::<Vec<_>>()).await?;
        self.announce_work();
        Ok(added)
    }

    pub(super) async fn has_room(&self) -> Result<bool> {
        Ok(self.records.fields(Table::RunningSweeps).await?.len() < MAX_RUNNING)
    }

    /// Running ones are read first: a sweep that finishes between the two reads is then seen twice, not missed.
    pub async fn get(&self, id: u64) -> Result<Option<Sweep>> {
        let field = id.to_string();
        match self.records.load::<Held<RunningSweep>>(Table::RunningSweeps, &field).await? {
            Some(running) => Ok(Some(running.value.data.sweep)),
            None => Ok(self.records.load(Table::FinishedSweeps, &field).await?.map(|finished| finished.value)),
        }
    }

    /// The newest first.
    pub async fn list(&self) -> Result<Vec<(u64, Sweep)>> {
        let running = self.records.load_all::<Held<RunningSweep>>(Table::RunningSweeps).await?;
        let finished = self.records.load_all::<Sweep>(Table::FinishedSweeps).await?;
        let running = running.into_iter().map(|record| (id_of(&record.field), record.value.data.sweep));
        let finished = finished.into_iter().map(|record| (id_of(&record.field), record.value));
        let all: std::collections::BTreeMap<_, _> = running.chain(finished).collect();
        Ok(all.into_iter().rev().collect())
    }

    /// The sweep once it has ended, or as it stands when `give_up` comes first.
    pub async fn await_end(&self, id: u64, give_up: impl Future<Output = ()>) -> Result<Option<Sweep>> {
        let mut give_up = std::pin::pin!(give_up);
        let mut pause = Duration::from_millis(2);
        loop {
            let sweep = self.get(id).await?;
            if sweep.as_ref().is_none_or(|sweep| sweep.state != State::Running) {
                return Ok(sweep);
            }
            tokio::select! {
                () = tokio::time::sleep(pause) => pause = (pause * 2).min(CHECKPOINT),
                () = &mut give_up => return Ok(sweep),
            }
        }
    }

    /// Asks the sweep's replica to stop, so that the final counts are true. If none answers, ends it from here.
    pub async fn cancel(&self, id: u64) -> Result<Option<Sweep>> {
        let field = id.to_string();
        while let Some(record) = self.records.load::<Held<RunningSweep>>(Table::RunningSweeps, &field).await? {
            let unchanged = self.records.change(Table::RunningSweeps, &field, &record.text, &record.text);
            if self.records.swap(&[unchanged, self.records.change(Table::CancelledSweeps, &field, ANY, "1")]).await? {
                self.await_end(id, tokio::time::sleep(Duration::from_millis(1200))).await?;
                self.finish(&record, State::Cancelled).await?;
            }
        }
        self.get(id).await
    }

    /// Claims the sweeps that no replica is running and that this one may run.
    pub async fn claim_unattended(&self, may_run: impl Fn(&Plan) -> bool) -> Result<Vec<Claim<RunningSweep>>> {
        let mut claims = Vec::new();
        for record in self.records.load_all::<Held<RunningSweep>>(Table::RunningSweeps).await? {
            if may_run(&record.value.data.sweep.plan) {
                claims.extend(Claim::take(&self.records, Table::RunningSweeps, record).await?);
            }
        }
        Ok(claims)
    }

    /// Stores a sweep's progress. False if it was cancelled, or its claim is lost.
    pub async fn checkpoint(&self, claim: &mut Claim<RunningSweep>) -> Result<bool> {
        let field = claim.name().to_owned();
        claim.save_if(Some(self.records.change(Table::CancelledSweeps, &field, ABSENT, ABSENT))).await
    }

    /// Tells this replica's worker of a new sweep or schedule, so that it does not wait for its next look.
    pub(super) fn announce_work(&self) {
        self.added.notify_one();
    }

    pub async fn work_announced(&self) {
        self.added.notified().await;
    }

    /// Moves a sweep to the history, if its record is still the one given.
    pub async fn finish(&self, record: &Record<Held<RunningSweep>>, state: State) -> Result<()> {
        let running = record.value.data.sweep.clone();
        let progress = if state == State::Done { 1.0 } else { running.progress };
        let newest = self.next_id().await? - 1;
        let finished_at = Some(self.namespace.now());
        let sweep = Sweep { state, progress, finished_at, newest_at_end: Some(newest), ..running };
        let (text, forgotten) = (to_text(&sweep), self.too_old(newest).await?);
        let forget = forgotten.iter().map(|field| self.records.change(Table::FinishedSweeps, field, ANY, ABSENT));
        let moved = [
            self.records.change(Table::RunningSweeps, &record.field, &record.text, ABSENT),
            self.records.change(Table::CancelledSweeps, &record.field, ANY, ABSENT),
            self.records.change(Table::FinishedSweeps, &record.field, ANY, &text),
        ];
        if self.records.swap(&forget.chain(moved).collect::<Vec<_>>()).await? {
            self.namespace.metrics.sweep_finished(state);
            self.tell_schedule(id_of(&record.field), &sweep).await?;
        }
        Ok(())
    }

    /// The history's fields that are to be forgotten.
    async fn too_old(&self, newest: u64) -> Result<Vec<String>> {
        let is_old = |id: u64| id + HISTORY <= newest;
        let mut fields = self.records.fields(Table::FinishedSweeps).await?;
        fields.retain(|field| is_old(id_of(field)));
        let mut records = self.records.load_many::<Sweep>(Table::FinishedSweeps, &fields).await?;
        records.retain(|record| record.value.newest_at_end.is_none_or(is_old));
        Ok(records.into_iter().map(|record| record.field).collect())
    }

    /// Records how a sweep ended in its schedule, unless that has started another since.
    async fn tell_schedule(&self, id: u64, sweep: &Sweep) -> Result<()> {
        let Some(name) = &sweep.schedule else { return Ok(()) };
        while let Some(record) = self.records.load::<Schedule>(Table::Schedules, name).await?
            && record.value.last_sweep == Some(id)
        {
            let told = to_text(&Schedule { last_run: Some(sweep.into()), ..record.value });
            if self.records.swap(&[self.records.change(Table::Schedules, name, &record.text, &told)]).await? {
                break;
            }
        }
        Ok(())
    }
}
