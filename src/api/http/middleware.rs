//! Does what every request needs: admission, the query, a request id, metrics and the log.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Instant,
};

use axum::{
    extract::Request,
    http::{HeaderName, HeaderValue, header},
    response::{IntoResponse, Response},
};

use super::{app::App, auth::Caller, body::Upload, request::Call};
use crate::{
    api::schema::{
        fields::Fields,
        param::Params,
        problem::{Code, Problem, Result},
    },
    domain::{access::Role, entry::Etag},
    store::StoreError,
    telemetry::RouteMetrics,
};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_REQUEST_ID_BYTES: usize = 128;

/// What the middleware knows about one endpoint.
pub struct Route {
    app: Arc<App>,
    /// The method and the path's template. It names no key.
    label: String,
    role: Option<Role>,
    /// `None` ignores the query, as pages do.
    query: Option<Params>,
    around: (usize, usize),
    /// A shared cache may keep the answer to a GET or a HEAD unless it is told not to, and to no other method.
    cacheable: bool,
    metrics: RouteMetrics,
    /// The Unix second of the last warning. An outage fails every request, so at most one a second is logged.
    warned_at: AtomicI64,
}

impl Route {
    pub fn new(app: &Arc<App>, method: &str, path: &str, role: Option<Role>, query: Option<Params>) -> Arc<Self> {
        let around = path.find('{').zip(path.find('}')).map_or((0, 0), |(open, close)| (open, path.len() - close - 1));
        let label = format!("{method} {path}");
        let metrics = app.store.namespace.metrics.route(method, path);
        let cacheable = matches!(method, "GET" | "HEAD");
        Arc::new(Self { app: app.clone(), label, role, query, around, cacheable, metrics, warned_at: 0.into() })
    }

    pub async fn answer<F, R: IntoResponse>(
        self: Arc<Self>,
        request: Request,
        handler: impl FnOnce(Call) -> F,
    ) -> Response
    where
        F: Future<Output = Result<R>>,
    {
        let started = Instant::now();
        let id = request_id(&request);
        let outcome = match self.admit(request) {
            Ok(call) => handler(call).await.map(R::into_response),
            Err(problem) => Err(problem),
        };
        let mut response = match outcome {
            Ok(response) => response,
            Err(problem) if problem.document().code == Code::OutOfMemory => {
                let why_full = Box::pin(self.app.store.reports.explain_full()).await;
                self.log_and_refuse(problem.explained(&why_full), &id)
            }
            Err(problem) => self.log_and_refuse(problem, &id),
        };
        let status = response.status().as_u16();
        let took = started.elapsed();
        self.metrics.answered(status, took);
        tracing::debug!(
            request_id = id.to_str().ok(),
            route = self.label,
            status,
            micros = took.as_micros() as u64,
            "answered"
        );
        if (self.cacheable || status >= 400) && !response.headers().contains_key(header::CACHE_CONTROL) {
            response.headers_mut().insert(header::CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
        }
        response.headers_mut().insert(REQUEST_ID, id);
        if self.app.stopping.is_cancelled() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    fn admit(&self, request: Request) -> Result<Call> {
        let (head, body) = request.into_parts();
        let upload = Upload::new(body, head.headers.contains_key(header::EXPECT));
        let caller = Caller::admit(&self.app, &head.headers, self.role)?;
        if self.role.is_some() {
            super::preconditions::check(&head)?;
            self.app.store.namespace.clock.check().map_err(StoreError::Unavailable)?;
        }
        let query = self.query.map(|params| Fields::from_query(head.uri.query().unwrap_or_default(), params));
        let query = query.transpose()?.unwrap_or_default();
        Ok(Call { caller, query, headers: head.headers, upload, uri: head.uri, around: self.around })
    }

    fn log_and_refuse(&self, problem: Problem, id: &HeaderValue) -> Response {
        let document = problem.document();
        if document.status >= 500 {
            let second = self.app.store.namespace.clock.now() / 1000;
            if self.warned_at.swap(second, Relaxed) != second {
                tracing::warn!(
                    request_id = id.to_str().ok(),
                    route = self.label,
                    status = document.status,
                    "{}",
                    document.detail
                );
            }
        }
        problem.into_response()
    }
}

/// The caller's X-Request-Id if it is short printable ASCII, and so safe to log; otherwise a random one.
fn request_id(request: &Request) -> HeaderValue {
    let plain = |id: &&HeaderValue| {
        (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic)
    };
    let random = || HeaderValue::from_bytes(&Etag::random().quoted()[1..17]).expect("hex digits are ASCII");
    request.headers().get(REQUEST_ID).filter(plain).cloned().unwrap_or_else(random)
}
