//! `/v1/admin/forecast`: what will expire when.

use axum::http::Method;
use serde::Serialize;
use utoipa::ToSchema;

use super::{plan, plan::SCOPE};
use crate::{
    api::{
        http::{request::Call, respond::Json, router::Endpoint},
        rule,
        rule::TZ,
        schema::{
            param::{Kind, Param, Params, Typed},
            problem::{Problem, Result},
        },
    },
    domain::{
        Millis,
        access::Role,
        forecast::{Amount, Forecast},
        time::{duration, zone::Shown},
    },
};

const MAX_BUCKETS: u64 = 10_000;
const PATTERN: Typed<String, String> =
    Param::new("pattern", Kind::Text, "A Redis glob; `{default}` by default.").parsed(plan::parse_pattern).or("*");
const HORIZON: Typed<Millis, Millis> =
    Param::new("horizon", Kind::Time, "How far to look ahead; {default} by default.")
        .parsed(duration::parse_positive)
        .or("48h");
const STEP: Typed<Millis, Millis> = Param::new(
    "step",
    Kind::Time,
    "The width of a bucket; {default} by default. Whole days follow the calendar of `tz`.",
)
.parsed(duration::parse_positive)
.or("1h");
const FORECAST: Params = &[&[PATTERN.param, SCOPE.param, HORIZON.param, STEP.param, TZ.param]];

#[derive(Serialize, ToSchema)]
#[schema(as = Forecast)]
struct ForecastJson {
    buckets: Vec<Bucket>,
    later: Amount,
    never: Amount,
    /// Past their deadline, but still holding memory.
    overdue: Amount,
    /// False when scaled up from a sample.
    exact: bool,
}

#[derive(Serialize, ToSchema)]
struct Bucket {
    #[schema(value_type = String, format = DateTime)]
    start: Shown,
    #[serde(flatten)]
    #[schema(inline)]
    amount: Amount,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/admin/forecast", Role::Admin, forecast)
            .named(
                "admin",
                "getForecast",
                "See what will expire when. Buckets are laid from the last midnight in `tz`.",
            )
            .query(FORECAST)
            .ok::<ForecastJson>("The forecast."),
    ]
}

async fn forecast(call: Call) -> Result<Json<ForecastJson>> {
    let scope = plan::scope(&call.caller, &call.query)?;
    let zone = rule::zone(&call.caller, &call.query)?;
    let pattern = call.query.get(&PATTERN)?;
    let horizon = call.query.get(&HORIZON)?;
    let step = call.query.get(&STEP)?;
    if horizon.unsigned_abs().div_ceil(step.unsigned_abs()) > MAX_BUCKETS {
        return Err(Problem::invalid("step", "it makes over 10,000 buckets; send a longer step or a shorter horizon"));
    }
    let mut forecast = Forecast::new(call.caller.now(), &zone, step, horizon);
    let exact = call.store().reports.forecast(scope, pattern, &mut forecast).await?;
    let Forecast { starts, buckets, later, never, overdue, .. } = forecast;
    let buckets = buckets.into_iter().zip(starts).map(|(amount, start)| Bucket { start: zone.show(start), amount });
    Ok(Json(ForecastJson { buckets: buckets.collect(), later, never, overdue, exact }))
}
