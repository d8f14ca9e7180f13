//! `/v1/cache`: list or delete entries by prefix.

use axum::http::Method;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        http::{request::Call, respond::Json, router::Endpoint},
        rule,
        rule::TZ,
        schema::{
            fields::Fields,
            param::{Kind, Param, Typed},
            problem::Result,
        },
    },
    domain::{access::Role, json::DeadlineFields, name::within_key_length, time::zone::Zone},
    store::scan::{Cursor, Listed},
};

pub const PREFIX: Typed<String> =
    Param::new("prefix", Kind::Filter, "Only keys that start with this. No character is special.")
        .parsed(|text| within_key_length(text).map(str::to_owned));
pub const LIMIT: Typed<i64, i64> =
    Param::integer::<1, 1000>("limit", "The most to answer with; {default} by default.").or("100");
const CURSOR: Typed<Cursor> = Param::new("cursor", Kind::Filter, "The last page's `cursor`.").parsed(Cursor::parse);
pub const PAGING: &[Param] = &[LIMIT.param, CURSOR.param, TZ.param];
const PREFIX_TO_DELETE: Param = Param::new("prefix", Kind::Text, "What the keys start with. It may not be empty.")
    .required()
    .example("swagger-demo:scratch:");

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
            .query(&[&[PREFIX.param], PAGING])
            .ok::<EntryPage>("One page."),
        Endpoint::new(Method::DELETE, "/v1/cache", Role::Write, delete)
            .named("entries", "deleteEntries", "Delete entries by prefix.")
            .query(&[&[PREFIX_TO_DELETE]])
            .ok::<Deleted>("All are gone."),
    ]
}

pub fn prefix(query: &Fields) -> Result<String> {
    Ok(query.get(&PREFIX)?.unwrap_or_default())
}

pub fn limit(query: &Fields) -> Result<usize> {
    Ok(query.get(&LIMIT)? as usize)
}

/// The parameters in `PAGING`.
pub struct Paging {
    pub cursor: Cursor,
    pub limit: usize,
    zone: Zone,
}

impl Paging {
    pub fn read(call: &Call) -> Result<Self> {
        let cursor = call.query.get(&CURSOR)?.unwrap_or_default();
        Ok(Self { cursor, limit: limit(&call.query)?, zone: rule::zone(&call.caller, &call.query)? })
    }

    pub fn respond(&self, call: &Call, (listed, cursor): (Vec<Listed>, Option<Cursor>)) -> Json<EntryPage> {
        let now = call.caller.now();
        let entries = listed.into_iter().filter(|entry| !entry.deadline.has_passed(now)).map(|entry| ListedEntry {
            key: entry.key,
            deadline: DeadlineFields::new(entry.deadline, now, &self.zone),
            size: entry.size as u64,
        });
        Json(EntryPage { entries: entries.collect(), cursor: cursor.as_ref().map(Cursor::token) })
    }
}

async fn list(call: Call) -> Result<Json<EntryPage>> {
    let prefix = prefix(&call.query)?;
    let paging = Paging::read(&call)?;
    call.caller.require_overlap(&prefix)?;
    let page = call.store().listings.list(&prefix, &call.caller.grant, paging.cursor.clone(), paging.limit).await?;
    Ok(paging.respond(&call, page))
}

async fn delete(call: Call) -> Result<Json<Deleted>> {
    let prefix = prefix(&call.query)?;
    call.caller.require_within(&prefix)?;
    Ok(Json(Deleted { deleted: call.store().sweeper.delete_prefix(&prefix).await? }))
}
