//! `/v1/ttl/{key}`: see or change an entry's deadline.

use axum::{http::Method, response::Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    call::Call,
    endpoint::Endpoint,
    entries::{KEY, refuse_conditions},
    operation::{Verb, perform},
    param::Params,
    problem::{Code, Result},
    rule::{EXPIRES, RULE, TZ},
};
use crate::domain::{
    access::{Grant, Role},
    entry::Entry,
    json::DeadlineFields,
    name::Key,
};

const SET: Params = &[&[EXPIRES.example("midnight")], RULE];

#[derive(Serialize, ToSchema)]
pub struct Ttl {
    #[schema(value_type = String)]
    pub key: Key,
    #[serde(flatten)]
    #[schema(inline)]
    pub deadline: DeadlineFields,
    /// The value's length in bytes.
    pub size: u64,
    pub content_type: String,
    pub groups: Vec<String>,
    pub notify: bool,
}

impl Ttl {
    pub fn new(key: Key, deadline: DeadlineFields, entry: &Entry, grant: &Grant) -> Self {
        let groups = entry.groups().filter(|group| grant.covers(group)).map(str::to_owned).collect();
        let content_type = entry.value.content_type().to_owned();
        Self { key, deadline, size: entry.size as u64, content_type, groups, notify: entry.notify }
    }
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/ttl/{key}", Role::Read, get)
            .named("entries", "getTtl", "See when an entry ends.")
            .path(KEY)
            .query(&[&[TZ]])
            .ok::<Ttl>("All about the entry but its value.")
            .fails(&[Code::NotFound]),
        Endpoint::new(Method::PUT, "/v1/ttl/{key}", Role::Write, set)
            .named("entries", "setTtl", "Change when an entry ends. A rule is required. The deadline never moves past what the entry's groups allow.")
            .path(KEY)
            .query(SET)
            .ok::<Ttl>("The entry with its new deadline.")
            .fails(&[Code::NotFound, Code::DeadlinePassed]),
    ]
}

async fn get(call: Call) -> Result<Response> {
    perform(&call, call.key()?, Verb::GetTtl).await
}

async fn set(call: Call) -> Result<Response> {
    refuse_conditions(&call)?;
    perform(&call, call.key()?, Verb::SetTtl).await
}
