//! Liveness and readiness probes, and metrics for Prometheus.

use std::time::Duration;

use axum::{http::Method, response::Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        admin::webhooks::webhook_statuses,
        http::{request::Call, respond, respond::Json, router::Endpoint},
        schema::{
            endpoint::Gives,
            problem::{Code, Result},
        },
    },
    store::StoreError,
};

/// Metrics matter most during an outage, so a scrape does not wait it out.
const GAUGES_WITHIN: Duration = Duration::from_millis(500);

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
        Endpoint::new(Method::GET, "/metrics", None, metrics)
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

async fn metrics(call: Call) -> Result<Response> {
    let app = &call.caller.app;
    let metrics = &call.store().namespace.metrics;
    let gauges = async {
        if let Ok(lag) = app.store.outboxes.lag().await {
            metrics.event_lag.set(lag as f64 / 1000.0);
        }
        for webhook in webhook_statuses(app).await.unwrap_or_default() {
            metrics.set_webhook_backlog(&webhook.name, webhook.backlog);
        }
    };
    let _ = tokio::time::timeout(GAUGES_WITHIN, gauges).await;
    app.store.namespace.redis.measure();
    metrics.local_cache_bytes.set(app.store.namespace.copies.bytes().cast_signed());
    Ok(respond::typed("application/openmetrics-text; version=1.0.0; charset=utf-8", metrics.encode()))
}
