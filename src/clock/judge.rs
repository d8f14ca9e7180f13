//! Decides whether a replica may go by its clock, from its own jumps and the other replicas' reports.
//!
//! Redis's clock is only the ruler: each replica reports its offset from it, and two offsets compare two replicas.
//! Redis's clock has a vote only when a replica has nobody else to compare with.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{Doubt, MAX_SKEW, SMALL_JUMP, Skew};
use crate::domain::{Millis, time::duration::SECOND};

pub const REPORT_EVERY: Duration = Duration::from_secs(1);
/// A replica whose report has not changed for this long has ended.
const SILENCE: Duration = Duration::from_secs(3);
/// Less than `MAX_SKEW`, so that a jump of Redis's clock, or a failover, that is large enough to put a replica in the
/// wrong also makes every earlier report look too old or too new.
const COMPARABLE_FOR: Millis = 3 * SECOND;

/// What a replica tells the others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub host: String,
    /// How far its clock is ahead of Redis's.
    pub offset: Millis,
    /// When that was measured, by Redis's clock.
    pub at: Millis,
    /// Its place in the order in which replicas began to serve. `None` while it stands down.
    pub rank: Option<u64>,
    /// How many moves of the test clock it has followed.
    pub moves: u64,
}

/// What a replica has just seen.
pub struct Evidence<'a> {
    pub redis_time: Millis,
    pub offset: Millis,
    /// How far the host's clock is ahead of the one that is believed.
    pub jump: Millis,
    /// The rank in its own report, if Redis still has that.
    pub rank: Option<u64>,
    pub others: &'a HashMap<String, Report>,
}

impl Evidence<'_> {
    fn can_compare(&self, report: &Report) -> bool {
        (0..=COMPARABLE_FOR).contains(&(self.redis_time - report.at))
    }

    fn disagrees(&self, report: &Report) -> bool {
        (self.offset - report.offset).abs() > MAX_SKEW
    }

    pub fn skew(&self) -> Skew {
        let apart = self.others.values().filter(|report| self.can_compare(report) && self.disagrees(report));
        let disagreeing = apart.map(|report| (report.host.clone(), report.offset - self.offset)).collect();
        Skew { ahead_of_redis: Some(self.offset), disagreeing }
    }
}

pub enum Verdict {
    /// It goes on serving, with this rank.
    Stay(u64),
    /// It may serve, as the newest replica.
    Join,
    StandDown(Doubt),
}

/// Tells a running replica from an ended one by watching its report change, which needs no clock to be right.
struct Pulse {
    at: Millis,
    since: Instant,
    has_changed: bool,
}

#[derive(Default)]
pub struct Judge {
    pulses: HashMap<String, Pulse>,
    /// The offset from Redis of the time that was last in use, by this replica or by those that outvoted it.
    in_use: Option<Millis>,
    outvoted: bool,
    last_watch: Option<Instant>,
    /// When Redis's clock last jumped, even a little.
    redis_jumped: Option<Instant>,
}

impl Judge {
    /// Notes which reports have changed. It takes out those of replicas that have ended, and returns their names.
    pub fn take_ended(&mut self, others: &mut HashMap<String, Report>) -> Vec<String> {
        let now = Instant::now();
        // While this replica could not reach Redis, perhaps the others could not either.
        if self.last_watch.replace(now).is_some_and(|last| now - last > 2 * REPORT_EVERY) {
            self.pulses.values_mut().for_each(|pulse| pulse.since = now);
        }
        self.pulses.retain(|name, _| others.contains_key(name));
        let has_ended = |name: &String, report: &mut Report| {
            let first = Pulse { at: report.at, since: now, has_changed: false };
            let pulse = self.pulses.entry(name.clone()).or_insert(first);
            if pulse.at != report.at {
                *pulse = Pulse { at: report.at, since: now, has_changed: true };
            }
            now - pulse.since >= SILENCE
        };
        others.extract_if(has_ended).map(|(name, _)| name).collect()
    }

    pub fn note_serving(&mut self, offset: Millis) {
        (self.in_use, self.outvoted) = (Some(offset), false);
    }

    pub fn decide(&mut self, seen: &Evidence, was_serving: bool) -> Verdict {
        let serving = was_serving && seen.jump.abs() <= MAX_SKEW;
        // A replica whose clock has jumped, or that the others took for ended, yields to them all.
        let rank = seen.rank.filter(|_| serving && seen.jump.abs() <= SMALL_JUMP);
        if let Some(rank) = rank
            && self.redis_has_just_jumped(seen)
        {
            return Verdict::Stay(rank);
        }
        let is_senior = |report: &Report| report.rank.is_some_and(|theirs| rank.is_none_or(|own| theirs < own));
        let (comparable, outdated): (Vec<_>, Vec<_>) = seen
            .others
            .iter()
            .filter(|(_, report)| is_senior(report))
            .partition(|(_, report)| seen.can_compare(report));
        if let Some((name, report)) = comparable.iter().find(|(_, report)| seen.disagrees(report)) {
            // A report that has never changed may be left from a replica that ended before this one started.
            if self.pulses.get(*name).is_some_and(|pulse| pulse.has_changed) {
                (self.in_use, self.outvoted) = (Some(report.offset), true);
            }
            return Verdict::StandDown(Doubt::Outvoted {
                ahead: seen.offset - report.offset,
                host: report.host.clone(),
            });
        }
        if serving || !comparable.is_empty() {
            return rank.map_or(Verdict::Join, Verdict::Stay);
        }
        // An outdated report is soon either renewed or known to be left over.
        if seen.jump.abs() > MAX_SKEW && !outdated.is_empty() {
            return Verdict::StandDown(Doubt::Jumped(seen.jump));
        }
        if outdated.iter().any(|(_, report)| seen.disagrees(report)) {
            return Verdict::StandDown(Doubt::Unchecked("one of them has not reported lately".into()));
        }
        self.decide_alone(seen)
    }

    /// Reports from before such a jump are off by its size, until they are renewed.
    fn redis_has_just_jumped(&mut self, seen: &Evidence) -> bool {
        if self.in_use.is_some_and(|last| (seen.offset - last).abs() > SMALL_JUMP) {
            self.redis_jumped = Some(Instant::now());
        }
        self.redis_jumped.is_some_and(|jumped| jumped.elapsed() < SILENCE)
    }

    /// With nobody to compare with, a clock is believed if it lies between the time that was in use and Redis's.
    fn decide_alone(&self, seen: &Evidence) -> Verdict {
        let Some(in_use) = self.in_use else { return Verdict::Join };
        // Redis's clock may have jumped since `in_use` was measured. The clock that was believed has not.
        let believed = (!self.outvoted).then_some(seen.offset - seen.jump);
        let lies_between =
            |offset: Millis| (offset.min(0) - MAX_SKEW..=offset.max(0) + MAX_SKEW).contains(&seen.offset);
        if lies_between(in_use) || believed.is_some_and(lies_between) {
            Verdict::Join
        } else {
            Verdict::StandDown(Doubt::AwayFromRedis(seen.offset))
        }
    }
}
