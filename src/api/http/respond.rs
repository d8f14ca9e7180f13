//! Builds responses.

use axum::{
    body::Body,
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;

use crate::domain::{
    Millis,
    entry::{BINARY, Entry, Etag, JSON},
    time::zone::timestamp,
};

const EXPIRES_AT: HeaderName = HeaderName::from_static("curfew-expires-at");
const TTL_MS: HeaderName = HeaderName::from_static("curfew-ttl-ms");

/// A 200 with this as its body.
pub struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        json(&self.0)
    }
}

pub fn typed(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn json(value: &impl Serialize) -> Response {
    typed(JSON, to_json(value, 192))
}

pub fn to_json(value: &impl Serialize, capacity: usize) -> Vec<u8> {
    let mut text = Vec::with_capacity(capacity);
    serde_json::to_writer(&mut text, value).expect("answers are plain data");
    text
}

pub fn with_status(status: StatusCode, mut response: Response) -> Response {
    *response.status_mut() = status;
    response
}

pub fn no_content() -> Response {
    with_status(StatusCode::NO_CONTENT, Response::default())
}

pub fn etag(etag: Etag) -> HeaderValue {
    HeaderValue::from_bytes(&etag.quoted()).expect("an ETag is ASCII")
}

/// A response with only the entry's ETag and deadline, which is all that a 304 carries.
pub fn validators(entry: &Entry, now: Millis) -> Response {
    let mut headers = HeaderMap::with_capacity(12);
    headers.insert(header::ETAG, etag(entry.etag));
    // An HTTP cache in between must ask again each time, or it could serve the entry past its deadline.
    headers.insert(header::CACHE_CONTROL, const { HeaderValue::from_static("no-cache") });
    if let Some((end, left)) = entry.deadline.instant().zip(entry.deadline.left_ms(now)) {
        let end = jiff::fmt::temporal::DateTimePrinter::new().timestamp_to_string(&timestamp(end));
        headers.insert(EXPIRES_AT, HeaderValue::try_from(end).expect("an instant is ASCII"));
        headers.insert(TTL_MS, left.into());
    }
    let mut response = Response::default();
    *response.headers_mut() = headers;
    response
}

pub fn entry(entry: Entry, now: Millis) -> Response {
    let mut response = validators(&entry, now);
    let headers = response.headers_mut();
    let value = entry.value;
    let label = |label: bytes::Bytes| HeaderValue::from_maybe_shared(label).ok().filter(|label| !label.is_empty());
    headers
        .insert(header::CONTENT_TYPE, label(value.content_type).unwrap_or(const { HeaderValue::from_static(BINARY) }));
    headers.extend(label(value.content_encoding).map(|encoding| (header::CONTENT_ENCODING, encoding)));
    // hyper counts a body itself, but the answer to a HEAD has none.
    if value.body.is_empty() {
        headers.insert(header::CONTENT_LENGTH, entry.size.into());
    }
    // A stored page must not run as this origin.
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
    headers.insert(header::CONTENT_SECURITY_POLICY, const { HeaderValue::from_static("sandbox") });
    *response.body_mut() = value.body.into();
    response
}
