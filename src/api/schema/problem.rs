//! Errors as callers see them. This is the one place that gives each its status.

use std::borrow::Cow;

use axum::{
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::Response,
};
use bytesize::ByteSize;
use serde::Serialize;
use utoipa::ToSchema;

use super::windows::QuotaWindows;
use crate::{
    domain::time::rule::{BadParameter, RuleError},
    store::StoreError,
};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ProblemCode)]
pub enum Code {
    InvalidRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    NoSuchRoute,
    MethodNotAllowed,
    NotACounter,
    NotAQuota,
    CounterOverflow,
    LeaseHeld,
    EvictionUnsafe,
    NamespaceNotEmpty,
    CursorExpired,
    PreconditionFailed,
    TooLarge,
    DeadlinePassed,
    IdempotencyMismatch,
    LimitReached,
    Unavailable,
    OutcomeUnknown,
    OutOfMemory,
}

impl Code {
    pub fn status_and_title(self) -> (u16, &'static str) {
        match self {
            Self::InvalidRequest => (400, "The request is not valid"),
            Self::Unauthorized => (401, "A token is needed"),
            Self::Forbidden => (403, "This caller may not do that"),
            Self::NotFound => (404, "Not found"),
            Self::NoSuchRoute => (404, "No such route"),
            Self::MethodNotAllowed => (405, "Method not allowed"),
            Self::NotACounter => (409, "The entry is not a counter"),
            Self::NotAQuota => (409, "The entry is not a quota"),
            Self::CounterOverflow => (409, "The counter would overflow"),
            Self::LeaseHeld => (409, "Another caller holds the lease"),
            Self::EvictionUnsafe => (409, "Redis's eviction policy is not safe for this"),
            Self::NamespaceNotEmpty => (409, "The namespace is not empty"),
            Self::CursorExpired => (410, "Those events are gone"),
            Self::PreconditionFailed => (412, "The condition does not hold"),
            Self::TooLarge => (413, "Too large"),
            Self::DeadlinePassed => (422, "The deadline has passed"),
            Self::IdempotencyMismatch => (422, "The idempotency key was used for another call"),
            Self::LimitReached => (429, "The limit is reached"),
            Self::Unavailable => (503, "Unavailable; nothing was applied"),
            Self::OutcomeUnknown => (504, "The write may or may not have been applied"),
            Self::OutOfMemory => (507, "Redis is full"),
        }
    }

    pub fn because(self, detail: impl Into<Cow<'static, str>>) -> Problem {
        let (status, title) = self.status_and_title();
        let document =
            Document { status, code: self, title, detail: detail.into(), parameter: None, value: None, windows: None };
        Problem(Box::new((document, Vec::new())))
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct Document {
    pub status: u16,
    pub code: Code,
    pub title: &'static str,
    /// The cause, and what to send instead.
    #[schema(value_type = String)]
    pub detail: Cow<'static, str>,
    /// The parameter or field at fault, where one is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    /// With `limit_reached`, the counter's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<i64>,
    /// With `limit_reached`, the quota's windows.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = QuotaWindows, required = false)]
    pub windows: Option<Box<QuotaWindows>>,
}

#[derive(Clone, Debug)]
pub struct Problem(Box<(Document, Vec<(HeaderName, HeaderValue)>)>);

impl Problem {
    pub fn invalid(parameter: &str, why: impl std::fmt::Display) -> Self {
        Code::InvalidRequest.because(format!("{parameter}: {why}")).about(parameter)
    }

    pub fn too_large(what: &str, limit: usize) -> Self {
        Code::TooLarge.because(format!("{what} is over the limit; send at most {}", ByteSize(limit as u64)))
    }

    pub fn about(mut self, parameter: &str) -> Self {
        self.0.0.parameter = Some(parameter.to_owned());
        self
    }

    /// For `out_of_memory`, whose cause is measured after the fact.
    pub fn explained(mut self, why_full: &str) -> Self {
        if self.0.0.code == Code::OutOfMemory {
            self.0.0.detail = why_full.to_owned().into();
        }
        self
    }

    pub fn with_value(mut self, value: i64) -> Self {
        self.0.0.value = Some(value);
        self
    }

    pub fn with_windows(mut self, windows: Box<QuotaWindows>) -> Self {
        self.0.0.windows = Some(windows);
        self
    }

    pub fn with_headers(mut self, headers: impl IntoIterator<Item = (HeaderName, HeaderValue)>) -> Self {
        self.0.1.extend(headers);
        self
    }

    pub fn document(&self) -> &Document {
        &self.0.0
    }

    pub fn into_response(self) -> Response {
        let (document, extra) = *self.0;
        let mut response = Response::new(serde_json::to_vec(&document).expect("a problem is plain data").into());
        *response.status_mut() = StatusCode::from_u16(document.status).expect("every code has a valid status");
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        headers.extend(extra);
        match document.code {
            Code::Unavailable => _ = headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1")),
            Code::Unauthorized => _ = headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            _ => {}
        }
        response
    }
}

impl From<BadParameter> for Problem {
    fn from((parameter, why): BadParameter) -> Self {
        Self::invalid(parameter, why)
    }
}

impl From<RuleError> for Problem {
    fn from(error: RuleError) -> Self {
        match error {
            RuleError::Passed => Code::DeadlinePassed.because(
                "the deadline is not in the future; send a later one or, if it was counted from `from` or a lease, \
                 read the data again",
            ),
            RuleError::TooFar(parameter) => {
                Self::invalid(parameter, "the deadline is over 10 years ahead; send a nearer one, or expires=never")
            }
            RuleError::Missing => {
                Self::invalid("expires", "this call needs a rule; send one such as expires=midnight or ttl=1h")
            }
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unavailable(why) => Code::Unavailable.because(format!("{why}; try again")),
            StoreError::Unreadable(why) => Code::Unavailable.because(why),
            StoreError::Unknown(why) => {
                Code::OutcomeUnknown.because(format!("{why}; check, or repeat the call if that is harmless"))
            }
            StoreError::EvictionUnsafe { .. } => Code::EvictionUnsafe.because(error.to_string()),
            StoreError::TooMany(why) => Code::LimitReached.because(why),
            StoreError::ValueTooLarge { limit } => Self::too_large("the value", limit),
            StoreError::Full => Code::OutOfMemory.because("Redis has no room and nothing that it may evict"),
            StoreError::CursorExpired => Code::CursorExpired
                .because("events after that place have been dropped; leave `after` out to start at the oldest kept"),
        }
    }
}
