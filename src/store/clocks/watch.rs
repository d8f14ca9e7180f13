//! Compares this replica's clock with the others', acts on the verdict, and reports to them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::roll::{JOINED, Roll, SHIFT};
use crate::{
    clock::{
        Doubt,
        judge::{Evidence, Judge, REPORT_EVERY, Report, Verdict},
    },
    store::{
        error::Result,
        namespace::Namespace,
        records::{ABSENT, ANY, Records, Table, to_text},
    },
};

/// The pause while callers wait: for a replica's first verdict, or for it to follow the test clock.
const PROMPTLY: Duration = Duration::from_millis(100);

pub struct ClockWatch {
    namespace: Arc<Namespace>,
    records: Records,
    /// This replica's field in the roll.
    name: String,
    host: String,
    judge: Judge,
    has_verdict: bool,
}

impl ClockWatch {
    /// Returns after a first try at a verdict, so that a replica with a sound clock can serve its first request.
    pub async fn start(namespace: &Arc<Namespace>) {
        let clock = &namespace.clock;
        if !clock.is_guarded() && !clock.is_for_tests() {
            return;
        }
        let mut watch = Self {
            namespace: namespace.clone(),
            records: Records::new(namespace),
            name: format!("{:016x}", fastrand::u64(..)),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            judge: Judge::default(),
            has_verdict: false,
        };
        let mut pause = watch.look().await;
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(pause).await;
                pause = watch.look().await;
            }
        });
    }

    /// Returns how long to pause. While Redis is away, the last verdict stands.
    async fn look(&mut self) -> Duration {
        let outcome = self.compare().await;
        let clock = &self.namespace.clock;
        if let Err(error) = &outcome
            && clock.is_guarded()
            && !self.has_verdict
        {
            clock.stand_down(Doubt::Unchecked(error.to_string()));
        }
        let awaited = clock.is_for_tests() || (outcome.is_err() && clock.check().is_err());
        if awaited { PROMPTLY } else { REPORT_EVERY }
    }

    async fn compare(&mut self) -> Result<()> {
        let clock = self.namespace.clock.clone();
        loop {
            let roll = Roll::read(&self.namespace).await?;
            let shift = clock.is_for_tests().then(|| clock.follow(roll.shift().unwrap_or_default()));
            let mut others = roll.reports();
            let own = others.remove(&self.name);
            let ended = self.judge.take_ended(&mut others);
            let offset = roll.offset()?;
            let verdict = self.verdict(&roll, offset, own.and_then(|own| own.rank), &others);
            self.has_verdict = true;
            let next_rank = roll.text(JOINED).parse().unwrap_or(0) + 1;
            let rank = match &verdict {
                Verdict::Stay(rank) => Some(*rank),
                Verdict::Join => Some(next_rank),
                Verdict::StandDown(doubt) => {
                    clock.stand_down(doubt.clone());
                    None
                }
            };
            let moves = shift.map_or(0, |shift| shift.moves);
            let report = to_text(&Report { host: self.host.clone(), offset, at: roll.redis_time, rank, moves });
            let next_rank = next_rank.to_string();
            let shift = shift.as_ref().map(to_text);
            let mut changes = vec![self.records.change(Table::Clocks, &self.name, ANY, &report)];
            changes.extend(ended.iter().map(|name| self.records.change(Table::Clocks, name, ANY, ABSENT)));
            if let Some(shift) = &shift {
                // Tests often flush Redis. The shift goes back in the same step as the report, because a roll without
                // it would tell a starting replica that this namespace is not for tests.
                changes.push(self.records.change(Table::Clocks, SHIFT, roll.text(SHIFT), shift));
            }
            if matches!(verdict, Verdict::Join) {
                // Of two replicas that start at once, each seeing nobody, this makes one look again.
                changes.push(self.records.change(Table::Clocks, JOINED, roll.text(JOINED), &next_rank));
            }
            // A Redis that refuses every write can still serve reads, so an error here is no reason to stand down.
            if let Ok(false) = self.records.swap(&changes).await {
                continue;
            }
            if rank.is_some() {
                clock.believe(roll.host.jump);
                self.judge.note_serving(offset);
            }
            return Ok(());
        }
    }

    fn verdict(&mut self, roll: &Roll, offset: i64, rank: Option<u64>, others: &HashMap<String, Report>) -> Verdict {
        let clock = &self.namespace.clock;
        if !clock.is_guarded() {
            return rank.map_or(Verdict::Join, Verdict::Stay);
        }
        if roll.shift().is_some() && !clock.is_for_tests() {
            return Verdict::StandDown(Doubt::TestNamespace);
        }
        let seen = Evidence { redis_time: roll.redis_time, offset, jump: roll.host.jump, rank, others };
        clock.record_skew(seen.skew());
        self.judge.decide(&seen, clock.check().is_ok())
    }
}
