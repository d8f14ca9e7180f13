//! `/v1/counters/{key}`: counts and quotas that reset on a rule.

use axum::{
    http::{HeaderName, HeaderValue, Method, header},
    response::Response,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    call::Call,
    endpoint::{Endpoint, json},
    entries::{ETAG, KEY, refuse_conditions},
    operation::{Verb, perform},
    param::{Kind, Param, Params},
    problem::{Code, Problem, Result},
    rule::{EXPIRES_OR_KEEP, MEMBERSHIP, RULE},
};
use crate::domain::{Parsed, access::Role, json::DeadlineFields, name::Key, operation::MAX_COUNT};

pub const AMOUNTS: &[Param] = &[
    Param::new("by", Kind::Integer(-MAX_COUNT, MAX_COUNT), "What to add; 1 by default. It may be negative or 0."),
    Param::new(
        "max",
        Kind::Integer(0, MAX_COUNT),
        "A positive `by` that would pass this changes nothing and gets 429.",
    ),
];
pub const ABOUT_IDEMPOTENCY: &str =
    "An increment that repeats this within 10 minutes gets the first one's value and adds nothing.";
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const INCREMENT: Params = &[AMOUNTS, &[EXPIRES_OR_KEEP.example("midnight")], RULE, MEMBERSHIP];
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

#[derive(Serialize, ToSchema)]
pub struct Count {
    #[schema(value_type = String)]
    pub key: Key,
    pub value: i64,
    /// Null without `max`.
    #[schema(required)]
    pub remaining: Option<i64>,
    #[serde(flatten)]
    #[schema(inline)]
    pub deadline: DeadlineFields,
    #[serde(skip)]
    max: Option<i64>,
}

impl Count {
    pub fn new(key: Key, value: i64, max: Option<i64>, deadline: DeadlineFields) -> Self {
        Self { key, value, remaining: max.map(|max| (max - value).max(0)), deadline, max }
    }

    pub fn rate_limit_headers(&self) -> impl Iterator<Item = (HeaderName, HeaderValue)> + use<> {
        let reset = self.max.and(self.deadline.ttl_seconds).map(u64::cast_signed);
        let numbers =
            [("ratelimit-limit", self.max), ("ratelimit-remaining", self.remaining), ("ratelimit-reset", reset)];
        numbers
            .into_iter()
            .filter_map(|(name, number)| number.map(|number| (HeaderName::from_static(name), number.into())))
    }
}

pub fn limit_reached(count: &Count) -> Problem {
    let retry_after = count.deadline.ttl_seconds.map(|seconds| (header::RETRY_AFTER, seconds.into()));
    let detail = format!("the counter is at {}, and this would take it past max; wait for it to end", count.value);
    Code::LimitReached
        .because(detail)
        .with_value(count.value)
        .with_headers(count.rate_limit_headers().chain(retry_after))
}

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
        Endpoint::new(Method::POST, "/v1/counters/{key}", Role::Write, increment)
            .named("counters", "increment", about)
            .path(KEY.example("visits"))
            .query(INCREMENT)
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
