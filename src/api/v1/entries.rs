//! `/v1/cache/{key}`: put, get and delete one entry.

use axum::{
    http::{HeaderName, Method, header},
    response::Response,
};
use bytes::Bytes;

use super::operations::{
    answers::PutReceipt,
    operation::{
        Verb, perform, {self},
    },
    verbs,
};
use crate::{
    api::{
        http::{
            request::{Call, KEY},
            router::Endpoint,
        },
        schema::{
            endpoint::{Gives, Takes, json},
            param::{Kind, Param},
            problem::{Code, Problem, Result},
        },
    },
    domain::entry::{Conditions, Value, parse_label},
};

pub const ETAG: Param = Param::new("ETag", Kind::Text, "New with every write of a value.");
pub const ENTRY_HEADERS: &[Param] = &[
    ETAG,
    Param::new("Curfew-Expires-At", Kind::Text, "The deadline, in UTC. Left out if there is none."),
    Param::new("Curfew-TTL-Ms", Kind::Integer(0, 1 << 48), "Milliseconds left. Left out if there is no deadline."),
];
const CONDITIONS: &[Param] = &[
    Param::new("If-Match", Kind::Text, "Only if the entry has one of these ETags, or with `*` is there at all."),
    Param::new("If-None-Match", Kind::Text, "Only if it has none of these ETags, or with `*` is not there."),
];

pub fn endpoints() -> Vec<Endpoint> {
    const PATH: &str = "/v1/cache/{key}";
    let read = |endpoint: Endpoint, body| {
        (endpoint.path(KEY).answers(200, "The entry.", body, ENTRY_HEADERS))
            .answers(304, "The entry has an ETag that If-None-Match names.", Gives::Nothing, ENTRY_HEADERS)
            .fails(&[Code::NotFound, Code::PreconditionFailed])
    };
    let endpoints = [
        verbs::PUT
            .endpoint(Method::PUT, PATH, put)
            .named("entries", "putEntry", "Store a value. It replaces the whole entry. With no rule, it takes its groups' or else the server's default.")
            .path(KEY)
            .takes(Takes::AnyBytes)
            .answers(200, "Stored.", json::<PutReceipt>(), &[ETAG])
            .fails(&[Code::NotFound, Code::EvictionUnsafe, Code::PreconditionFailed, Code::DeadlinePassed, Code::OutOfMemory]),
        read(verbs::GET.endpoint(Method::GET, PATH, get), Gives::AnyBytes).named("entries", "getEntry", "Read a value. The bytes and their type are those that were stored."),
        read(verbs::GET.endpoint(Method::HEAD, PATH, head), Gives::Nothing).named("entries", "headEntry", "Read an entry's headers."),
        verbs::DELETE
            .endpoint(Method::DELETE, PATH, delete)
            .named("entries", "deleteEntry", "Delete an entry. With `If-Match: *`, a 204 means that no expiry event will come.")
            // Not the key that the other examples use, so that they still succeed after this one.
            .path(KEY.example("swagger-demo:scratch:1"))
            .no_content("The entry is gone, whether or not it was there.")
            .fails(&[Code::PreconditionFailed]),
    ];
    endpoints.into_iter().map(|endpoint| endpoint.headers(CONDITIONS)).collect()
}

fn conditions(call: &Call) -> Result<Conditions> {
    operation::conditions(
        ["If-Match", "If-None-Match"],
        [call.header(header::IF_MATCH), call.header(header::IF_NONE_MATCH)],
    )
}

/// Reads `Content-Type` or `Content-Encoding`. Several lines of the second are one list, but a value has one type.
fn label(call: &Call, name: HeaderName) -> Result<Bytes> {
    let mut lines = call.headers.get_all(&name).into_iter();
    let Some(first) = lines.next() else { return Ok(Bytes::new()) };
    let label = match lines.next() {
        None => parse_label(first.as_bytes()),
        Some(_) if name == header::CONTENT_ENCODING => parse_label(call.header(&name).unwrap_or_default().as_bytes()),
        Some(second) if second == first && lines.all(|line| line == first) => parse_label(first.as_bytes()),
        Some(_) => Err("it is repeated; send it once".into()),
    };
    label.map_err(|why| Problem::invalid(name.as_str(), why))
}

async fn put(mut call: Call) -> Result<Response> {
    let key = call.key()?;
    let conditions = conditions(&call)?;
    let content_type = label(&call, header::CONTENT_TYPE)?;
    let content_encoding = label(&call, header::CONTENT_ENCODING)?;
    let body = call.body(call.caller.app.settings.max_value_size).await?;
    perform(&call, key, Verb::Put(Value { body, content_type, content_encoding }, conditions)).await
}

async fn get(call: Call) -> Result<Response> {
    let key = call.key()?;
    let conditions = conditions(&call)?;
    perform(&call, key, Verb::Get(conditions)).await
}

async fn head(call: Call) -> Result<Response> {
    let key = call.key()?;
    let conditions = conditions(&call)?;
    perform(&call, key, Verb::Head(conditions)).await
}

async fn delete(call: Call) -> Result<Response> {
    let key = call.key()?;
    let conditions = conditions(&call)?;
    perform(&call, key, Verb::Delete(conditions)).await
}
