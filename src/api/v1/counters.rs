//! `/v1/counters/{key}`: counts and quotas that reset on a rule.

use axum::{
    http::{HeaderName, Method},
    response::Response,
};

use super::{
    answers::Count,
    entries::{ETAG, refuse_conditions},
    operation::{Verb, perform},
    verbs,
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
    "An increment that repeats this within 10 minutes gets the first one's value and adds nothing.";
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const REQUEST_HEADERS: &[Param] = &[Param::new("Idempotency-Key", Kind::Text, ABOUT_IDEMPOTENCY)];
const ANSWER_HEADERS: &[Param] = &[
    ETAG,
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
            .path(KEY.example("visits"))
            .headers(REQUEST_HEADERS)
            .answers(200, "The new value.", json::<Count>(), ANSWER_HEADERS)
            .fails(&[
                Code::NotFound,
                Code::NotACounter,
                Code::CounterOverflow,
                Code::EvictionUnsafe,
                Code::DeadlinePassed,
                Code::LimitReached,
                Code::OutOfMemory,
            ]),
    ]
}

async fn increment(call: Call) -> Result<Response> {
    refuse_conditions(&call)?;
    let idempotency_key = call.header(IDEMPOTENCY_KEY).as_deref().map(parse_idempotency_key).transpose();
    let idempotency_key = idempotency_key.map_err(|why| ("Idempotency-Key", why))?;
    perform(&call, call.key()?, Verb::Increment { idempotency_key }).await
}
