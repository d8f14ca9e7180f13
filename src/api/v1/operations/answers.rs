//! The JSON bodies that answer operations on one key, in single calls and batches alike.

use std::cmp::Reverse;

use axum::http::{HeaderName, HeaderValue, header};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::schema::{
        problem::{Code, Problem},
        windows::QuotaWindows,
    },
    domain::{Millis, access::Grant, entry::Entry, json::DeadlineFields, name::Key, quota::Usage, time::zone::Zone},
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
        rate_limit_headers(self.max, self.remaining, self.max.and(self.deadline.ttl_seconds))
    }

    /// The answer to an increment by `by` that changed nothing.
    pub fn refusal(&self, by: i64) -> Problem {
        let bound = if by < 0 { "below min" } else { "past max" };
        let detail = format!("the counter is at {}, and this would take it {bound}; wait for it to end", self.value);
        let headers = self.rate_limit_headers().chain(retry_after(self.deadline.ttl_seconds));
        Code::LimitReached.because(detail).with_value(self.value).with_headers(headers)
    }
}

#[derive(Serialize, ToSchema)]
pub struct Quota {
    #[schema(value_type = String)]
    pub key: Key,
    #[schema(value_type = QuotaWindows)]
    pub windows: Box<QuotaWindows>,
    /// The window with least left: its max, what is left, and the seconds until it resets.
    #[serde(skip)]
    tightest: (i64, i64, Option<u64>),
}

impl Quota {
    pub fn new(key: Key, usage: &[Usage], now: Millis, zone: &Zone) -> Self {
        // Of two with as much left, the one that resets later holds the caller back for longer.
        let tightest = usage.iter().min_by_key(|used| (used.remaining(), Reverse(used.resets_at)));
        let tightest = tightest.map(|used| (used.max, used.remaining(), used.resets_at.left_seconds(now)));
        Self { key, windows: QuotaWindows::new(usage, zone), tightest: tightest.unwrap_or_default() }
    }

    pub fn rate_limit_headers(&self) -> impl Iterator<Item = (HeaderName, HeaderValue)> + use<> {
        let (max, remaining, reset) = self.tightest;
        rate_limit_headers(Some(max), Some(remaining), reset)
    }

    /// The answer to a charge of `by` that changed nothing.
    pub fn refusal(self, usage: &[Usage], by: i64, now: Millis) -> Problem {
        let refusing = || usage.iter().filter(|used| used.remaining() < by);
        let names: Vec<_> = refusing().map(|used| used.window.name()).collect();
        let detail = format!("this would pass the limit of the {}; nothing was charged", names.join(" and the "));
        let wait = refusing().filter_map(|used| used.resets_at.left_seconds(now)).max();
        let headers = self.rate_limit_headers().chain(retry_after(wait));
        Code::LimitReached.because(detail).with_headers(headers).with_windows(self.windows)
    }
}

fn rate_limit_headers(
    max: Option<i64>,
    remaining: Option<i64>,
    reset: Option<u64>,
) -> impl Iterator<Item = (HeaderName, HeaderValue)> {
    let numbers = [
        (const { HeaderName::from_static("ratelimit-limit") }, max),
        (const { HeaderName::from_static("ratelimit-remaining") }, remaining),
        (const { HeaderName::from_static("ratelimit-reset") }, reset.map(u64::cast_signed)),
    ];
    numbers.into_iter().filter_map(|(name, number)| Some((name, number?.into())))
}

fn retry_after(seconds: Option<u64>) -> Option<(HeaderName, HeaderValue)> {
    seconds.map(|seconds| (header::RETRY_AFTER, seconds.into()))
}
