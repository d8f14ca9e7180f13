//! Finds a request's endpoint.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::Request,
    http::Method,
    response::{IntoResponse, Response},
    routing::{MethodFilter, MethodRouter, any},
};
use futures_util::{FutureExt, future::BoxFuture};
use tower_service::Service;

use super::{app::App, middleware::Route, request::Call};
use crate::{
    api::schema::{
        endpoint::Declaration,
        problem::{Code, Problem, Result},
    },
    domain::access::Role,
};

type Handler = Box<dyn Fn(Arc<Route>, Request) -> BoxFuture<'static, Response> + Send + Sync>;
pub type Endpoint = Declaration<Handler>;

impl Endpoint {
    pub fn new<H, F, R>(method: Method, path: &'static str, role: impl Into<Option<Role>>, handler: H) -> Self
    where
        H: Fn(Call) -> F + Copy + Send + Sync + 'static,
        F: Future<Output = Result<R>> + Send + 'static,
        R: IntoResponse + 'static,
    {
        let handler: Handler = Box::new(move |route, request| Box::pin(route.answer(request, handler)));
        Self::with_handler(method, path, role.into(), handler)
    }
}

struct Mounted {
    route: Arc<Route>,
    handler: Handler,
}

impl Mounted {
    fn answer(&self, request: Request) -> BoxFuture<'static, Response> {
        (self.handler)(self.route.clone(), request)
    }
}

pub struct Router {
    shortcut: PrefixShortcut,
    all: axum::Router,
}

impl Router {
    pub(in crate::api) fn new(app: &Arc<App>, endpoints: Vec<Endpoint>) -> Self {
        let mut paths = BTreeMap::<_, MethodRouter>::new();
        let mut shortcut = PrefixShortcut::default();
        for Endpoint { method, path, role, query, handler, .. } in endpoints {
            let route = Route::new(app, method.as_str(), path, role, role.map(|_| query));
            let mounted = Arc::new(Mounted { route, handler });
            shortcut.add(&method, path, &mounted);
            let filter = MethodFilter::try_from(method).expect("only standard methods are used");
            let methods = paths.remove(path).unwrap_or_default();
            paths.insert(path, methods.on(filter, move |request: Request| mounted.answer(request)));
        }
        let refuse = |problem: fn() -> Problem| {
            let route = Route::new(app, "any", "unmatched", None, None);
            move |request: Request| route.answer(request, move |_| std::future::ready(Err::<Response, _>(problem())))
        };
        let wrong_method = refuse(|| Code::MethodNotAllowed.because("use a method that the Allow header lists"));
        let empty_key = refuse(|| Problem::invalid("key", "it is empty; send 1 to 1,024 bytes of UTF-8"));
        let mut all = axum::Router::new();
        for (path, methods) in paths {
            let methods = methods.fallback(wrong_method.clone());
            all = match path.strip_suffix("{key}") {
                // A key may hold slashes, and a wildcard does not match an empty one.
                Some(before) => all.route(&format!("{before}{{*key}}"), methods).route(before, any(empty_key.clone())),
                None => all.route(path, methods),
            };
        }
        let all = all.fallback(refuse(|| {
            Code::NoSuchRoute
                .because("no call has this path; /docs lists them all, and a `/` in a group's name is sent as %2F")
        }));
        // Without a state, axum would turn each handler into a service anew for every request.
        Self { shortcut, all: all.with_state(()) }
    }

    pub fn answer(&self, request: Request) -> BoxFuture<'static, Response> {
        match self.shortcut.find(&request) {
            Some(mounted) => mounted.answer(request),
            None => self.all.clone().call(request).map(|Ok(response)| response).boxed(),
        }
    }
}

/// Finds the calls on one key by their method and the path before the key. They are nearly all of the traffic, and this
/// saves the copy of the key that axum's router makes for extractors. That router holds the same routes.
#[derive(Default)]
struct PrefixShortcut(Vec<(Method, &'static str, Arc<Mounted>)>);

impl PrefixShortcut {
    fn add(&mut self, method: &Method, path: &'static str, mounted: &Arc<Mounted>) {
        self.0.extend(path.strip_suffix("{key}").map(|before| (method.clone(), before, mounted.clone())));
    }

    fn find(&self, request: &Request) -> Option<&Mounted> {
        let path = request.uri().path();
        let found = self.0.iter().find(|(method, before, _)| method == request.method() && path.starts_with(before));
        found.map(|(.., mounted)| &**mounted)
    }
}
