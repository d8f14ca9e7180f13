//! `/v1/admin/sweeps`: reclaim, delete or expire many keys.

use axum::{
    http::{HeaderValue, Method, StatusCode, header},
    response::Response,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::plan::{self, PlanJson, SWEEP};
use crate::{
    api::{
        http::{
            request::{Call, SMALL_BODY_BYTES},
            respond,
            respond::Json,
            router::Endpoint,
        },
        schema::{
            endpoint::{Example, Takes, json},
            param::{Kind, Param, Typed},
            problem::{Code, Problem, Result},
        },
    },
    domain::{
        Millis,
        access::Role,
        sweep::{Scope, Select, State, Sweep},
        time::{
            duration::MINUTE,
            zone::{Shown, Zone},
        },
    },
};

const ID: Param = Param::new("id", Kind::Text, "The sweep's `id`.").example("1");
const WAIT: Typed<Millis, Millis> =
    Param::duration::<MINUTE>("wait", "Waits this long for the sweep to end, {limit} at most.").or("0");
const LOCATION: &[Param] =
    &[Param::new("Location", Kind::Text, "Where to follow the sweep, relative to this call's URL.")];
const EXAMPLES: &[Example] = &[
    Example {
        name: "dry_run",
        summary: "Dry run: count what would be deleted",
        json: r#"{"select": "all", "pattern": "swagger-demo:*", "action": "delete", "dry_run": true}"#,
    },
    Example {
        name: "expire",
        summary: "Give permanent entries a day",
        json: r#"{"select": "no_expiry", "pattern": "swagger-demo:*", "action": "expire", "ttl": "1d"}"#,
    },
    Example {
        name: "delete",
        summary: "Delete by pattern",
        json: r#"{"select": "all", "pattern": "swagger-demo:*", "action": "delete"}"#,
    },
    Example {
        name: "reclaim",
        summary: "Free the memory of entries that have ended",
        json: r#"{"select": "expired", "pattern": "swagger-demo:*"}"#,
    },
];

#[derive(Serialize, ToSchema)]
#[schema(as = Sweep)]
struct SweepJson {
    id: String,
    state: State,
    /// Keys that the pattern or the set gave.
    scanned: u64,
    /// Those that `select` chose.
    matched: u64,
    /// Null where Redis reclaims expired keys without saying how many.
    #[schema(required)]
    changed: Option<u64>,
    /// The size of the matches.
    bytes: u64,
    /// From 0 to 1.
    progress: f64,
    /// Up to 20 matches.
    sample: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    started_at: Shown,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    finished_at: Option<Shown>,
    /// The name of the schedule that started it.
    #[schema(required)]
    schedule: Option<String>,
    /// The deadline that it gives, before jitter. Null if it deletes, or gives none.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    expires_at: Option<Shown>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    #[schema(inline)]
    plan: PlanJson,
}

impl SweepJson {
    fn new(call: &Call, id: u64, sweep: Sweep) -> Self {
        let zone = &call.caller.app.settings.zone;
        let rule_zone = sweep.plan.expire.as_ref().and_then(|new| Zone::from_stored(&new.tz).ok());
        let expires_at = sweep.deadline().and_then(|end| Some(rule_zone?.show(end.instant()?)));
        let tally = sweep.tally;
        Self {
            id: id.to_string(),
            state: sweep.state,
            scanned: tally.scanned,
            matched: tally.matched,
            changed: ((sweep.plan.scope, sweep.plan.select) != (Scope::Redis, Select::Expired))
                .then_some(tally.changed),
            bytes: tally.bytes,
            progress: sweep.progress,
            sample: tally.sample,
            started_at: zone.show(sweep.started_at),
            finished_at: sweep.finished_at.map(|end| zone.show(end)),
            schedule: sweep.schedule,
            expires_at,
            error: sweep.error,
            plan: sweep.plan.into(),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Sweeps)]
struct SweepList {
    sweeps: Vec<SweepJson>,
}

pub fn endpoints() -> Vec<Endpoint> {
    let about = "Start a sweep. With the body `{}` it reclaims the memory of entries that have ended. It goes on if this \
                 replica dies.";
    vec![
        Endpoint::new(Method::POST, "/v1/admin/sweeps", Role::Admin, start)
            .named("admin", "startSweep", about)
            .query(const { &[&[WAIT.param.example("10s")]] })
            .takes(Takes::JsonExamples(&SWEEP, EXAMPLES))
            .answers(200, "It ended within `wait`.", json::<SweepJson>(), LOCATION)
            .answers(202, "It is running.", json::<SweepJson>(), LOCATION)
            .fails(&[Code::DeadlinePassed, Code::LimitReached]),
        Endpoint::new(Method::GET, "/v1/admin/sweeps", Role::Admin, list)
            .named("admin", "listSweeps", "List the running sweeps, and those that ended during the last 100.")
            .ok::<SweepList>("The newest first."),
        Endpoint::new(Method::GET, "/v1/admin/sweeps/{id}", Role::Admin, get)
            .named("admin", "getSweep", "See a sweep.")
            .path(ID)
            .ok::<SweepJson>("The sweep.")
            .fails(&[Code::NotFound]),
        Endpoint::new(Method::DELETE, "/v1/admin/sweeps/{id}", Role::Admin, cancel)
            .named("admin", "cancelSweep", "Cancel a sweep. What it has changed stays changed.")
            .path(ID)
            .ok::<SweepJson>("It has stopped, or had already ended.")
            .fails(&[Code::NotFound]),
    ]
}

async fn start(mut call: Call) -> Result<Response> {
    let wait = call.query.get(&WAIT)?;
    let body = call.body(SMALL_BODY_BYTES).await?;
    let plan = plan::parse(&call.caller, if body.is_empty() { b"{}" } else { &body })?;
    let store = call.store();
    let (id, started) = store.sweeps.start(plan).await?;
    // The sweep has started whatever happens now, so an outage while waiting is no reason for a 503.
    let ended = if wait > 0 { store.sweeps.await_end(id, call.caller.wait(wait)).await.ok().flatten() } else { None };
    let sweep = ended.unwrap_or(started);
    let status = if sweep.state == State::Running { StatusCode::ACCEPTED } else { StatusCode::OK };
    let mut response = respond::with_status(status, respond::json(&SweepJson::new(&call, id, sweep)));
    // Relative, so that it keeps any path prefix that a gateway has taken off.
    let location = HeaderValue::try_from(format!("sweeps/{id}")).expect("a path is ASCII");
    response.headers_mut().insert(header::LOCATION, location);
    Ok(response)
}

async fn list(call: Call) -> Result<Json<SweepList>> {
    let sweeps = call.store().sweeps.list().await?.into_iter().map(|(id, sweep)| SweepJson::new(&call, id, sweep));
    Ok(Json(SweepList { sweeps: sweeps.collect() }))
}

async fn get(call: Call) -> Result<Json<SweepJson>> {
    let id = id(&call)?;
    show(&call, id, call.store().sweeps.get(id).await?)
}

async fn cancel(call: Call) -> Result<Json<SweepJson>> {
    let id = id(&call)?;
    show(&call, id, call.store().sweeps.cancel(id).await?)
}

fn id(call: &Call) -> Result<u64> {
    call.path_parameter(&ID)?.parse().map_err(|_| no_such_sweep())
}

fn show(call: &Call, id: u64, sweep: Option<Sweep>) -> Result<Json<SweepJson>> {
    Ok(Json(SweepJson::new(call, id, sweep.ok_or_else(no_such_sweep)?)))
}

fn no_such_sweep() -> Problem {
    Code::NotFound.because("none of the last 100 sweeps has this id")
}
