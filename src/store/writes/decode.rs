//! Turns the write script's answer into outcomes.

use bytes::{Buf, Bytes};

use super::{counting, encode::Prepared};
use crate::{
    domain::{
        Millis,
        entry::Etag,
        operation::{Action, Lease, Outcome},
        time::rule::RuleError,
    },
    redis::fault::Failure,
    store::{
        error::StoreError,
        format::{
            header::{Header, take_deadline},
            protocol::Status,
        },
        memory::AnswerLimit,
    },
};

impl Prepared {
    /// Takes one outcome off the script's answer, as `lua/write/outcome.lua` wrote it.
    pub fn decode(
        &self,
        action: &Action,
        now: Millis,
        limit: &AnswerLimit,
        answer: &mut Bytes,
    ) -> Result<Outcome, Unsettled> {
        let status = answer.get_u8();
        let deadline = take_deadline(answer);
        let number = answer.get_i64_le();
        let Some(status) = Status::ALL.get(usize::from(status)) else {
            return Err(
                StoreError::Unknown(format!("the write script answered with the unknown status {status}")).into()
            );
        };
        if let (Action::Charge(charge), Status::Counted | Status::Replayed | Status::LimitReached) = (action, status) {
            let usage = counting::usage(charge, &answer[..number as usize]);
            answer.advance(number as usize);
            return Ok(match status {
                Status::LimitReached => Outcome::ChargeRefused(usage),
                _ => Outcome::Charged { usage, replayed: *status == Status::Replayed },
            });
        }
        Ok(match status {
            Status::Done if matches!(action, Action::Put { .. }) => Outcome::Stored {
                deadline: self.resolved.map_or(deadline, |resolved| resolved.deadline),
                etag: self.etag,
            },
            Status::Done => Outcome::Done,
            Status::Missing => Outcome::Missing,
            Status::ConditionFailed => Outcome::ConditionFailed,
            Status::LeaseLost => Outcome::LeaseLost,
            Status::Passed => Outcome::BadRule(RuleError::Passed),
            Status::Counted => Outcome::Counted { value: number, deadline, etag: Some(self.etag) },
            Status::Replayed => Outcome::Counted { value: number, deadline, etag: None },
            Status::LimitReached => Outcome::LimitReached { value: number, deadline },
            Status::NotACounter => Outcome::NotACounter,
            Status::NotAQuota => Outcome::NotAQuota,
            Status::CutOff => Outcome::CutOff,
            Status::Mismatch => Outcome::Mismatch,
            Status::WindowOver => Outcome::WindowOver,
            Status::Full => return Err(StoreError::Full.into()),
            Status::Overflow => Outcome::Overflow,
            Status::Present => Outcome::Present,
            Status::LeaseHeld => Outcome::LeaseHeld,
            Status::NoRoom => Outcome::NoRoom,
            Status::Leased => Outcome::Leased(Lease {
                generation: Etag(answer.get_u64_le()),
                holder: answer.get_u64_le(),
                given_at: now,
            }),
            Status::Found => {
                let stored = answer.split_to(number as usize);
                let entry = Header::decode(&stored)?.ok_or_else(StoreError::damaged)?.entry(stored)?;
                if limit.take(entry.value.body.len()) { Outcome::Found(entry) } else { Outcome::NoRoom }
            }
            Status::Failed => {
                let why = String::from_utf8_lossy(&answer.split_to(number as usize)).into_owned();
                return Err(StoreError::from(Failure::Unknown(format!("the write failed in Redis: {why}"))).into());
            }
            Status::TooLarge => return Err(Unsettled::TooLarge(number as usize)),
            Status::Mark => unreachable!("a mark is taken with the outcome before it"),
            Status::PeriodClosed => return Err(Unsettled::PeriodClosed(deadline.0)),
            Status::Ahead => return Err(Unsettled::Ahead(deadline.0)),
        })
    }
}

/// Why an operation has no outcome.
pub enum Unsettled {
    Failed(StoreError),
    /// Not read: send it again in a round that is charged for an entry of this length.
    TooLarge(usize),
    /// Not applied: count the rule from this instant and send it again.
    PeriodClosed(Millis),
    /// Not applied: see whether this stored time is still far ahead of the clock, and send it again.
    Ahead(Millis),
}

impl From<StoreError> for Unsettled {
    fn from(error: StoreError) -> Self {
        Self::Failed(error)
    }
}
