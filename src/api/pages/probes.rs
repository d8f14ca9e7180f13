//! Liveness and readiness probes, and metrics for Prometheus.

use axum::http::Method;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        http::{request::Call, respond::Json, router::Endpoint},
        schema::{
            endpoint::Gives,
            problem::{Code, Result},
        },
    },
    store::StoreError,
};

#[derive(Serialize, ToSchema)]
#[schema(as = Health)]
struct ProbeStatus {
    status: &'static str,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/healthz", None, health)
            .named("probes", "getHealth", "Check that the process is running.")
            .ok::<ProbeStatus>("It is."),
        Endpoint::new(Method::GET, "/readyz", None, readiness)
            .named("probes", "getReadiness", "Check that Redis answers too. It fails once the replica is stopping.")
            .ok::<ProbeStatus>("It does.")
            .fails(&[Code::Unavailable]),
        Endpoint::new(Method::GET, "/metrics", None, super::metrics::scrape)
            .named("probes", "getMetrics", "Read metrics for Prometheus.")
            .answers(200, "They name no keys.", Gives::Text("application/openmetrics-text"), &[]),
    ]
}

async fn health(_: Call) -> Result<Json<ProbeStatus>> {
    Ok(Json(ProbeStatus { status: "ok" }))
}

async fn readiness(call: Call) -> Result<Json<ProbeStatus>> {
    if call.caller.app.stopping.is_cancelled() {
        return Err(Code::Unavailable.because("this replica is stopping; use another"));
    }
    call.store().namespace.clock.check().map_err(StoreError::Unavailable)?;
    call.store().namespace.redis.ready().await.map_err(StoreError::from)?;
    health(call).await
}
