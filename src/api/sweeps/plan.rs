//! The body that says what a sweep is to do. Nothing destructive has a default.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        caller::Caller,
        fields::Fields,
        param::{Kind, Param, Shape},
        problem::{Code, Problem, Result},
        rule::{
            EXPIRES, RULE, {self},
        },
    },
    domain::{
        Parsed,
        name::within_key_length,
        one_of,
        sweep::{NewDeadline, Plan, Scope, Select, Source},
        time::{duration, rule::RuleError},
    },
    store::is_curfews,
};

pub const SCOPE: Param = Param::new(
    "scope",
    Kind::Words(&["cache", "redis"]),
    "`redis` means other programs' keys in place of entries, and needs --allow-foreign-keys.",
);

pub static SWEEP: Shape = Shape {
    name: "SweepRequest",
    fields: &[
        &[
            Param::new(
                "select",
                Kind::Words(&["expired", "no_expiry", "all"]),
                "`expired`, the default, is what is past its deadline but still holds memory.",
            ),
            Param::new("pattern", Kind::Text, "A Redis glob such as `cache:*`. Required unless `select` is `expired`."),
            Param::new(
                "action",
                Kind::Words(&["delete", "expire"]),
                "Required unless `select` is `expired`. `expire` takes a rule.",
            ),
            SCOPE,
            Param::new(
                "set",
                Kind::Text,
                "With `scope=redis`, in place of `pattern`: the keys that this Redis set names.",
            ),
            Param::new("dry_run", Kind::Boolean, "Counts the matches and changes nothing."),
            Param::new("workers", Kind::Integer(1, 64), "Slices under way at once; 4 by default."),
            Param::new("max_keys_per_second", Kind::Integer(1, 1_000_000_000), "A limit on the keys scanned."),
            EXPIRES,
        ],
        RULE,
    ],
};

/// What a sweep was asked to do, in the fields that ask it.
#[derive(Serialize, ToSchema)]
#[schema(as = SweepPlan)]
pub struct PlanJson {
    select: Select,
    action: &'static str,
    scope: Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<String>,
    dry_run: bool,
    workers: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_keys_per_second: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cron: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tz: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jitter: Option<String>,
}

impl From<Plan> for PlanJson {
    fn from(plan: Plan) -> Self {
        let (pattern, set) = match plan.source {
            Source::Pattern(pattern) => (Some(pattern), None),
            Source::Set(set) => (None, Some(set)),
        };
        let action = if plan.expire.is_some() { "expire" } else { "delete" };
        let jitter = plan.expire.as_ref().filter(|new| new.jitter_ms > 0).map(|new| duration::show(new.jitter_ms));
        let (rule, tz) = plan.expire.map(|new| (new.rule, Some(new.tz))).unwrap_or_default();
        let Plan { select, scope, dry_run, workers, max_keys_per_second, .. } = plan;
        let (expires, ttl, at, cron, workers) = (rule.expires, rule.ttl, rule.at, rule.cron, workers as u64);
        Self {
            select,
            action,
            scope,
            pattern,
            set,
            dry_run,
            workers,
            max_keys_per_second,
            expires,
            ttl,
            at,
            cron,
            tz,
            jitter,
        }
    }
}

pub fn scope(caller: &Caller, fields: &Fields) -> Result<Scope> {
    match fields.parsed("scope", Scope::parse)?.unwrap_or(Scope::Cache) {
        Scope::Redis if !caller.app.settings.allow_foreign_keys => {
            Err(Code::Forbidden.because("scope=redis needs a server started with --allow-foreign-keys").about("scope"))
        }
        scope => Ok(scope),
    }
}

pub fn parse_pattern(text: &str) -> Parsed<String> {
    if text.is_empty() { Err("it is empty; send a value".into()) } else { within_key_length(text.to_owned()) }
}

pub fn parse(caller: &Caller, json: &[u8]) -> Result<Plan> {
    let fields = Fields::from_json(json, SWEEP.fields)?;
    let (select, scope) = (fields.parsed("select", Select::parse)?.unwrap_or(Select::Expired), scope(caller, &fields)?);
    let reclaims = select == Select::Expired;
    let source = match (fields.parsed("pattern", parse_pattern)?, fields.parsed("set", parse_pattern)?) {
        (Some(_), Some(_)) => return Err(Problem::invalid("set", "it contradicts `pattern`; send only one of them")),
        (None, Some(_)) if scope == Scope::Cache => return Err(Problem::invalid("set", "it needs scope=redis")),
        (None, Some(set)) if is_curfews(set.as_bytes()) => {
            return Err(Problem::invalid("set", "that key is Curfew's own"));
        }
        (None, Some(set)) => Source::Set(set),
        (Some(pattern), None) => Source::Pattern(pattern),
        (None, None) if reclaims => Source::Pattern("*".into()),
        (None, None) => return Err(Problem::invalid("pattern", "this `select` needs one; send `*` to mean every key")),
    };
    let expire = match fields.parsed("action", |text| one_of(text, &[("delete", false), ("expire", true)]))? {
        None if !reclaims => return Err(Problem::invalid("action", "this `select` needs one; send delete or expire")),
        Some(true) if reclaims => {
            return Err(Problem::invalid("action", "what has expired is never revived; send another `select`"));
        }
        Some(true) => Some(new_deadline(caller, &fields)?),
        None | Some(false) => match RULE.iter().chain([&EXPIRES]).find(|param| fields.has(param.name)) {
            Some(param) => return Err(Problem::invalid(param.name, "a rule is only for action=expire; leave it out")),
            None => None,
        },
    };
    Ok(Plan {
        select,
        scope,
        source,
        expire,
        dry_run: fields.boolean("dry_run")?,
        workers: fields.integer("workers")?.unwrap_or(4) as usize,
        max_keys_per_second: fields.integer("max_keys_per_second")?.map(|rate| rate as u32),
    })
}

fn new_deadline(caller: &Caller, fields: &Fields) -> Result<NewDeadline> {
    let (zone, now) = (rule::zone(caller, fields)?, caller.now());
    let expiry = rule::expiry(fields, &zone)?;
    if expiry.resolve(now, std::iter::empty())?.period_end.has_passed(now) {
        return Err(RuleError::Passed.into());
    }
    Ok(NewDeadline {
        rule: rule::rule_text(fields)?,
        tz: zone.name().into(),
        jitter_ms: expiry.jitter,
        from: expiry.from,
    })
}
