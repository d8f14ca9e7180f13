//! Declares an endpoint once: its route, the role that it needs, what it takes and what it answers.
//! The router and the OpenAPI document are both made from these, so neither can miss one.

use axum::http::Method;
use utoipa::{
    ToSchema,
    openapi::{RefOr, Schema},
};

use super::{
    param::{Param, Params, Shape},
    problem::Code,
};
use crate::domain::access::Role;

pub type Schemas = Vec<(String, RefOr<Schema>)>;

/// A request's body.
pub enum Takes {
    Nothing,
    AnyBytes,
    /// A file of text: its media type, and an example of it.
    File(&'static str, &'static str),
    /// The object's shape, and an example of it.
    Json(&'static Shape, &'static str),
    /// As `Json`, with several examples.
    JsonExamples(&'static Shape, &'static [Example]),
}

/// One of the bodies that Swagger UI offers. It starts with the first.
pub struct Example {
    pub name: &'static str,
    pub summary: &'static str,
    pub json: &'static str,
}

/// A response's body.
pub enum Gives {
    Nothing,
    AnyBytes,
    Text(&'static str),
    /// The first schema is the body's, and the rest are those that it refers to.
    Json(fn() -> Schemas),
}

/// One of the responses that is not an error.
pub struct Success {
    pub status: u16,
    pub about: &'static str,
    pub body: Gives,
    pub headers: &'static [Param],
}

/// `H` is the type of the handler, which only the router knows.
pub struct Declaration<H> {
    pub method: Method,
    pub path: &'static str,
    /// `None` is open to all.
    pub role: Option<Role>,
    pub handler: H,
    /// The tag and the operation's id. An endpoint with none is left out of the document.
    pub name: Option<(&'static str, &'static str)>,
    /// The first sentence is the summary.
    pub about: &'static str,
    pub path_param: Option<Param>,
    pub query: Params,
    pub headers: &'static [Param],
    pub body: Takes,
    pub answers: Vec<Success>,
    /// The errors that it can give, besides those common to all calls.
    pub failures: &'static [Code],
}

impl<H> Declaration<H> {
    pub fn with_handler(method: Method, path: &'static str, role: Option<Role>, handler: H) -> Self {
        Self {
            method,
            path,
            role,
            handler,
            name: None,
            about: "",
            path_param: None,
            query: &[],
            headers: &[],
            body: Takes::Nothing,
            answers: Vec::new(),
            failures: &[],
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
        self.answers.push(Success { status, about, body, headers });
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
