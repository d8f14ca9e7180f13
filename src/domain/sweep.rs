//! What a sweep selects and does, and how far it has come.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Millis, Parsed,
    expiry::{Expiry, Resolved},
    one_of,
    time::{
        calendar::Calendar,
        deadline::Deadline,
        rule::{BadParameter, RuleError, RuleText, Stated},
        zone::Zone,
    },
};

pub const SAMPLE_SIZE: usize = 20;
/// A longer name is cut off in a sample. Only other programs' keys can be.
pub const SAMPLE_NAME_BYTES: usize = 1024;
pub const MAX_RUNNING: usize = 32;
pub const MAX_SCHEDULES: usize = 200;
/// As stored. It bounds what a read of sweeps or schedules can bring back.
pub const MAX_PLAN_BYTES: usize = 8 << 10;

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
    fn expiry(&self) -> Result<Expiry, BadParameter> {
        let zone = Zone::from_stored(&self.tz).map_err(|why| ("tz", why))?;
        let Stated::Rule(rule) = self.rule.parse_stored(&zone)? else {
            return Err(("expires", "action=expire needs a rule; send one such as ttl=1h or expires=midnight".into()));
        };
        Ok(Expiry { rule: Some(rule), until: self.rule.until(&zone)?, from: self.from, ..Expiry::default() })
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
    Expire { deadline: Deadline, jitter: Millis, ceiling: Deadline },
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
    /// The name of the schedule that started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// The id of the newest sweep when this one ended. Its time in the history counts from that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub newest_at_end: Option<u64>,
}

impl Sweep {
    pub fn new(plan: Plan, schedule: Option<String>, now: Millis) -> Self {
        Self {
            plan,
            state: State::Running,
            tally: Tally::default(),
            progress: 0.0,
            started_at: now,
            finished_at: None,
            error: None,
            schedule,
            newest_at_end: None,
        }
    }

    pub fn effect(&self) -> Parsed<Effect> {
        let effect = self.effect_unless_dry()?;
        Ok(if self.plan.dry_run { Effect::Count } else { effect })
    }

    /// The deadline, before jitter, that it gives to its matches, or as a dry run would give.
    pub fn deadline(&self) -> Option<Deadline> {
        if let Ok(Effect::Expire { deadline, .. }) = self.effect_unless_dry() { Some(deadline) } else { None }
    }

    /// The rule counts from the sweep's start, so every match gets the same deadline, whichever replica reaches it.
    fn effect_unless_dry(&self) -> Parsed<Effect> {
        let Some(expire) = &self.plan.expire else { return Ok(Effect::Delete) };
        match resolve(&expire.expiry().map_err(|(_, why)| why)?, self.started_at) {
            Ok(Resolved { period_end, ceiling, .. }) => {
                Ok(Effect::Expire { deadline: period_end, jitter: expire.jitter_ms, ceiling })
            }
            Err(RuleError::Passed) => Err("the rule's deadline has passed".into()),
            Err(_) => Err("the rule's deadline is over 10 years ahead".into()),
        }
    }
}

/// What a rule gives to the matches of a sweep that starts at `start`.
pub fn resolve(expiry: &Expiry, start: Millis) -> Result<Resolved, RuleError> {
    let resolved = expiry.resolve(start, std::iter::empty())?;
    if resolved.period_end.has_passed(start) { Err(RuleError::Passed) } else { Ok(resolved) }
}

/// A sweep that starts at each match of a cron pattern.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    pub cron: String,
    pub tz: String,
    pub plan: Plan,
    pub next_run: Millis,
    pub last_sweep: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_run: Option<LastRun>,
}

/// What a schedule remembers of its last sweep, which the history may have forgotten.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LastRun {
    pub started_at: Millis,
    pub state: State,
}

impl From<&Sweep> for LastRun {
    fn from(sweep: &Sweep) -> Self {
        Self { started_at: sweep.started_at, state: sweep.state }
    }
}

impl Schedule {
    pub fn run_after(&self, time: Millis) -> Option<Millis> {
        Zone::from_stored(&self.tz).and_then(|zone| Calendar::parse_stored(&self.cron, &zone)).ok()?.next(time)
    }
}
