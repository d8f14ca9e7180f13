//! The dashboard, Swagger UI and the OpenAPI document.

use std::sync::{Arc, OnceLock};

use axum::{
    body::Body,
    http::{HeaderValue, Method, header},
    response::{IntoResponse, Redirect, Response},
};
use utoipa_swagger_ui::Config;

use crate::{
    api::{
        http::{request::Call, respond, router::Endpoint},
        schema::problem::{Code, Result},
    },
    domain::entry::JSON,
};

const DASHBOARD_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
    img-src data:; connect-src 'self'; frame-ancestors 'none'";

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/", None, dashboard),
        Endpoint::new(Method::GET, "/openapi.json", None, document),
        // Relative, so that it also works behind a proxy that adds a path.
        Endpoint::new(Method::GET, "/docs", None, async |_| Ok(Redirect::temporary("docs/").into_response())),
        Endpoint::new(Method::GET, "/docs/", None, swagger_ui),
        Endpoint::new(Method::GET, "/docs/{file}", None, swagger_ui),
    ]
}

async fn dashboard(_: Call) -> Result<Response> {
    let mut response = respond::typed("text/html; charset=utf-8", include_str!("dashboard.html"));
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(DASHBOARD_POLICY));
    Ok(response)
}

async fn document(call: Call) -> Result<Response> {
    static DOCUMENT: OnceLock<String> = OnceLock::new();
    Ok(respond::typed(JSON, DOCUMENT.get_or_init(call.caller.app.openapi_json).as_str()))
}

async fn swagger_ui(call: Call) -> Result<Response> {
    // By default Swagger UI would send the document's address to an online validator.
    let config = Config::from("../openapi.json").use_base_layout().validator_url("none").try_it_out_enabled(true);
    let file = utoipa_swagger_ui::serve(call.uri.path().trim_start_matches("/docs/"), Arc::new(config));
    let file = file.ok().flatten().ok_or_else(|| Code::NoSuchRoute.because("Swagger UI has no such file"))?;
    Ok(([(header::CONTENT_TYPE, file.content_type)], Body::from(file.bytes)).into_response())
}
