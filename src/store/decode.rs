//! Turns the write script's answer into outcomes.

use bytes::{Buf, Bytes};

use super::{
    StoreError,
    encode::Prepared,
    header::{
        Header, take_deadline, {self},
    },
    room::Room,
};
use crate::domain::{
    Millis,
    entry::Etag,
    operation::{Action, Lease, Outcome},
    time::rule::RuleError,
};

impl Prepared {
    /// Takes one outcome off the script's answer; `lua/outcome.lua` numbers the statuses.
    pub fn decode(&self, action: &Action, now: Millis, room: &Room, answer: &mut Bytes) -> Result<Outcome, Unsettled> {
        let (status, deadline, number) = (answer.get_u8(), take_deadline(answer), answer.get_i64_le());
        Ok(match (status, action) {
            (0, Action::Put { .. }) => Outcome::Stored {
                deadline: self.resolved.map_or(deadline, |resolved| resolved.deadline),
                etag: self.etag,
            },
            (0, _) => Outcome::Done,
            (1, _) => Outcome::Missing,
            (2, _) => Outcome::ConditionFailed,
            (3, _) => Outcome::LeaseLost,
            (4, _) => Outcome::BadRule(RuleError::Passed),
            (5, _) => Outcome::Counted { value: number, deadline, etag: Some(self.etag) },
            (6, _) => Outcome::Counted { value: number, deadline, etag: None },
            (7, _) => Outcome::LimitReached { value: number, deadline },
            (8, _) => Outcome::NotACounter,
            (9, _) => Outcome::Overflow,
            (10, _) => Outcome::Present,
            (11, _) => Outcome::LeaseHeld,
            (12, _) => Outcome::NoRoom,
            (13, Action::TakeLease { .. }) => {
                Outcome::Leased(Lease { generation: Etag(answer.get_u64_le()), holder: self.etag.0, given_at: now })
            }
            (13, _) => {
                let stored = answer.split_to(number as usize);
                let entry = Header::decode(&stored)?.ok_or_else(header::damaged)?.entry(stored)?;
                if room.take(entry.value.body.len()) { Outcome::Found(entry) } else { Outcome::NoRoom }
            }
            (14, _) => {
                let why = answer.split_to(number as usize);
                return Err(match String::from_utf8_lossy(&why) {
                    why if why.contains("NEWERFORMAT") => StoreError::newer_format().into(),
                    why => StoreError::Unknown(format!("the write failed in Redis: {why}")).into(),
                });
            }
            _ => return Err(Unsettled::PeriodClosed(deadline.0)),
        })
    }
}

pub enum Unsettled {
    Failed(StoreError),
    /// Not applied: count the rule from this instant and send it again.
    PeriodClosed(Millis),
}

impl From<StoreError> for Unsettled {
    fn from(error: StoreError) -> Self {
        Self::Failed(error)
    }
}
