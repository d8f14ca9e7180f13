//! `/v1/admin/schedules`: sweeps that start on a cron pattern.

use axum::{http::Method, response::NoContent};
use serde::Serialize;
use utoipa::ToSchema;

use super::plan::{self, PlanJson, SWEEP};
use crate::{
    api::{
        http::{
            request::{Call, NAME, SMALL_BODY_BYTES},
            respond::Json,
            router::Endpoint,
        },
        rule::{self, CRON, TZ},
        schema::{
            endpoint::Takes,
            fields::Fields,
            param::{Kind, Param, Shape},
            problem::{Code, Result},
        },
    },
    domain::{
        access::Role,
        name::within_key_length,
        sweep::{Schedule, State},
        time::{
            calendar::Calendar,
            rule::Rule,
            zone::{Shown, Zone},
        },
    },
};

const SWEEP_TO_START: Param = Param::new("sweep", Kind::Object(&SWEEP), "The sweep to start each time.").required();
static SCHEDULE: Shape = Shape { name: "ScheduleRequest", fields: &[&[CRON.required(), TZ.param, SWEEP_TO_START]] };

#[derive(Serialize, ToSchema)]
#[schema(as = Schedule)]
struct ScheduleJson {
    name: String,
    cron: String,
    tz: String,
    sweep: PlanJson,
    #[schema(value_type = String, format = DateTime)]
    next_run: Shown,
    /// The id of the sweep that it last started.
    #[schema(required)]
    last_sweep: Option<String>,
    /// When that sweep started.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    last_run: Option<Shown>,
    /// That sweep's state.
    #[schema(required)]
    last_state: Option<State>,
}

impl ScheduleJson {
    fn new(name: &str, Schedule { cron, tz, plan, next_run, last_sweep, last_run }: Schedule) -> Self {
        let zone = Zone::from_stored(&tz).unwrap_or(Zone::UTC);
        Self {
            name: name.to_owned(),
            cron,
            tz,
            sweep: plan.into(),
            next_run: zone.show(next_run),
            last_sweep: last_sweep.map(|id| id.to_string()),
            last_run: last_run.map(|run| zone.show(run.started_at)),
            last_state: last_run.map(|run| run.state),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Schedules)]
struct ScheduleList {
    schedules: Vec<ScheduleJson>,
}

pub fn endpoints() -> Vec<Endpoint> {
    const PATH: &str = "/v1/admin/schedules/{name}";
    let about = "Schedule a sweep. Each occurrence runs once, however many replicas there are; those missed during an \
                 outage run once in all.";
    let of_one_schedule = [
        Endpoint::new(Method::PUT, PATH, Role::Admin, put)
            .named("admin", "putSchedule", about)
            .takes(Takes::Json(
                &SCHEDULE,
                r#"{"cron": "30 3 * * *", "tz": "Asia/Shanghai", "sweep": {"pattern": "swagger-demo:*"}}"#,
            ))
            .ok::<ScheduleJson>("The schedule.")
            .fails(&[Code::EvictionUnsafe, Code::DeadlinePassed, Code::LimitReached]),
        Endpoint::new(Method::GET, PATH, Role::Admin, get)
            .named("admin", "getSchedule", "See a schedule.")
            .ok::<ScheduleJson>("The schedule.")
            .fails(&[Code::NotFound]),
        Endpoint::new(Method::DELETE, PATH, Role::Admin, delete)
            .named("admin", "deleteSchedule", "Delete a schedule. A sweep that it has started goes on.")
            .no_content("It is gone, whether or not it was there."),
    ];
    let all = Endpoint::new(Method::GET, "/v1/admin/schedules", Role::Admin, list)
        .named("admin", "listSchedules", "List the schedules.")
        .ok::<ScheduleList>("By name.");
    of_one_schedule.into_iter().map(|endpoint| endpoint.path(NAME.example("swagger-demo"))).chain([all]).collect()
}

async fn put(mut call: Call) -> Result<Json<ScheduleJson>> {
    let name = call.name()?;
    let body = call.body(SMALL_BODY_BYTES).await?;
    let fields = Fields::from_json(&body, SCHEDULE.fields)?;
    let zone = rule::zone(&call.caller, &fields)?;
    let now = call.caller.now();
    let cron = fields.parsed(&CRON, |text| within_key_length(text.trim()).map(str::to_owned))?.unwrap_or_default();
    let calendar = Calendar::parse_new(&cron, &zone).map_err(|why| (CRON.name, why))?;
    let next_run = Rule::Repeating(calendar).deadline(now, now)?.0;
    let plan = plan::parse(&call.caller, fields.json(&SWEEP_TO_START).unwrap_or_default().as_bytes())?;
    let schedule = Schedule { cron, tz: zone.name().into(), plan, next_run, last_sweep: None, last_run: None };
    Ok(Json(ScheduleJson::new(&name, call.store().schedules.put(&name, &schedule).await?)))
}

async fn get(call: Call) -> Result<Json<ScheduleJson>> {
    let name = call.name()?;
    let schedule =
        call.store().schedules.get(&name).await?.ok_or_else(|| Code::NotFound.because("no schedule has this name"))?;
    Ok(Json(ScheduleJson::new(&name, schedule)))
}

async fn list(call: Call) -> Result<Json<ScheduleList>> {
    let schedules =
        call.store().schedules.list().await?.into_iter().map(|(name, schedule)| ScheduleJson::new(&name, schedule));
    Ok(Json(ScheduleList { schedules: schedules.collect() }))
}

async fn delete(call: Call) -> Result<NoContent> {
    call.store().schedules.delete(&call.name()?).await?;
    Ok(NoContent)
}
