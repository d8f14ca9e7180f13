//! The admin reports: eviction, the expiry forecast, and how far webhooks have come.

use axum::{http::Method, response::Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    App,
    call::Call,
    endpoint::Endpoint,
    param::{Kind, Param, Params},
    problem::{Problem, Result},
    respond,
    rule::{
        TZ, {self},
    },
    sweeps::plan::{
        SCOPE, {self},
    },
};
use crate::domain::{
    access::Role,
    eviction::{
        Finding, HOW_MEMORY_RETURNS, Node, {self},
    },
    forecast::{Amount, Forecast},
    time::{
        duration::{
            HOUR, {self},
        },
        zone::Shown,
    },
};

const MAX_BUCKETS: u64 = 10_000;
/// A webhook that is this far behind is reported even while its deliveries succeed.
const WORRYING_BACKLOG: u64 = 10_000;
const FORECAST: Params = &[&[
    Param::new("pattern", Kind::Text, "A Redis glob; `*` by default."),
    SCOPE,
    Param::new("horizon", Kind::Time, "How far to look ahead; 48h by default."),
    Param::new("step", Kind::Time, "The width of a bucket; 1h by default."),
    TZ,
]];

#[derive(Serialize, ToSchema)]
struct EvictionReport {
    nodes: Vec<Node>,
    /// The gravest first.
    findings: Vec<Finding>,
    /// From a sample of live entries. A prefix runs to the first `:` or `/`; keys with neither have the empty one.
    top_prefixes: Vec<Prefix>,
    event_log_bytes: u64,
    /// Why memory does not fall at the moment that keys expire.
    explanation: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Prefix {
    prefix: String,
    #[serde(flatten)]
    #[schema(inline)]
    amount: Amount,
}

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

#[derive(Serialize, ToSchema)]
struct Webhooks {
    webhooks: Vec<WebhookStatus>,
}

#[derive(Serialize, ToSchema)]
pub struct WebhookStatus {
    pub name: String,
    /// Events in the log past its place, whether or not they match its prefix.
    pub backlog: u64,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    last_success: Option<Shown>,
    /// Null once a delivery has succeeded.
    #[schema(required)]
    last_error: Option<String>,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/admin/eviction", Role::Admin, report)
            .named(
                "admin",
                "getEvictionReport",
                "See what Redis does when it is full. Each finding comes with a fix to paste.",
            )
            .ok::<EvictionReport>("The report."),
        Endpoint::new(Method::GET, "/v1/admin/forecast", Role::Admin, forecast)
            .named(
                "admin",
                "getForecast",
                "See what will expire when. Buckets are laid from the last midnight in `tz`.",
            )
            .query(FORECAST)
            .ok::<ForecastJson>("The forecast."),
        Endpoint::new(Method::GET, "/v1/admin/webhooks", Role::Admin, webhooks)
            .named("admin", "listWebhooks", "See how far each webhook has come.")
            .ok::<Webhooks>("Those in this replica's config file."),
    ]
}

async fn report(call: Call) -> Result<Response> {
    let store = call.store();
    let nodes = store.describe_nodes().await?;
    let mut findings: Vec<_> = nodes.iter().flat_map(Node::findings).collect();
    for webhook in webhook_statuses(&call.caller.app).await? {
        if webhook.backlog >= if webhook.last_error.is_some() { 1 } else { WORRYING_BACKLOG } {
            findings.push(eviction::webhook_behind(&webhook.name, webhook.backlog, webhook.last_error.as_deref()));
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    let top_prefixes =
        store.top_prefixes().await?.into_iter().map(|(prefix, amount)| Prefix { prefix, amount }).collect();
    let event_log_bytes = store.log_bytes().await?;
    Ok(respond::json(&EvictionReport {
        nodes,
        findings,
        top_prefixes,
        event_log_bytes,
        explanation: HOW_MEMORY_RETURNS,
    }))
}

async fn forecast(call: Call) -> Result<Response> {
    let (scope, zone) = (plan::scope(&call.caller, &call.query)?, rule::zone(&call.caller, &call.query)?);
    let pattern = call.query.parsed("pattern", plan::parse_pattern)?.unwrap_or_else(|| "*".into());
    let horizon = call.query.parsed("horizon", duration::parse_positive)?.unwrap_or(48 * HOUR);
    let step = call.query.parsed("step", duration::parse_positive)?.unwrap_or(HOUR);
    if horizon.unsigned_abs().div_ceil(step.unsigned_abs()) > MAX_BUCKETS {
        return Err(Problem::invalid("step", "it makes over 10,000 buckets; send a longer step or a shorter horizon"));
    }
    let mut forecast = Forecast::new(call.caller.now(), &zone, step, horizon);
    let exact = call.store().forecast(scope, pattern, &mut forecast).await?;
    let Forecast { start, step, buckets, later, never, overdue, .. } = forecast;
    let buckets =
        buckets.into_iter().zip(0..).map(|(amount, index)| Bucket { start: zone.show(start + index * step), amount });
    Ok(respond::json(&ForecastJson { buckets: buckets.collect(), later, never, overdue, exact }))
}

async fn webhooks(call: Call) -> Result<Response> {
    Ok(respond::json(&Webhooks { webhooks: webhook_statuses(&call.caller.app).await? }))
}

pub async fn webhook_statuses(app: &App) -> Result<Vec<WebhookStatus>> {
    let mut statuses = Vec::new();
    for webhook in &app.settings.webhooks {
        let (delivery, backlog) = app.store.webhook(&webhook.name).await?;
        let last_success = delivery.last_success.map(|time| app.settings.zone.show(time));
        statuses.push(WebhookStatus {
            name: webhook.name.to_string(),
            backlog,
            last_success,
            last_error: delivery.last_error,
        });
    }
    Ok(statuses)
}
