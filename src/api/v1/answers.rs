//! The JSON bodies that answer operations on one key, in single calls and batches alike.

use axum::http::{HeaderName, HeaderValue, header};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::schema::problem::{Code, Problem},
    domain::{access::Grant, entry::Entry, json::DeadlineFields, name::Key},
};

#[derive(Serialize, ToSchema)]
#[schema(as = Stored)]
pub struct PutReceipt {
    #[schema(value_type = String)]
    pub key: Key,
    #[serde(flatten)]
    #[schema(inline)]
    pub deadline: DeadlineFields,
}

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
