//! `/v1/counters/{key}`: counts that reset on a rule.

use axum::{
    http::{HeaderName, Method},
    response::Response,
};

use super::{
    entries::ETAG,
    operations::{
        answers::Count,
        operation::{Verb, perform},
        verbs,
    },
};
use crate::{
    api::{
        http::{
            request::{Call, KEY},
            router::Endpoint,
        },
        schema::{
            endpoint::json,
            param::{Kind, Param},
            problem::{Code, Result},
        },
    },
    domain::{Parsed, operation::MAX_COUNT},
};

pub const ABOUT_IDEMPOTENCY: &str =
    "A call that repeats this within 10 minutes gets the first one's result and adds nothing.";
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
pub const IDEMPOTENCY_HEADER: &[Param] = &[Param::new("Idempotency-Key", Kind::Text, ABOUT_IDEMPOTENCY)];
pub const REPLAYED: Param =
    Param::new("Idempotent-Replayed", Kind::Boolean, "There, and true, on the answer to a repeat.");
const ANSWER_HEADERS: &[Param] = &[
    ETAG,
    REPLAYED,
    Param::new("RateLimit-Limit", Kind::Integer(0, MAX_COUNT), "With `max`: that limit."),
    Param::new("RateLimit-Remaining", Kind::Integer(0, 2 * MAX_COUNT), "With `max`: what is left of it."),
    Param::new(
        "RateLimit-Reset",
        Kind::Integer(0, MAX_COUNT),
        "With `max`: seconds until the counter ends, if it does.",
    ),
];

pub fn parse_idempotency_key(text: &str) -> Parsed<String> {
    match text.trim() {
        key if (1..=255).contains(&key.len()) => Ok(key.to_owned()),
        _ => Err("send 1 to 255 characters, such as a UUID".into()),
    }
}

pub fn endpoints() -> Vec<Endpoint> {
    let about = "Add to a counter. Every increment needs a rule: its own, a group's, or `keep`. The rule, `groups` and \
                 `notify` apply only when the call creates the counter. A counter is an entry whose value is an integer.";
    vec![
        verbs::INCREMENT
            .endpoint(Method::POST, "/v1/counters/{key}", increment)
            .named("counters", "increment", about)
            .path(KEY.example("swagger-demo:visits"))
            .headers(IDEMPOTENCY_HEADER)
            .answers(200, "The new value.", json::<Count>(), ANSWER_HEADERS)
            .fails(&[
                Code::NotFound,
                Code::NotACounter,
                Code::CounterOverflow,
                Code::EvictionUnsafe,
                Code::DeadlinePassed,
                Code::IdempotencyMismatch,
                Code::LimitReached,
                Code::OutOfMemory,
            ]),
    ]
}

pub fn idempotency_key(call: &Call) -> Result<Option<String>> {
    let key = call.header(IDEMPOTENCY_KEY).as_deref().map(parse_idempotency_key).transpose();
    Ok(key.map_err(|why| ("Idempotency-Key", why))?)
}

async fn increment(call: Call) -> Result<Response> {
    let idempotency_key = idempotency_key(&call)?;
    perform(&call, call.key()?, Verb::Increment { idempotency_key }).await
}
