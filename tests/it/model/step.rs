//! The steps of a sequence, and how they are drawn.

use fastrand::Rng;

use super::contract::Model;
use crate::support::{DAY, HOUR, MINUTE};

/// Every write happens, and every deadline falls, on a multiple of this. So deadlines often
/// coincide, and Redis's own TTL, which runs in real time, outlasts a sequence.
pub const TICK: i64 = 4 * MINUTE;

pub const KEYS: [&str; 6] = ["a", "a:1", "a*", "b", "b/{1}", "订"];
const PREFIXES: [&str; 4] = ["a", "a:", "b", "订"];
const GROUPS: [&str; 3] = ["g", "g:1", "h"];

pub type Name = &'static str;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Ttl(i64),
    At(i64),
    Hour,
    ShanghaiMidnight,
    EveryTwentyMinutes,
    Never,
}

#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub keep: bool,
    pub rule: Option<Rule>,
    pub from: Option<i64>,
    pub groups: Vec<Name>,
    pub notify: bool,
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
    Get,
    GetTtl,
    Put(String, Terms, Condition, Option<usize>),
    Delete(Condition),
    SetTtl(Rule),
    Increment { by: i64, max: Option<i64>, terms: Terms, idempotency_key: Option<u8> },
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

pub struct Dice<'a> {
    pub rng: &'a mut Rng,
    pub model: &'a Model,
}

impl Dice<'_> {
    pub fn step(&mut self) -> Step {
        let (key, group, prefix) = (self.pick(&KEYS), self.pick(&GROUPS), self.pick(&PREFIXES));
        if let Some(step) = self.around_a_lease().filter(|_| self.rng.bool()) {
            return step;
        }
        let grace = self.pick(&[0, 0, TICK, HOUR]);
        match self.rng.u32(0..100) {
            0..40 => Step::Single(key, self.call(key)),
            40..51 => Step::Batch(self.batch()),
            51..53 => Step::DeletePrefix(prefix),
            53..61 => Step::TakeLease { key, hold: self.pick(&[2 * MINUTE, 6 * MINUTE]) },
            61 => self.lease(key).map_or(Step::Forecast, Step::ReleaseLease),
            62..65 => Step::SetGroupRule { group, rule: self.cut_off_rule(), grace },
            65..67 => Step::DeleteGroupRule(group),
            67..70 => Step::Join(group, self.some(&KEYS)),
            70..73 => Step::Members(group),
            73..77 => Step::CutOff { group, grace },
            77..80 => Step::Sweep(self.sweep(prefix)),
            80 => Step::Reclaim,
            81 => Step::Schedule(self.one_in(3).then_some(prefix)),
            82 => Step::Forecast,
            83 => Step::ReadEvents,
            84 if self.one_in(3) => Step::Restart,
            _ => Step::JumpTo(self.later()),
        }
    }

    /// Left to chance, a lease would seldom meet a delete, a rival or a deadline before it ran out.
    fn around_a_lease(&mut self) -> Option<Step> {
        let key = self.model.leases.last()?.key;
        let lease = self.lease(key).filter(|_| !self.model.entries.contains_key(key))?;
        Some(match self.rng.u32(0..8) {
            0..2 => Step::JumpTo(self.ticks_from_now(1, 3)),
            2 => Step::Single(key, Call::Delete(Condition::None)),
            3..5 => Step::TakeLease { key, hold: 2 * MINUTE },
            _ => {
                let terms = Terms { rule: Some(Rule::EveryTwentyMinutes), ..self.terms() };
                Step::Single(key, Call::Put(self.value(), terms, Condition::None, Some(lease)))
            }
        })
    }

    fn batch(&mut self) -> Vec<(Name, Call)> {
        let keys: Vec<Name> = (0..self.rng.usize(1..8)).map(|_| self.pick(&KEYS)).collect();
        keys.into_iter().map(|key| (key, self.call(key))).collect()
    }

    fn call(&mut self, key: Name) -> Call {
        match self.rng.u32(0..20) {
            0..2 => Call::Get,
            2..4 => Call::GetTtl,
            4..11 => {
                let lease = self.lease(key).filter(|_| self.rng.bool());
                let condition = if lease.is_some() { Condition::None } else { self.condition(key) };
                Call::Put(self.value(), self.terms(), condition, lease)
            }
            11..13 => Call::Delete(self.condition(key)),
            13..15 => Call::SetTtl(self.rule()),
            _ => {
                let idempotency_key = self.one_in(3).then(|| self.rng.u8(0..2));
                let plain = Terms { rule: Some(Rule::Hour), ..Terms::default() };
                Call::Increment {
                    by: self.pick(&[1, 1, 3, -2]),
                    max: self.rng.bool().then(|| self.rng.i64(2..8)),
                    // The contract does not rank a repeat against a refusal of its rule.
                    terms: if idempotency_key.is_some() { plain } else { self.terms() },
                    idempotency_key,
                }
            }
        }
    }

    fn value(&mut self) -> String {
        match self.rng.u32(0..20) {
            0..10 => self.rng.i64(-3..9).to_string(),
            10 => String::new(),
            // Large values reach Redis by another path.
            11 => self.rng.lowercase().to_string().repeat(40_000),
            _ => format!("v{}", self.rng.u16(..)),
        }
    }

    fn terms(&mut self) -> Terms {
        if self.one_in(7) {
            return Terms { keep: true, ..Terms::default() };
        }
        Terms {
            keep: false,
            rule: (!self.one_in(4)).then(|| self.rule()),
            from: self.one_in(6).then(|| self.ticks_from_now(-8, 2)),
            groups: self.some(&GROUPS),
            notify: self.rng.bool(),
        }
    }

    fn rule(&mut self) -> Rule {
        match self.rng.u32(0..10) {
            0..3 => Rule::Ttl(self.rng.i64(1..12) * TICK),
            3..5 => Rule::Never,
            _ => self.cut_off_rule(),
        }
    }

    fn cut_off_rule(&mut self) -> Rule {
        let at = Rule::At(self.ticks_from_now(-1, 12));
        self.pick(&[at, Rule::Hour, Rule::ShanghaiMidnight, Rule::EveryTwentyMinutes])
    }

    fn condition(&mut self, key: Name) -> Condition {
        let version = self.model.entries.get(key).map(|entry| entry.version);
        let version = version.filter(|_| !self.one_in(3)).unwrap_or(0);
        match self.rng.u32(0..10) {
            0 => Condition::Present,
            1 => Condition::Absent,
            2 => Condition::Is(version),
            3 => Condition::IsNot(version),
            _ => Condition::None,
        }
    }

    /// One of the key's last two leases.
    fn lease(&mut self, key: Name) -> Option<usize> {
        let leases = self.model.leases.iter().enumerate().rev();
        let held = leases.filter(|(_, lease)| lease.key == key && !lease.released);
        let recent: Vec<usize> = held.map(|(index, _)| index).take(2).collect();
        let chosen = self.rng.choice(recent)?;
        (self.model.leases[chosen].given_at + 4 * TICK > self.model.now).then_some(chosen)
    }

    fn sweep(&mut self, prefix: Name) -> Sweep {
        let ttl = Rule::Ttl(self.rng.i64(1..12) * TICK);
        Sweep {
            prefix,
            only_permanent: self.one_in(3),
            rule: self.pick(&[None, Some(ttl), Some(Rule::Hour), Some(Rule::Never)]),
            dry_run: self.one_in(4),
        }
    }

    fn later(&mut self) -> i64 {
        let deadlines = self.model.entries.values().filter_map(|entry| entry.ends());
        match (deadlines.min(), self.rng.u32(0..20)) {
            (Some(next), 0..6) => next,
            (_, 6) => self.model.now + DAY,
            _ => self.ticks_from_now(1, 3),
        }
    }

    fn ticks_from_now(&mut self, first: i64, end: i64) -> i64 {
        self.model.now + self.rng.i64(first..end) * TICK
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(0..odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(0..choices.len())]
    }

    fn some(&mut self, names: &[Name]) -> Vec<Name> {
        names.iter().copied().filter(|_| self.one_in(3)).collect()
    }
}
