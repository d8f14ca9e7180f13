//! `/v1/cache`: list or delete entries by prefix.

use axum::{http::Method, response::Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    call::Call,
    endpoint::Endpoint,
    fields::Fields,
    param::{Kind, Param},
    problem::Result,
    respond,
    rule::{
        TZ, {self},
    },
};
use crate::{
    domain::{access::Role, json::DeadlineFields, name::within_key_length, time::zone::Zone},
    store::{Cursor, Listed},
};

pub const PREFIX: Param =
    Param::new("prefix", Kind::Filter, "Only keys that start with this. No character is special.");
pub const LIMIT: Param = Param::new("limit", Kind::Integer(1, 1000), "The most to answer with; 100 by default.");
pub const PAGING: &[Param] = &[LIMIT, Param::new("cursor", Kind::Filter, "The last page's `cursor`."), TZ];
const DOOMED: Param =
    Param::new("prefix", Kind::Text, "What the keys start with. It may not be empty.").required().example("scratch:");

#[derive(Serialize, ToSchema)]
pub struct EntryPage {
    entries: Vec<ListedEntry>,
    /// Follow it until it is null. A page may be short, or empty, before that.
    #[schema(required)]
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ListedEntry {
    key: String,
    #[serde(flatten)]
    #[schema(inline)]
    deadline: DeadlineFields,
    size: u64,
}

#[derive(Serialize, ToSchema)]
struct Deleted {
    deleted: u64,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/cache", Role::Read, list)
            .named(
                "entries",
                "listEntries",
                "List entries. Every entry that lives throughout appears, in no set order and now and then twice.",
            )
            .query(&[&[PREFIX], PAGING])
            .ok::<EntryPage>("One page."),
        Endpoint::new(Method::DELETE, "/v1/cache", Role::Write, delete)
            .named("entries", "deleteEntries", "Delete entries by prefix.")
            .query(&[&[DOOMED]])
            .ok::<Deleted>("All are gone."),
    ]
}

pub fn prefix(query: &Fields) -> Result<String> {
    Ok(query.parsed("prefix", |text| within_key_length(text.to_owned()))?.unwrap_or_default())
}

pub fn limit(query: &Fields) -> Result<usize> {
    Ok(query.integer("limit")?.unwrap_or(100) as usize)
}

/// The parameters in `PAGING`.
pub struct Paging {
    pub cursor: Cursor,
    pub limit: usize,
    zone: Zone,
}

impl Paging {
    pub fn read(call: &Call) -> Result<Self> {
        let cursor = call.query.parsed("cursor", Cursor::parse)?.unwrap_or_default();
        Ok(Self { cursor, limit: limit(&call.query)?, zone: rule::zone(&call.caller, &call.query)? })
    }

    pub fn respond(&self, call: &Call, (listed, cursor): (Vec<Listed>, Option<Cursor>)) -> Response {
        let now = call.caller.now();
        let entries = listed.into_iter().filter(|entry| !entry.deadline.has_passed(now)).map(|entry| ListedEntry {
            key: entry.key,
            deadline: DeadlineFields::new(entry.deadline, now, &self.zone),
            size: entry.size as u64,
        });
        respond::json(&EntryPage { entries: entries.collect(), cursor: cursor.as_ref().map(Cursor::token) })
    }
}

async fn list(call: Call) -> Result<Response> {
    let (prefix, paging) = (prefix(&call.query)?, Paging::read(&call)?);
    call.caller.require_overlap(&prefix)?;
    let page = call.store().list(&prefix, &call.caller.grant, paging.cursor.clone(), paging.limit).await?;
    Ok(paging.respond(&call, page))
}

async fn delete(call: Call) -> Result<Response> {
    let prefix = prefix(&call.query)?;
    call.caller.require_within(&prefix)?;
    Ok(respond::json(&Deleted { deleted: call.store().delete_prefix(&prefix).await? }))
}
