//! An HTTP answer, and assertions that print it when they fail.

use std::fmt;

use bytes::Bytes;
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::Value;

#[derive(Clone)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Response {
    /// Reads an answer as it came over the wire.
    pub fn parse(wire: &[u8]) -> Self {
        let wire = String::from_utf8_lossy(wire);
        let (head, body) = wire.split_once("\r\n\r\n").expect("an HTTP answer");
        let header = |line: &str| {
            let (name, value) = line.split_once(": ").unwrap();
            (name.parse::<HeaderName>().unwrap(), value.parse().unwrap())
        };
        Self {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            headers: head.lines().skip(1).map(header).collect(),
            body: body.to_owned().into(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(json) => json,
            Err(error) => panic!("{error} in {self:?}"),
        }
    }

    /// A string field of the JSON body.
    #[track_caller]
    pub fn string(&self, field: &str) -> String {
        match self.json()[field].take() {
            Value::String(text) => text,
            _ => panic!("no string `{field}` in {self:?}"),
        }
    }

    /// An array field of the JSON body.
    #[track_caller]
    pub fn array(&self, field: &str) -> Vec<Value> {
        match self.json()[field].take() {
            Value::Array(items) => items,
            _ => panic!("no array `{field}` in {self:?}"),
        }
    }

    /// The instant in the JSON body's `expires_at`.
    #[track_caller]
    pub fn deadline(&self) -> jiff::Timestamp {
        self.string("expires_at").parse().unwrap()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        match self.headers.get(name) {
            Some(value) => value.to_str().unwrap(),
            None => panic!("no header `{name}` in {self:?}"),
        }
    }

    #[track_caller]
    pub fn assert_status(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{self:?}");
        self
    }

    #[track_caller]
    pub fn assert_ok(&self) -> &Self {
        self.assert_status(200)
    }

    /// A 200 with exactly this body.
    #[track_caller]
    pub fn assert_body(&self, body: impl AsRef<[u8]>) -> &Self {
        self.assert_ok();
        assert!(self.body == body.as_ref(), "another body in {self:?}");
        self
    }

    #[track_caller]
    pub fn assert_header(&self, name: &str, value: &str) -> &Self {
        assert_eq!(self.header(name), value, "`{name}` of {self:?}");
        self
    }

    #[track_caller]
    pub fn assert_no_header(&self, name: &str) -> &Self {
        assert!(!self.headers.contains_key(name), "`{name}` in {self:?}");
        self
    }

    /// The JSON body has each of these fields with this value. It may have others.
    #[track_caller]
    pub fn assert_fields(&self, fields: Value) -> &Self {
        assert_fields(&self.json(), fields);
        self
    }

    /// A 200 whose `expires_at` is this instant, in any offset.
    #[track_caller]
    pub fn assert_deadline(&self, instant: &str) -> &Self {
        assert_eq!(self.assert_ok().deadline(), instant.parse().unwrap());
        self
    }

    /// A complete problem document with this status and code.
    #[track_caller]
    pub fn assert_problem(&self, status: u16, code: &str) -> &Self {
        self.assert_status(status)
            .assert_header("content-type", "application/problem+json")
            .assert_fields(serde_json::json!({"status": status, "code": code}));
        assert!(!self.string("title").is_empty() && !self.string("detail").is_empty());
        self
    }

    /// The 404 of a missing entry, as opposed to that of a wrong URL.
    #[track_caller]
    pub fn assert_miss(&self) -> &Self {
        self.assert_problem(404, "not_found")
    }

    /// A 400 that blames this parameter.
    #[track_caller]
    pub fn assert_invalid(&self, parameter: &str) -> &Self {
        self.assert_problem(400, "invalid_request").assert_fields(serde_json::json!({ "parameter": parameter }))
    }
}

/// `actual` has each of these fields with this value. It may have others.
#[track_caller]
pub fn assert_fields(actual: &Value, fields: Value) {
    for (name, expected) in fields.as_object().unwrap() {
        assert_eq!(actual.get(name), Some(expected), "`{name}` of {actual}");
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let start: String = self.text().chars().take(2000).collect();
        write!(formatter, "{} {:?} {start}", self.status, self.headers)
    }
}
