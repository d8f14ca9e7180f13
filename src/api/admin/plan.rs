//! The body that says what a sweep is to do. Nothing destructive has a default.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        http::auth::Caller,
        rule::{self, EXPIRES, RULE, RuleArguments},
        schema::{
            fields::Fields,
            param::{self, Kind, Param, Shape, Typed},
            problem::{Code, Problem, Result},
        },
    },
    domain::{
        Parsed,
        name::within_key_length,
        one_of,
        sweep::{self, MAX_PLAN_BYTES, NewDeadline, Plan, Scope, Select, Source},
        time::duration,
    },
    store::{format::keys::is_curfews, records::to_text},
};

#[derive(Clone, Copy)]
enum SweepAction {
    Delete,
    Expire,
}

const ACTIONS: [(&str, SweepAction); 2] = [("delete", SweepAction::Delete), ("expire", SweepAction::Expire)];

const SELECT: Typed<Select, Select> = Param::new(
    "select",
    Kind::Words(&param::words(&Select::ALL)),
    "`{default}`, the default, is what is past its deadline but still holds memory.",
)
.parsed(Select::parse)
.or("expired");
const PATTERN: Typed<String> =
    Param::new("pattern", Kind::Text, "A Redis glob such as `cache:*`. Required unless `select` is `expired`.")
        .parsed(parse_pattern);
const ACTION: Typed<SweepAction> = Param::new(
    "action",
    Kind::Words(&param::words(&ACTIONS)),
    "Required unless `select` is `expired`. `expire` takes a rule.",
)
.parsed(|text| one_of(text, &ACTIONS));
pub const SCOPE: Typed<Scope, Scope> = Param::new(
    "scope",
    Kind::Words(&param::words(&Scope::ALL)),
    "`redis` means other programs' keys in place of entries, and needs --allow-foreign-keys.",
)
.parsed(Scope::parse)
.or("cache");
const SET: Typed<String> =
    Param::new("set", Kind::Text, "With `scope=redis`, in place of `pattern`: the keys that this Redis set names.")
        .parsed(parse_pattern);
const DRY_RUN: Typed<bool, bool> = Param::boolean("dry_run", "Counts the matches and changes nothing.");
const WORKERS: Typed<i64, i64> =
    Param::integer::<1, 64>("workers", "Slices under way at once; {default} by default.").or("4");
const MAX_RATE: Typed<i64> = Param::integer::<1, 1_000_000_000>("max_keys_per_second", "A limit on the keys scanned.");

pub static SWEEP: Shape = Shape {
    name: "SweepRequest",
    fields: &[
        &[SELECT.param, PATTERN.param, ACTION.param, SCOPE.param, SET.param],
        &[DRY_RUN.param, WORKERS.param, MAX_RATE.param, EXPIRES],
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
    until: Option<String>,
    #[serde(flatten)]
    #[schema(inline)]
    arguments: RuleArguments,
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
        Self {
            select,
            action,
            scope,
            pattern,
            set,
            dry_run,
            workers: workers as u64,
            max_keys_per_second,
            arguments: (&rule).into(),
            expires: rule.expires,
            ttl: rule.ttl,
            until: rule.until,
            tz,
            jitter,
        }
    }
}

pub fn scope(caller: &Caller, fields: &Fields) -> Result<Scope> {
    match fields.get(&SCOPE)? {
        Scope::Redis if !caller.app.settings.allow_foreign_keys => {
            Err(Code::Forbidden.because("scope=redis needs a server started with --allow-foreign-keys").about("scope"))
        }
        scope => Ok(scope),
    }
}

pub fn parse_pattern(text: &str) -> Parsed<String> {
    if text.is_empty() { Err("it is empty; send a value".into()) } else { within_key_length(text).map(str::to_owned) }
}

pub fn parse(caller: &Caller, json: &[u8]) -> Result<Plan> {
    let fields = Fields::from_json(json, SWEEP.fields)?;
    let select = fields.get(&SELECT)?;
    let scope = scope(caller, &fields)?;
    let reclaims = select == Select::Expired;
    let source = match (fields.get(&PATTERN)?, fields.get(&SET)?) {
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
    let expire = match fields.get(&ACTION)? {
        None if !reclaims => return Err(Problem::invalid("action", "this `select` needs one; send delete or expire")),
        Some(SweepAction::Expire) if reclaims => {
            return Err(Problem::invalid("action", "what has expired is never revived; send another `select`"));
        }
        Some(SweepAction::Expire) => Some(new_deadline(caller, &fields)?),
        None | Some(SweepAction::Delete) => match RULE.iter().chain([&EXPIRES]).find(|param| fields.has(param)) {
            Some(param) => return Err(Problem::invalid(param.name, "a rule is only for action=expire; leave it out")),
            None => None,
        },
    };
    let plan = Plan {
        select,
        scope,
        source,
        expire,
        dry_run: fields.get(&DRY_RUN)?,
        workers: fields.get(&WORKERS)? as usize,
        max_keys_per_second: fields.get(&MAX_RATE)?.map(|rate| rate as u32),
    };
    if to_text(&plan).len() > MAX_PLAN_BYTES {
        return Err(Problem::too_large("the sweep", MAX_PLAN_BYTES));
    }
    Ok(plan)
}

fn new_deadline(caller: &Caller, fields: &Fields) -> Result<NewDeadline> {
    let zone = rule::zone(caller, fields)?;
    let now = caller.now();
    let expiry = rule::expiry(fields, &zone)?;
    sweep::resolve(&expiry, now)?;
    Ok(NewDeadline {
        rule: rule::rule_text(fields)?,
        tz: zone.name().into(),
        jitter_ms: expiry.jitter,
        from: expiry.from,
    })
}
