//! Quotas: several limits on one key, each over its own window of calendar time.

use std::ops::Range;

use super::{
    Millis,
    time::{
        deadline::Deadline,
        period::{Anchor, Unit},
        zone::Zone,
    },
};

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub window: Unit,
    pub max: i64,
}

/// Adds to all the windows that it names, or to none. With `by` at 0 it only looks.
#[derive(Clone, Debug)]
pub struct Charge {
    pub by: i64,
    /// For a refund, the time of the charge that it takes back.
    pub from: Option<Millis>,
    pub limits: Vec<Limit>,
    pub zone: Zone,
    pub anchor: Option<Anchor>,
    pub idempotency_key: Option<String>,
}

impl Charge {
    /// The period that a window gets if this charge opens it at `now`.
    pub fn period(&self, window: Unit, now: Millis) -> Range<Millis> {
        window.around(now, &self.zone, self.anchor).unwrap_or(now..Deadline::NEVER.0)
    }
}

/// The state of one window after a call.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub window: Unit,
    pub max: i64,
    pub value: i64,
    pub resets_at: Deadline,
}

impl Usage {
    pub fn remaining(&self) -> i64 {
        (self.max - self.value).max(0)
    }
}
