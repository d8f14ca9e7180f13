//! Declares an endpoint once: its route, the role that it needs, what it takes and what it answers.
//! The router and the OpenAPI document are both made from these, so neither can miss one.

use std::sync::Arc;

use axum::{extract::Request, http::Method, response::Response};
use futures_util::future::BoxFuture;
use utoipa::{
    ToSchema,
    openapi::{RefOr, Schema},
};

use super::{
    call::Call,
    param::{Param, Params, Shape},
    problem::{Code, Result},
    route::Route,
};
use crate::domain::access::Role;

pub type Schemas = Vec<(String, RefOr<Schema>)>;

pub enum Takes {
    Nothing,
    AnyBytes,
    /// With an example.
    Json(&'static Shape, &'static str),
}

pub enum Gives {
    Nothing,
    AnyBytes,
    Text(&'static str),
    /// The first schema is the body's, and the rest are those that it refers to.
    Json(fn() -> Schemas),
}

pub struct Answer {
    pub status: u16,
    pub about: &'static str,
    pub body: Gives,
    pub headers: &'static [Param],
}

pub type Handler = Box<dyn Fn(Arc<Route>, Request) -> BoxFuture<'static, Response> + Send + Sync>;

pub struct Endpoint {
    pub method: Method,
    pub path: &'static str,
    /// `None` is open to all.
    pub role: Option<Role>,
    pub handler: Handler,
    /// The tag and the operation's id. An endpoint with none is left out of the document.
    pub name: Option<(&'static str, &'static str)>,
    /// The first sentence is the summary.
    pub about: &'static str,
    pub path_param: Option<Param>,
    pub query: Params,
    pub headers: &'static [Param],
    pub body: Takes,
    pub answers: Vec<Answer>,
    /// Besides those that any call can meet.
    pub failures: &'static [Code],
}

impl Endpoint {
    pub fn new<H, F>(method: Method, path: &'static str, role: impl Into<Option<Role>>, handler: H) -> Self
    where
        H: Fn(Call) -> F + Copy + Send + Sync + 'static,
        F: Future<Output = Result<Response>> + Send + 'static,
    {
        let handler: Handler = Box::new(move |route, request| Box::pin(route.answer(request, handler)));
        let (query, headers, failures) = Default::default();
        let (name, about, path_param, body, answers) = (None, "", None, Takes::Nothing, Vec::new());
        Self {
            method,
            path,
            role: role.into(),
            handler,
            name,
            about,
            path_param,
            query,
            headers,
            body,
            answers,
            failures,
        }
    }

    pub fn named(self, tag: &'static str, id: &'static str, about: &'static str) -> Self {
        Self { name: Some((tag, id)), about, ..self }
    }

    pub fn path(self, param: Param) -> Self {
        Self { path_param: Some(param), ..self }
    }

    pub fn query(self, query: Params) -> Self {
        Self { query, ..self }
    }

    pub fn headers(self, headers: &'static [Param]) -> Self {
        Self { headers, ..self }
    }

    pub fn takes(self, body: Takes) -> Self {
        Self { body, ..self }
    }

    pub fn answers(mut self, status: u16, about: &'static str, body: Gives, headers: &'static [Param]) -> Self {
        self.answers.push(Answer { status, about, body, headers });
        self
    }

    pub fn ok<T: ToSchema>(self, about: &'static str) -> Self {
        self.answers(200, about, json::<T>(), &[])
    }

    pub fn no_content(self, about: &'static str) -> Self {
        self.answers(204, about, Gives::Nothing, &[])
    }

    pub fn fails(self, failures: &'static [Code]) -> Self {
        Self { failures, ..self }
    }
}

pub fn json<T: ToSchema>() -> Gives {
    Gives::Json(schemas::<T>)
}

pub fn schemas<T: ToSchema>() -> Schemas {
    let mut schemas = vec![(T::name().into_owned(), T::schema())];
    T::schemas(&mut schemas);
    schemas
}
