//! Refuses a write whose headers ask for something that it would not do. Going ahead would change what the caller
//! meant to protect.

use axum::http::{header, request::Parts};

use crate::api::schema::problem::{Problem, Result};

pub fn check(head: &Parts) -> Result<()> {
    if head.method.is_safe() {
        return Ok(());
    }
    for name in head.headers.keys() {
        let (name, why) = match *name {
            header::IF_MATCH | header::IF_NONE_MATCH if head.uri.path().starts_with("/v1/cache/") => continue,
            header::IF_MATCH => ("If-Match", "it works only on /v1/cache/{key}; leave it out"),
            header::IF_NONE_MATCH => ("If-None-Match", "it works only on /v1/cache/{key}; leave it out"),
            header::IF_UNMODIFIED_SINCE => {
                ("If-Unmodified-Since", "entries have no time of change; send If-Match with an ETag")
            }
            header::CONTENT_RANGE => ("Content-Range", "a write cannot change a part; send the whole value without it"),
            _ => continue,
        };
        return Err(Problem::invalid(name, why));
    }
    Ok(())
}
