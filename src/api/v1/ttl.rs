//! `/v1/ttl/{key}`: see or change an entry's deadline.

use axum::{http::Method, response::Response};

use super::operations::{
    answers::Ttl,
    operation::{Verb, perform},
    verbs,
};
use crate::api::{
    http::{
        request::{Call, KEY},
        router::Endpoint,
    },
    schema::problem::{Code, Result},
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        verbs::GET_TTL
            .endpoint(Method::GET, "/v1/ttl/{key}", get)
            .named("entries", "getTtl", "See when an entry ends.")
            .path(KEY)
            .ok::<Ttl>("All about the entry but its value.")
            .fails(&[Code::NotFound]),
        verbs::SET_TTL
            .endpoint(Method::PUT, "/v1/ttl/{key}", set)
            .named("entries", "setTtl", "Change when an entry ends. A rule is required. The deadline never moves past what the entry's groups allow.")
            .path(KEY)
            .ok::<Ttl>("The entry with its new deadline.")
            .fails(&[Code::NotFound, Code::DeadlinePassed]),
    ]
}

async fn get(call: Call) -> Result<Response> {
    perform(&call, call.key()?, Verb::GetTtl).await
}

async fn set(call: Call) -> Result<Response> {
    perform(&call, call.key()?, Verb::SetTtl).await
}
