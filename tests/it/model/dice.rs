//! Draws the steps of a sequence.

use fastrand::Rng;

use super::contract::Model;
use super::step::{Call, Charge, Condition, Increment, Name, Rule, Step, Sweep, TICK, Terms};
use crate::support::{DAY, HOUR, MINUTE};

const KEYS: [&str; 6] = ["a", "a:1", "a*", "b", "b/{1}", "订"];
const PREFIXES: [&str; 4] = ["a", "a:", "b", "订"];
const GROUPS: [&str; 3] = ["g", "g:1", "h"];

pub struct Dice<'a> {
    pub rng: &'a mut Rng,
    pub model: &'a Model,
}

impl Dice<'_> {
    /// The next steps, each with the replica that takes it.
    pub fn steps(&mut self) -> Vec<(usize, Step)> {
        let (key, turn) = (self.pick(&KEYS), self.rng.usize(0..2));
        let step = (turn, self.step(key));
        if let (_, Step::Single(key, call @ (Call::Increment(_) | Call::Charge(_)))) = &step
            && self.one_in(3)
        {
            // A caller's retry, which with an idempotency key is a repeat.
            let retry = (self.rng.usize(0..2), Step::Single(key, call.clone()));
            return vec![step, retry];
        }
        if !self.model.entries.contains_key(key) || !self.one_in(3) {
            return vec![step];
        }
        // Left to chance, a replica would seldom hold a recent copy of the very key that a step changes.
        let reader = self.rng.usize(0..2);
        let reread = match self.one_in(4) {
            true => Step::TakeLease { key, hold: 2 * MINUTE, max_age: self.max_age() },
            false => Step::Single(key, Call::Get(self.max_age())),
        };
        vec![(reader, Step::Single(key, Call::Get(self.max_age()))), step, (reader, reread)]
    }

    fn step(&mut self, key: Name) -> Step {
        let (group, prefix) = (self.pick(&GROUPS), self.pick(&PREFIXES));
        if let Some(step) = self.around_a_lease().filter(|_| self.rng.bool()) {
            return step;
        }
        if let Some((&key, _)) = self.model.stand_ins.first_key_value().filter(|_| self.one_in(3)) {
            return Step::TakeLease { key, hold: 6 * MINUTE, max_age: self.max_age() };
        }
        let grace = self.pick(&[0, 0, TICK, HOUR]);
        match self.rng.u32(0..100) {
            0..40 => Step::Single(key, self.call(key)),
            40..51 => Step::Batch(self.batch()),
            51..53 => Step::DeletePrefix(prefix),
            53..61 => Step::TakeLease { key, hold: self.pick(&[2 * MINUTE, 6 * MINUTE]), max_age: self.max_age() },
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

    /// Left to chance, a lease would seldom meet a delete, a cut-off, a rival or a deadline before it ran out.
    fn around_a_lease(&mut self) -> Option<Step> {
        let key = self.model.leases.last()?.key;
        let lease = self.lease(key).filter(|_| !self.model.entries.contains_key(key))?;
        Some(match self.rng.u32(0..11) {
            0..2 => Step::JumpTo(self.ticks_from_now(1, 3)),
            2 => Step::Single(key, Call::Delete(Condition::None)),
            3..5 => Step::TakeLease { key, hold: 2 * MINUTE, max_age: 0 },
            5..7 => Step::CutOff { group: self.pick(&GROUPS), grace: self.pick(&[0, TICK]) },
            7 => Step::ReleaseLease(lease),
            8 if self.model.stand_ins.contains_key(key) => Step::ReleaseLease(lease),
            _ => {
                let mut terms = Terms { rule: Some(Rule::EveryTwentyMinutes), ..self.terms_of_a_put() };
                if !terms.keep && terms.groups.is_empty() {
                    terms.groups.extend(&self.model.leases[lease].cut_off);
                }
                Step::Single(key, Call::Put(self.value(), terms, Condition::None, Some(lease)))
            }
        })
    }

    fn batch(&mut self) -> Vec<(Name, Call)> {
        let keys: Vec<Name> = (0..self.rng.usize(1..8)).map(|_| self.pick(&KEYS)).collect();
        keys.into_iter().map(|key| (key, self.call(key))).collect()
    }

    fn call(&mut self, key: Name) -> Call {
        let entry = self.model.entries.get(key);
        // A counter or a quota is seldom called twice in its window unless it draws such calls.
        if entry.is_some_and(|entry| entry.windows.is_some()) && self.rng.bool() {
            return Call::Charge(self.charge());
        }
        if let Some(started) = entry.and_then(|entry| entry.started).filter(|_| self.rng.bool()) {
            let from = Some(started - self.rng.i64(0..3) * TICK);
            let rule = Some(self.pick(&[Rule::Ttl(DAY), Rule::ShanghaiMidnight]));
            let terms = Terms { rule, from, ..Terms::default() };
            return Call::Increment(Increment { by: -1, min: None, max: None, terms, idempotency_key: None });
        }
        match self.rng.u32(0..23) {
            0..2 => Call::Get(self.max_age()),
            2..4 => Call::GetTtl,
            4..11 => {
                let lease = self.lease(key).filter(|_| self.rng.bool());
                let condition = if lease.is_some() { Condition::None } else { self.condition(key) };
                Call::Put(self.value(), self.terms_of_a_put(), condition, lease)
            }
            11..13 => Call::Delete(self.condition(key)),
            13..15 => Call::SetTtl(self.rule(), self.until()),
            15..20 => Call::Increment(self.increment()),
            _ => Call::Charge(self.charge()),
        }
    }

    fn increment(&mut self) -> Increment {
        let idempotency_key = self.idempotency_key();
        let by = self.pick(&[1, 1, 3, -2]);
        // The contract does not rank a repeat against a refusal of its rule.
        let plain = Terms { rule: Some(Rule::Hour), ..Terms::default() };
        let terms = if idempotency_key.is_some() { plain } else { self.terms() };
        let (min, max) = (self.one_in(3).then(|| self.rng.i64(-1..2)), self.rng.bool().then(|| self.rng.i64(2..8)));
        Increment { by, min, max, terms, idempotency_key }
    }

    fn charge(&mut self) -> Charge {
        let by = self.pick(&[1, 1, 1, 3, 0, -1, -2]);
        let windows = self.pick(&[&["hour", "day"][..], &["hour", "day"], &["hour"], &["day"]]);
        Charge {
            by,
            from: (by < 0).then(|| self.ticks_from_now(-12, 2)),
            limits: windows.iter().map(|&window| (window, self.rng.i64(1..8))).collect(),
            day: self.pick(&[Rule::ShanghaiMidnight, Rule::AnchoredDay]),
            idempotency_key: self.idempotency_key(),
        }
    }

    fn idempotency_key(&mut self) -> Option<u8> {
        self.one_in(3).then(|| self.rng.u8(0..2))
    }

    fn max_age(&mut self) -> i64 {
        self.pick(&[0, 0, TICK, HOUR])
    }

    fn until(&mut self) -> Option<Rule> {
        let at = Rule::At(self.ticks_from_now(0, 12));
        self.one_in(6).then(|| self.pick(&[at, Rule::Hour]))
    }

    fn terms_of_a_put(&mut self) -> Terms {
        match self.terms() {
            terms if terms.keep || self.rng.bool() => terms,
            terms => Terms { stale: self.pick(&[2 * TICK, HOUR, HOUR]), notify: false, ..terms },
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
            until: self.until(),
            stale: 0,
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
        let anchored = self.pick(&[Rule::AnchoredDay, Rule::AnchoredMonth]);
        self.pick(&[at, Rule::Hour, Rule::ShanghaiMidnight, anchored, Rule::EveryTwentyMinutes])
    }

    fn condition(&mut self, key: Name) -> Condition {
        // A charge does not answer with its ETag.
        let version = self.model.entries.get(key).filter(|entry| entry.windows.is_none()).map(|entry| entry.version);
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
        let held = leases.filter(|(_, lease)| lease.key == key);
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
