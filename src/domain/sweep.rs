//! What a sweep selects and does, and how far it has come.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Millis, Parsed,
    expiry::Expiry,
    one_of,
    time::{
        deadline::Deadline,
        rule::{BadParameter, Rule, RuleError, RuleText, Stated},
        zone::Zone,
    },
};

pub const SAMPLE_SIZE: usize = 20;
pub const MAX_RUNNING: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Select {
    Expired,
    NoExpiry,
    All,
}

impl Select {
    pub const ALL: [(&str, Self); 3] = [("expired", Self::Expired), ("no_expiry", Self::NoExpiry), ("all", Self::All)];

    pub fn parse(text: &str) -> Parsed<Self> {
        one_of(text, &Self::ALL)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

/// Whose keys: Curfew's entries, or other programs'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Cache,
    Redis,
}

impl Scope {
    pub const ALL: [(&str, Self); 2] = [("cache", Self::Cache), ("redis", Self::Redis)];

    pub fn parse(text: &str) -> Parsed<Self> {
        one_of(text, &Self::ALL)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Pattern(String),
    Set(String),
}

/// The rule that an `expire` sweep gives to its matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewDeadline {
    pub rule: RuleText,
    pub tz: String,
    pub jitter_ms: Millis,
    pub from: Option<Millis>,
}

impl NewDeadline {
    pub fn rule(&self) -> Result<Rule, BadParameter> {
        match self.rule.parse(&Zone::from_stored(&self.tz).map_err(|why| ("tz", why))?)? {
            Stated::Rule(rule) => Ok(rule),
            _ => Err(("expires", "action=expire needs a rule; send one such as ttl=1h or expires=midnight".into())),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub select: Select,
    pub scope: Scope,
    pub source: Source,
    /// `None` deletes.
    pub expire: Option<NewDeadline>,
    pub dry_run: bool,
    pub workers: usize,
    pub max_keys_per_second: Option<u32>,
}

/// What a sweep does to each match.
#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Count,
    Delete,
    Expire { deadline: Deadline, jitter: Millis },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = SweepState)]
pub enum State {
    Running,
    Done,
    Cancelled,
    Failed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub scanned: u64,
    pub matched: u64,
    pub changed: u64,
    pub bytes: u64,
    pub sample: Vec<String>,
}

impl Tally {
    pub fn add(&mut self, more: Self) {
        self.scanned += more.scanned;
        self.matched += more.matched;
        self.changed += more.changed;
        self.bytes += more.bytes;
        self.sample.extend(more.sample);
        self.sample.truncate(SAMPLE_SIZE);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sweep {
    pub plan: Plan,
    pub state: State,
    pub tally: Tally,
    pub progress: f64,
    pub started_at: Millis,
    pub finished_at: Option<Millis>,
    pub error: Option<String>,
}

impl Sweep {
    pub fn new(plan: Plan, now: Millis) -> Self {
        let tally = Tally::default();
        Self { plan, state: State::Running, tally, progress: 0.0, started_at: now, finished_at: None, error: None }
    }

    /// The rule counts from the sweep's start, so every match gets the same deadline, whichever replica reaches it.
    pub fn effect(&self) -> Parsed<Effect> {
        let Some(expire) = &self.plan.expire else {
            return Ok(if self.plan.dry_run { Effect::Count } else { Effect::Delete });
        };
        let rule = expire.rule().map_err(|(_, why)| why)?;
        let expiry = Expiry { rule: Some(rule), from: expire.from, ..Expiry::default() };
        match deadline(&expiry, self.started_at) {
            Err(RuleError::Passed) => Err("the rule's deadline has passed".into()),
            Ok(_) if self.plan.dry_run => Ok(Effect::Count),
            Ok(deadline) => Ok(Effect::Expire { deadline, jitter: expire.jitter_ms }),
            Err(_) => Err("the rule's deadline is over 10 years ahead".into()),
        }
    }
}

/// The deadline, before jitter, that a sweep which starts at `start` gives to its matches.
pub fn deadline(expiry: &Expiry, start: Millis) -> Result<Deadline, RuleError> {
    let deadline = expiry.resolve(start, std::iter::empty())?.period_end;
    if deadline.has_passed(start) { Err(RuleError::Passed) } else { Ok(deadline) }
}

/// A sweep that starts at each match of a cron pattern.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    pub cron: String,
    pub tz: String,
    pub plan: Plan,
    pub next_run: Millis,
    pub last_sweep: Option<u64>,
}
