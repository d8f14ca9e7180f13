//! What is open to all: the dashboard, Swagger UI, the OpenAPI document, probes and metrics.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{
    body::Body,
    http::{HeaderValue, Method, header},
    response::{IntoResponse, Redirect, Response},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_swagger_ui::Config;

use super::{
    call::Call,
    endpoint::{Endpoint, Gives},
    openapi_json,
    problem::{Code, Result},
    reports, respond,
};
use crate::domain::entry::JSON;

const DASHBOARD_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
    img-src data:; connect-src 'self'; frame-ancestors 'none'";
/// Metrics matter most during an outage, so a scrape does not wait it out.
const GAUGES_WITHIN: Duration = Duration::from_millis(500);

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/healthz", None, health)
            .named("probes", "getHealth", "Check that the process is running.")
            .ok::<Health>("It is."),
        Endpoint::new(Method::GET, "/readyz", None, readiness)
            .named("probes", "getReadiness", "Check that Redis answers too. It fails once the replica is stopping.")
            .ok::<Health>("It does.")
            .fails(&[Code::Unavailable]),
        Endpoint::new(Method::GET, "/metrics", None, metrics)
            .named("probes", "getMetrics", "Read metrics for Prometheus.")
            .answers(200, "They name no keys.", Gives::Text("application/openmetrics-text"), &[]),
        Endpoint::new(Method::GET, "/", None, dashboard),
        Endpoint::new(Method::GET, "/openapi.json", None, document),
        // Relative, so that it also works behind a proxy that adds a path.
        Endpoint::new(Method::GET, "/docs", None, async |_| Ok(Redirect::temporary("docs/").into_response())),
        Endpoint::new(Method::GET, "/docs/", None, swagger_ui),
        Endpoint::new(Method::GET, "/docs/{file}", None, swagger_ui),
    ]
}

async fn health(_: Call) -> Result<Response> {
    Ok(respond::json(&Health { status: "ok" }))
}

async fn readiness(call: Call) -> Result<Response> {
    if call.caller.app.stopping.is_cancelled() {
        return Err(Code::Unavailable.because("this replica is stopping; use another"));
    }
    call.store().ready().await?;
    health(call).await
}

async fn metrics(call: Call) -> Result<Response> {
    let (app, metrics) = (&call.caller.app, &call.store().metrics);
    let gauges = async {
        if let Ok(lag) = app.store.event_lag().await {
            metrics.event_lag.set(lag as f64 / 1000.0);
        }
        for webhook in reports::webhook_statuses(app).await.unwrap_or_default() {
            metrics.set_webhook_backlog(&webhook.name, webhook.backlog);
        }
    };
    let _ = tokio::time::timeout(GAUGES_WITHIN, gauges).await;
    app.store.measure();
    Ok(respond::typed("application/openmetrics-text; version=1.0.0; charset=utf-8", metrics.encode()))
}

async fn dashboard(_: Call) -> Result<Response> {
    let mut response = respond::typed("text/html; charset=utf-8", include_str!("dashboard.html"));
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(DASHBOARD_POLICY));
    Ok(response)
}

async fn document(_: Call) -> Result<Response> {
    static DOCUMENT: LazyLock<String> = LazyLock::new(openapi_json);
    Ok(respond::typed(JSON, DOCUMENT.as_str()))
}

async fn swagger_ui(call: Call) -> Result<Response> {
    // By default Swagger UI would send the document's address to an online validator.
    let config = Config::from("../openapi.json").use_base_layout().validator_url("none").try_it_out_enabled(true);
    let file = utoipa_swagger_ui::serve(call.uri.path().trim_start_matches("/docs/"), Arc::new(config));
    let file = file.ok().flatten().ok_or_else(|| Code::NoSuchRoute.because("Swagger UI has no such file"))?;
    Ok(([(header::CONTENT_TYPE, file.content_type)], Body::from(file.bytes)).into_response())
}
