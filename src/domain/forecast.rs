//! What will expire when, from the deadlines of all keys or of a sample.

use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Millis,
    time::{
        deadline::Deadline,
        duration::DAY,
        period::{Anchor, Stride},
        zone::{Zone, timestamp},
    },
};

#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
pub struct Amount {
    pub keys: u64,
    pub bytes: u64,
}

impl Amount {
    pub fn add(&mut self, bytes: u64) {
        self.keys += 1;
        self.bytes += bytes;
    }

    pub fn scaled(self, factor: f64) -> Self {
        let scale = |count: u64| (count as f64 * factor).round() as u64;
        Self { keys: scale(self.keys), bytes: scale(self.bytes) }
    }
}

#[derive(Debug)]
pub struct Forecast {
    now: Millis,
    /// Deadlines from here on are `later`.
    end: Millis,
    /// Where each bucket starts.
    pub starts: Vec<Millis>,
    pub buckets: Vec<Amount>,
    pub later: Amount,
    pub never: Amount,
    pub overdue: Amount,
}

impl Forecast {
    /// Buckets are laid from the zone's last midnight, so that hours and days start where its clock shows them.
    /// The first and the last may therefore be cut short, by `now` and by the horizon. A step of whole days follows
    /// the calendar, so New York's bucket for 2027-03-14 has 23 hours.
    pub fn new(now: Millis, zone: &Zone, step: Millis, horizon: Millis) -> Self {
        let today = zone.rules().to_datetime(timestamp(now)).start_of_day();
        let midnight = zone.reaches(today).map_or(now, |midnight| midnight.as_millisecond());
        let around = |at: Millis| {
            let start = at - (at - midnight).rem_euclid(step);
            let days = (step % DAY == 0).then(|| Anchor(today).around(Stride::Days(step / DAY), at, zone));
            days.flatten().unwrap_or(start..start + step)
        };
        let end = now + horizon;
        let periods = std::iter::successors(Some(around(now)), |last| (last.end < end).then(|| around(last.end)));
        let starts: Vec<_> = periods.map(|period| period.start).collect();
        let none = Amount::default();
        Self { now, end, buckets: vec![none; starts.len()], starts, later: none, never: none, overdue: none }
    }

    pub fn add(&mut self, deadline: Deadline, bytes: u64) {
        let amount = match deadline.instant() {
            None => &mut self.never,
            Some(instant) if instant <= self.now => &mut self.overdue,
            Some(instant) if instant >= self.end => &mut self.later,
            Some(instant) => &mut self.buckets[self.starts.partition_point(|&start| start <= instant) - 1],
        };
        amount.add(bytes);
    }

    pub fn scale(&mut self, factor: f64) {
        for amount in self.buckets.iter_mut().chain([&mut self.later, &mut self.never, &mut self.overdue]) {
            *amount = amount.scaled(factor);
        }
    }
}
