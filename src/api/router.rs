//! Finds a request's endpoint.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::Request,
    http::Method,
    response::Response,
    routing::{MethodFilter, MethodRouter, any},
};
use futures_util::{FutureExt, future::BoxFuture};
use tower_service::Service;

use super::{
    App,
    endpoint::{Endpoint, Handler},
    problem::{Code, Problem},
    route::Route,
};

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
    /// The calls on one key, by method and the path before the key. They are nearly all of the traffic, and a prefix
    /// finds them without the copy of the key that axum's router makes for extractors.
    on_a_key: Vec<(Method, &'static str, Arc<Mounted>)>,
    all: axum::Router,
}

impl Router {
    pub(super) fn new(app: &Arc<App>, endpoints: Vec<Endpoint>) -> Self {
        let (mut paths, mut on_a_key) = (BTreeMap::<_, MethodRouter>::new(), Vec::new());
        for Endpoint { method, path, role, query, handler, .. } in endpoints {
            let route = Route::new(app, method.as_str(), path, role, role.map(|_| query));
            let mounted = Arc::new(Mounted { route, handler });
            on_a_key.extend(path.strip_suffix("{key}").map(|before| (method.clone(), before, mounted.clone())));
            let filter = MethodFilter::try_from(method).expect("only standard methods are used");
            let methods = paths.remove(path).unwrap_or_default();
            paths.insert(path, methods.on(filter, move |request: Request| mounted.answer(request)));
        }
        let refuse = |problem: fn() -> Problem| {
            let route = Route::new(app, "any", "unmatched", None, None);
            move |request: Request| route.answer(request, move |_| std::future::ready(Err(problem())))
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
        let all = all.fallback(refuse(|| Code::NoSuchRoute.because("no call has this path; /docs lists them all")));
        // Without a state, axum would turn each handler into a service anew for every request.
        Self { on_a_key, all: all.with_state(()) }
    }

    pub fn answer(&self, request: Request) -> BoxFuture<'static, Response> {
        let (method, path) = (request.method(), request.uri().path());
        match self.on_a_key.iter().find(|(known, before, _)| known == method && path.starts_with(before)) {
            Some((.., mounted)) => mounted.answer(request),
            None => self.all.clone().call(request).map(|Ok(response)| response).boxed(),
        }
    }
}
