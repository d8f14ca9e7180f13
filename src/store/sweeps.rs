//! The records of sweeps: starting, showing, cancelling, and carrying one on under a claim.

use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use redis::cmd;
use serde::{Deserialize, Serialize};

use super::{
    Claim, Result, Store, Walk,
    claim::Held,
    command::Lane,
    keys,
    records::{ABSENT, ANY, Change, Stored, Table, to_text},
    walk::Source,
};
use crate::domain::{
    quoted,
    sweep::{Plan, State, Sweep},
};

const HISTORY: usize = 100;
/// How often a sweep stores its progress and looks for a cancellation.
const CHECKPOINT: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
pub struct RunningSweep {
    sweep: Sweep,
    walk: Walk,
}

fn id_of(field: &str) -> u64 {
    field.parse().unwrap_or(0)
}

impl Store {
    pub async fn start_sweep(&self, plan: &Plan) -> Result<u64> {
        loop {
            let id = self.next_sweep_id().await?;
            if self.add_sweep(id, plan, None).await? {
                return Ok(id);
            }
        }
    }

    pub(super) async fn next_sweep_id(&self) -> Result<u64> {
        let fields = [self.fields(Table::RunningSweeps).await?, self.fields(Table::FinishedSweeps).await?];
        Ok(fields.iter().flatten().map(|field| id_of(field)).max().unwrap_or(0) + 1)
    }

    /// False if the id was taken meanwhile, or the change that goes with it fails.
    pub(super) async fn add_sweep(&self, id: u64, plan: &Plan, with: Option<Change<'_>>) -> Result<bool> {
        let running = RunningSweep { sweep: Sweep::new(plan.clone(), self.clock.now()), walk: Walk::default() };
        let (field, text) = (id.to_string(), to_text(&Held::unclaimed(running)));
        let changes = [
            self.change(Table::RunningSweeps, &field, ABSENT, &text),
            self.change(Table::FinishedSweeps, &field, ABSENT, ABSENT),
        ];
        let added = self.swap(&changes.into_iter().chain(with).collect::<Vec<_>>()).await?;
        self.sweep_added.notify_one();
        Ok(added)
    }

    pub async fn running_sweeps(&self) -> Result<usize> {
        Ok(self.fields(Table::RunningSweeps).await?.len())
    }

    /// Running ones are read first: a sweep that finishes between the two reads is then seen twice, not missed.
    pub async fn sweep(&self, id: u64) -> Result<Option<Sweep>> {
        let field = id.to_string();
        match self.load_held::<RunningSweep>(Table::RunningSweeps, &field).await? {
            Some(running) => Ok(Some(running.value.data.sweep)),
            None => Ok(self.load(Table::FinishedSweeps, &field).await?.map(|finished| finished.value)),
        }
    }

    /// The newest first.
    pub async fn sweeps(&self) -> Result<Vec<(u64, Sweep)>> {
        let running = self.load_all::<Held<RunningSweep>>(Table::RunningSweeps).await?;
        let finished = self.load_all::<Sweep>(Table::FinishedSweeps).await?;
        let running = running.into_iter().map(|record| (id_of(&record.field), record.value.data.sweep));
        let finished = finished.into_iter().map(|record| (id_of(&record.field), record.value));
        let all: std::collections::BTreeMap<_, _> = running.chain(finished).collect();
        Ok(all.into_iter().rev().take(HISTORY).collect())
    }

    /// The sweep once it has ended, or as it stands when `give_up` comes first.
    pub async fn await_sweep(&self, id: u64, give_up: impl Future<Output = ()>) -> Result<Option<Sweep>> {
        let (mut give_up, mut pause) = (std::pin::pin!(give_up), Duration::from_millis(2));
        loop {
            let sweep = self.sweep(id).await?;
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
    pub async fn cancel_sweep(&self, id: u64) -> Result<Option<Sweep>> {
        let field = id.to_string();
        while let Some(record) = self.load_held::<RunningSweep>(Table::RunningSweeps, &field).await? {
            let unchanged = self.change(Table::RunningSweeps, &field, &record.text, &record.text);
            if self.swap(&[unchanged, self.change(Table::CancelledSweeps, &field, ANY, "1")]).await? {
                self.await_sweep(id, tokio::time::sleep(Duration::from_millis(1200))).await?;
                self.finish_sweep(&record, State::Cancelled).await?;
            }
        }
        self.sweep(id).await
    }

    /// Claims the sweeps that no replica is running and that this one may run.
    pub async fn claim_sweeps(&self, may_run: impl Fn(&Plan) -> bool) -> Result<Vec<Claim<RunningSweep>>> {
        let mut claims = Vec::new();
        for record in self.load_all::<Held<RunningSweep>>(Table::RunningSweeps).await? {
            if may_run(&record.value.data.sweep.plan) {
                claims.extend(Claim::take(self, Table::RunningSweeps, record).await?);
            }
        }
        Ok(claims)
    }

    /// On an error the claim runs out, and the sweep goes on later from its last checkpoint.
    pub async fn run_sweep(&self, mut claim: Claim<RunningSweep>) -> Result<State> {
        let state = match self.carry_on(&mut claim).await? {
            Ok(state) => state,
            Err(why) => {
                claim.data().sweep.error = Some(why);
                State::Failed
            }
        };
        self.finish_sweep(claim.record(), state).await?;
        Ok(state)
    }

    /// The inner error is a failure that no retry will mend.
    async fn carry_on(&self, claim: &mut Claim<RunningSweep>) -> Result<Result<State, String>> {
        let (field, plan) = (claim.record().field.clone(), claim.data().sweep.plan.clone());
        let source = Source::of(plan.scope, &plan.source);
        let effect = match (claim.data().sweep.effect(), self.unusable_set(&source).await?) {
            (Err(why), _) | (_, Some(why)) => return Ok(Err(why)),
            (Ok(effect), None) => effect,
        };
        let not_cancelled = || Some(self.change(Table::CancelledSweeps, &field, ABSENT, ABSENT));
        if !claim.save_if(not_cancelled()).await? {
            return Ok(Ok(State::Cancelled));
        }
        // Keys that this sweep has deleted have left the count.
        let deleted = if plan.expire.is_none() && !matches!(source, Source::Set(_)) {
            claim.data().sweep.tally.changed
        } else {
            0
        };
        let extent = (self.extent(&source).await? + deleted).max(1);
        let mut steps = std::pin::pin!(self.sweep_steps(&plan, &source, effect, claim.data().walk.clone()));
        let (mut saved, mut since_page) = (Instant::now(), 0);
        while let Some((tally, resume)) = steps.try_next().await? {
            let RunningSweep { sweep, walk } = claim.data();
            self.metrics.sweep_keys.inc_by(tally.changed);
            since_page = if resume.as_ref() == Some(walk) { since_page + tally.scanned } else { 0 };
            sweep.tally.add(tally);
            let Some(resume) = resume else { break };
            *walk = resume;
            sweep.progress = ((walk.visited + since_page) as f64 / extent as f64).clamp(sweep.progress, 0.99);
            if saved.elapsed() >= CHECKPOINT {
                // If it is the claim that was lost, finishing fails in the same way and changes nothing.
                if !claim.save_if(not_cancelled()).await? {
                    return Ok(Ok(State::Cancelled));
                }
                saved = Instant::now();
            }
        }
        Ok(Ok(State::Done))
    }

    async fn unusable_set(&self, source: &Source) -> Result<Option<String>> {
        let Source::Set(set) = source else { return Ok(None) };
        let kind: String = self.query(keys::slot(set.as_bytes()), Lane::Quick, cmd("TYPE").arg(set).take()).await?;
        Ok((kind != "set" && kind != "none").then(|| format!("{} is a {kind}, not a set", quoted(set))))
    }

    /// Moves a sweep to the history, if its record is still the one given.
    async fn finish_sweep(&self, record: &Stored<Held<RunningSweep>>, state: State) -> Result<()> {
        let running = record.value.data.sweep.clone();
        let progress = if state == State::Done { 1.0 } else { running.progress };
        let text = to_text(&Sweep { state, progress, finished_at: Some(self.clock.now()), ..running });
        let mut history = self.fields(Table::FinishedSweeps).await?;
        history.sort_by_key(|field| std::cmp::Reverse(id_of(field)));
        let forgotten =
            history.iter().skip(HISTORY - 1).map(|field| self.change(Table::FinishedSweeps, field, ANY, ABSENT));
        let moved = [
            self.change(Table::RunningSweeps, &record.field, &record.text, ABSENT),
            self.change(Table::CancelledSweeps, &record.field, ANY, ABSENT),
            self.change(Table::FinishedSweeps, &record.field, ANY, &text),
        ];
        if self.swap(&forgotten.chain(moved).collect::<Vec<_>>()).await? {
            self.metrics.sweep_finished(state);
        }
        Ok(())
    }
}
