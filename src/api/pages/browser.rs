//! The dashboard, Swagger UI and the OpenAPI document.

use std::sync::{Arc, OnceLock};

use axum::{
    body::Body,
    http::{Method, header},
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

/// The files of one page, built into the binary.
struct Folder {
    /// Each file's name and text.
    files: &'static [(&'static str, &'static str)],
    /// The Content-Security-Policy. Neither page runs an inline script or loads anything from elsewhere.
    policy: &'static str,
}

macro_rules! files {
    ($folder:literal: $($name:literal),+) => {
        &[$(($name, include_str!(concat!($folder, "/", $name)))),+]
    };
}

const DASHBOARD: Folder = Folder {
    files: files!("dashboard": "index.html", "styles.css", "icon.svg", "main.js", "api.js", "dom.js", "feed.js",
        "format.js", "entries.js", "forecast.js", "lists.js", "report.js", "rules.js", "sweeps.js"),
    policy: "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
        base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
};

/// These take the place of Swagger UI's own files of the same names.
const SWAGGER: Folder = Folder {
    files: files!("swagger": "index.html", "index.css", "swagger-initializer.js"),
    policy: "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; base-uri 'none'",
};

impl Folder {
    fn serve(&self, name: &str) -> Option<Response> {
        let (_, text) = self.files.iter().find(|(known, _)| *known == name)?;
        let content_type = match name.rsplit_once('.')?.1 {
            "html" => "text/html; charset=utf-8",
            "css" => "text/css; charset=utf-8",
            "svg" => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let headers = [(header::CONTENT_TYPE, content_type), (header::CONTENT_SECURITY_POLICY, self.policy)];
        Some((headers, *text).into_response())
    }
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/", None, dashboard),
        Endpoint::new(Method::GET, "/dashboard/{file}", None, dashboard),
        Endpoint::new(Method::GET, "/openapi.json", None, document),
        // Relative, so that it also works behind a proxy that adds a path.
        Endpoint::new(Method::GET, "/docs", None, async |_| Ok(Redirect::temporary("docs/").into_response())),
        Endpoint::new(Method::GET, "/docs/", None, swagger_ui),
        Endpoint::new(Method::GET, "/docs/{file}", None, swagger_ui),
    ]
}

fn file_name(call: &Call) -> &str {
    call.uri.path().rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("index.html")
}

async fn dashboard(call: Call) -> Result<Response> {
    DASHBOARD.serve(file_name(&call)).ok_or_else(|| Code::NoSuchRoute.because("the dashboard has no such file"))
}

async fn document(call: Call) -> Result<Response> {
    static DOCUMENT: OnceLock<String> = OnceLock::new();
    Ok(respond::typed(JSON, DOCUMENT.get_or_init(call.caller.app.openapi_json).as_str()))
}

async fn swagger_ui(call: Call) -> Result<Response> {
    let name = file_name(&call);
    let bundled = || {
        let file = utoipa_swagger_ui::serve(name, Arc::new(Config::default())).ok()??;
        Some(([(header::CONTENT_TYPE, file.content_type)], Body::from(file.bytes)).into_response())
    };
    SWAGGER.serve(name).or_else(bundled).ok_or_else(|| Code::NoSuchRoute.because("Swagger UI has no such file"))
}
