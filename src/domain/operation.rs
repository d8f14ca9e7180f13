//! What can be done to one key, and how it turns out.

use super::{
    Millis, Parsed,
    entry::{Conditions, Entry, Etag, Value},
    expiry::Expiry,
    name::{Key, Name},
    quota::{Charge, Usage},
    time::{deadline::Deadline, duration::MINUTE, rule::RuleError, zone::Zone},
};

/// The largest integer that every JSON reader, and Lua, holds exactly.
pub const MAX_COUNT: i64 = (1 << 53) - 1;
pub const LEASE_LIFETIME: Millis = 10 * MINUTE;

#[derive(Clone, Debug)]
pub struct Operation {
    pub key: Key,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Reads the entry for a caller, if the conditions hold. It counts as a hit or a miss.
    Get {
        with_body: bool,
        /// How old a confirmation of this replica's copy may be. With 0, Redis is asked.
        max_age: Millis,
        conditions: Conditions,
    },
    /// Reads all but the body, for a look at its deadline.
    Inspect,
    Put {
        value: Value,
        terms: Terms,
        conditions: Conditions,
        lease: Option<Lease>,
    },
    Delete(Conditions),
    SetDeadline(Expiry),
    Increment(Increment),
    Charge(Charge),
    TakeLease {
        hold: Millis,
    },
    ReleaseLease(Lease),
}

#[derive(Clone, Debug)]
pub struct Increment {
    pub by: i64,
    /// Holds back only a negative `by`, and `max` only a positive one.
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub terms: Terms,
    pub idempotency_key: Option<String>,
}

impl Action {
    pub fn is_read(&self) -> bool {
        matches!(self, Self::Get { .. } | Self::Inspect)
    }

    pub fn reads_body(&self) -> bool {
        matches!(self, Self::Get { with_body: true, .. })
    }

    pub fn groups(&self) -> &[Name] {
        match self {
            Self::Put { terms: Terms::New { groups, .. }, .. }
            | Self::Increment(Increment { terms: Terms::New { groups, .. }, .. }) => groups,
            _ => &[],
        }
    }

    pub fn idempotency_key(&self) -> Option<&str> {
        match self {
            Self::Increment(Increment { idempotency_key, .. }) | Self::Charge(Charge { idempotency_key, .. }) => {
                idempotency_key.as_deref()
            }
            _ => None,
        }
    }

    pub fn body_bytes(&self) -> usize {
        if let Self::Put { value, .. } = self { value.body.len() } else { 0 }
    }
}

/// How long a written entry lives, and who hears of its end.
#[derive(Clone, Debug)]
pub enum Terms {
    /// Those of the live entry.
    Keep,
    New {
        expiry: Expiry,
        groups: Vec<Name>,
        /// How long after its deadline the value may stand in while it is being refilled.
        stale: Millis,
        /// Asks for an expiry event.
        notify: bool,
        /// The zone of the server's default rule, and of the event's dates.
        zone: Zone,
    },
}

impl Terms {
    pub fn stale(&self) -> Millis {
        if let Self::New { stale, .. } = self { *stale } else { 0 }
    }
}

#[derive(Debug)]
pub enum Outcome {
    Found(Entry),
    /// The entry has an ETag that `If-None-Match` names.
    NotModified(Entry),
    Stored {
        deadline: Deadline,
        etag: Etag,
    },
    /// A repeat of an earlier increment wrote nothing, so it has no ETag.
    Counted {
        value: i64,
        deadline: Deadline,
        etag: Option<Etag>,
    },
    Charged {
        usage: Vec<Usage>,
        replayed: bool,
    },
    Done,
    Leased(Lease),
    LeaseHeld,
    /// A lease was asked for, but the entry is there.
    Present,
    Missing,
    ConditionFailed,
    LeaseLost,
    /// One of the put's groups was cut off after its value was read.
    CutOff,
    LimitReached {
        value: i64,
        deadline: Deadline,
    },
    /// A window had no room for the charge, so none changed.
    ChargeRefused(Vec<Usage>),
    /// The idempotency key was used for another call.
    Mismatch,
    /// The counter that a refund is for has ended.
    WindowOver,
    NotACounter,
    NotAQuota,
    Overflow,
    BadRule(RuleError),
    /// The answer that it belongs to has no room left for the value.
    NoRoom,
}

/// The right to refill one missing key.
#[derive(Clone, Copy, Debug)]
pub struct Lease {
    /// Shared by every lease given since the key was last written or deleted.
    pub generation: Etag,
    /// Tells this holder from the others of its generation. Its upper half is `cutoff_count`.
    pub holder: u64,
    pub given_at: Millis,
}

impl Lease {
    /// How many manual cut-offs the key's partition had seen when the lease was given.
    pub fn cutoff_count(self) -> u32 {
        (self.holder >> 32) as u32
    }

    pub fn token(self) -> String {
        format!("{:016x}{:016x}{:012x}", self.generation.0, self.holder, self.given_at)
    }

    pub fn parse(token: &str) -> Parsed<Self> {
        let token = token.trim();
        let field = |range| token.get(range).and_then(|digits: &str| u64::from_str_radix(digits, 16).ok());
        match (token.len(), field(0..16), field(16..32), field(32..44)) {
            (44, Some(generation), Some(holder), Some(given_at)) => {
                Ok(Self { generation: Etag(generation), holder, given_at: given_at.cast_signed() })
            }
            _ => Err("it is not a lease; send the `lease` that POST /v1/leases/{key} answered".into()),
        }
    }
}
