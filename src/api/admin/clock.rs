//! `/v1/admin/clock`: the service's time, which tests may move.

use std::ops::RangeInclusive;

use axum::http::Method;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        http::{
            request::{Call, SMALL_BODY_BYTES},
            respond::Json,
            router::Endpoint,
        },
        rule::{self, AT, TZ},
        schema::{
            endpoint::Takes,
            fields::Fields,
            param::{Kind, Param, Shape, Typed},
            problem::{Code, Problem, Result},
        },
    },
    domain::{
        Millis,
        access::Role,
        time::{duration, instant::When, zone::Shown},
    },
    store::clocks::TestClock,
};

const ADVANCE: Typed<Millis> =
    Param::new("advance", Kind::Time, "In place of `at`: a duration to move forward by, such as `90` or `24h`.")
        .parsed(duration::parse);
static MOVE: Shape = Shape { name: "ClockRequest", fields: &[&[AT, ADVANCE.param, TZ.param]] };
/// From 1971 to 9000. A stored time is never negative, and deadlines need room after it.
const REACH: RangeInclusive<Millis> = 31_536_000_000..=221_845_392_000_000;

#[derive(Serialize, ToSchema)]
#[schema(as = Clock)]
struct ClockJson {
    #[schema(value_type = String, format = DateTime)]
    now: Shown,
}

pub fn endpoints() -> Vec<Endpoint> {
    const PATH: &str = "/v1/admin/clock";
    let about = "Move the clock of every replica, which runs on from there. It needs --test-clock.";
    vec![
        Endpoint::new(Method::GET, PATH, Role::Admin, get)
            .named("admin", "getClock", "See the time that deadlines are compared with.")
            .ok::<ClockJson>("The time, in the server's zone."),
        Endpoint::new(Method::POST, PATH, Role::Admin, set)
            .named("admin", "moveClock", about)
            .takes(Takes::Json(&MOVE, r#"{"advance": "1s"}"#))
            .ok::<ClockJson>("The new time."),
    ]
}

async fn get(call: Call) -> Result<Json<ClockJson>> {
    Ok(Json(ClockJson { now: call.caller.app.settings.zone.show(call.caller.now()) }))
}

async fn set(mut call: Call) -> Result<Json<ClockJson>> {
    if !call.store().namespace.clock.is_for_tests() {
        return Err(Code::Forbidden.because("moving the clock needs a server started with --test-clock"));
    }
    let body = call.body(SMALL_BODY_BYTES).await?;
    let fields = Fields::from_json(&body, MOVE.fields)?;
    let zone = rule::zone(&call.caller, &fields)?;
    let (at, advance) = (fields.parsed(&AT, |text| When::parse(text, &zone))?, fields.get(&ADVANCE)?);
    let target = |now| {
        let (parameter, target) = match (&at, advance) {
            (Some(at), None) => ("at", at.resolve(now)),
            (None, Some(step)) => ("advance", Some(now + step)),
            (Some(_), Some(_)) => {
                return Err(Problem::invalid("advance", "it contradicts `at`; send only one of them"));
            }
            (None, None) => return Err(Problem::invalid("at", "send an instant, or a duration as `advance`")),
        };
        let within_reach = target.filter(|target| REACH.contains(target));
        within_reach.ok_or_else(|| Problem::invalid(parameter, "the clock must stay between the years 1971 and 9000"))
    };
    let store = call.store();
    TestClock { namespace: &store.namespace, schedules: &store.schedules }.move_to(target).await?;
    Ok(Json(ClockJson { now: zone.show(call.caller.now()) }))
}
