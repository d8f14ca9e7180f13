//! The steps of a sequence.

use crate::support::MINUTE;

/// Every write happens, and every deadline falls, on a multiple of this. So deadlines often
/// coincide, and Redis's own TTL, which runs in real time, outlasts a sequence.
pub const TICK: i64 = 4 * MINUTE;

pub type Name = &'static str;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Ttl(i64),
    At(i64),
    Hour,
    ShanghaiMidnight,
    /// Days that count from an anchor at 05:20 UTC.
    AnchoredDay,
    /// Months that count from the 4th at 05:20 UTC, which most sequences pass.
    AnchoredMonth,
    EveryTwentyMinutes,
    Never,
}

#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub keep: bool,
    pub rule: Option<Rule>,
    pub until: Option<Rule>,
    pub from: Option<i64>,
    pub groups: Vec<Name>,
    pub notify: bool,
    pub stale: i64,
}

#[derive(Clone, Debug)]
pub struct Increment {
    pub by: i64,
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub terms: Terms,
    pub idempotency_key: Option<u8>,
}

#[derive(Clone, Debug)]
pub struct Charge {
    pub by: i64,
    pub from: Option<i64>,
    /// The limits of `hour` and `day`, or of one of them.
    pub limits: Vec<(Name, i64)>,
    /// The rule that places a day which this charge opens.
    pub day: Rule,
    pub idempotency_key: Option<u8>,
}

/// A number stands for the ETag of that version of a value.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    None,
    Present,
    Absent,
    Is(usize),
    IsNot(usize),
}

/// What can be sent alone or in a batch. A lease is its index in the model.
#[derive(Clone, Debug)]
pub enum Call {
    /// With its `max_age`, which may be 0.
    Get(i64),
    GetTtl,
    Put(String, Terms, Condition, Option<usize>),
    Delete(Condition),
    /// With its `until`.
    SetTtl(Rule, Option<Rule>),
    Increment(Increment),
    Charge(Charge),
}

/// Selects the entries under a prefix, and deletes them unless it has a rule.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    pub prefix: Name,
    pub only_permanent: bool,
    pub rule: Option<Rule>,
    pub dry_run: bool,
}

#[derive(Debug)]
pub enum Step {
    Single(Name, Call),
    Batch(Vec<(Name, Call)>),
    DeletePrefix(Name),
    TakeLease {
        key: Name,
        hold: i64,
        max_age: i64,
    },
    ReleaseLease(usize),
    SetGroupRule {
        group: Name,
        rule: Rule,
        grace: i64,
    },
    DeleteGroupRule(Name),
    Join(Name, Vec<Name>),
    Members(Name),
    CutOff {
        group: Name,
        grace: i64,
    },
    Sweep(Sweep),
    Reclaim,
    /// Stores or deletes the schedule that deletes a prefix each hour.
    Schedule(Option<Name>),
    Forecast,
    ReadEvents,
    JumpTo(i64),
    Restart,
}
