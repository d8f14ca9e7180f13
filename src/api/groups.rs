//! `/v1/groups`: sets of entries that end together.

use std::collections::HashSet;

use axum::{http::Method, response::Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    call::{Call, LARGE_BODY_BYTES, SMALL_BODY_BYTES},
    endpoint::{Endpoint, Takes},
    fields::Fields,
    listing::{EntryPage, PAGING, Paging},
    param::{Kind, Param, Shape},
    problem::{Code, Result},
    respond,
    rule::{
        AT, CRON, TZ, {self},
    },
};
use crate::domain::{
    Millis,
    access::Role,
    cutoff::{Cutoff, CutoffText},
    time::{
        deadline::Deadline,
        duration::{
            TEN_YEARS, {self},
        },
        zone::Shown,
    },
};

pub const NAME: Param = Param::new("name", Kind::Text, "1 to 128 of `A-Z a-z 0-9 _ - . :`.");
const GRACE: Param = Param::new("grace", Kind::Time, "How long members outlive the cut-off; 0 by default.");
const WHEN: Param = Param::new(
    "expires",
    Kind::Words(&["midnight", "minute", "hour", "week", "month", "cron", "at"]),
    "When members are cut off. `cron` or `at` alone implies its word; `at` is a single cut-off.",
);
static GROUP_RULE: Shape = Shape { name: "GroupRule", fields: &[&[WHEN, TZ, CRON, AT, GRACE]] };
static MEMBERS: Shape =
    Shape { name: "Members", fields: &[&[Param::new("keys", Kind::List, "Up to 10,000 keys.").required()]] };

#[derive(Serialize, ToSchema)]
struct Group {
    name: String,
    expires: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cron: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    tz: String,
    grace: String,
    grace_ms: Millis,
    /// Null once a single cut-off is over.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    next_cutoff: Option<Shown>,
}

impl Group {
    fn new(name: &str, cutoff: Cutoff, now: Millis) -> Self {
        let next_cutoff = cutoff.next(now).map(|next| cutoff.zone.show(next));
        let CutoffText { rule, tz, grace_ms } = cutoff.text;
        let expires = rule
            .expires
            .map_or_else(|| if rule.at.is_some() { "at" } else { "cron" }.into(), |word| word.to_lowercase());
        let grace = duration::show(grace_ms);
        Self { name: name.to_owned(), expires, cron: rule.cron, at: rule.at, tz, grace, grace_ms, next_cutoff }
    }
}

#[derive(Serialize, ToSchema)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Serialize, ToSchema)]
struct Joined {
    /// Live entries that are members now.
    added: u64,
    /// Keys with no live entry.
    missing: u64,
    /// Live entries left out, because the names of their groups fill 8 KiB already.
    #[serde(skip_serializing_if = "Option::is_none")]
    crowded: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct CutOff {
    members: u64,
}

pub fn endpoints() -> Vec<Endpoint> {
    let of_one_group = [
        Endpoint::new(Method::PUT, "/v1/groups/{name}", Role::Write, put)
            .named("groups", "putGroup", "Give a group a cut-off. A member ends at its own deadline or at the next cut-off plus grace, whichever is first.")
            .takes(Takes::Json(&GROUP_RULE, r#"{"expires": "midnight", "tz": "Asia/Shanghai", "grace": "1h"}"#))
            .ok::<Group>("Present members obey the rule.")
            .fails(&[Code::EvictionUnsafe, Code::DeadlinePassed]),
        Endpoint::new(Method::GET, "/v1/groups/{name}", Role::Read, get).named("groups", "getGroup", "See a group's rule.").ok::<Group>("The rule.").fails(&[Code::NotFound]),
        Endpoint::new(Method::DELETE, "/v1/groups/{name}", Role::Write, delete)
            .named("groups", "deleteGroup", "Delete a group's rule. The group stays as a plain tag, and no member lives longer for it.")
            .no_content("The group has no rule."),
        Endpoint::new(Method::POST, "/v1/groups/{name}/members", Role::Write, join)
            .named("groups", "addMembers", "Make live entries members.")
            .takes(Takes::Json(&MEMBERS, r#"{"keys": ["greeting"]}"#))
            .ok::<Joined>("How many joined.")
            .fails(&[Code::EvictionUnsafe, Code::OutOfMemory]),
        Endpoint::new(Method::GET, "/v1/groups/{name}/members", Role::Read, members)
            .named("groups", "listMembers", "List a group's members.")
            .query(&[PAGING])
            .ok::<EntryPage>("One page.")
            .fails(&[Code::EvictionUnsafe]),
        Endpoint::new(Method::POST, "/v1/groups/{name}/cutoff", Role::Write, cut_off)
            .named("groups", "cutOffGroup", "End every member now, or after a grace. An entry written during the call may survive.")
            .query(&[&[GRACE]])
            .ok::<CutOff>("It is true of every member.")
            .fails(&[Code::EvictionUnsafe]),
    ];
    let all = Endpoint::new(Method::GET, "/v1/groups", Role::Read, list)
        .named("groups", "listGroups", "List the groups that have a rule.")
        .ok::<Groups>("The rules, by name.");
    of_one_group.into_iter().map(|endpoint| endpoint.path(NAME.example("campaign"))).chain([all]).collect()
}

async fn put(mut call: Call) -> Result<Response> {
    let (name, body) = (call.name()?, call.body(SMALL_BODY_BYTES).await?);
    let fields = Fields::from_json(&body, GROUP_RULE.fields)?;
    let (tz, grace_ms) =
        (rule::zone(&call.caller, &fields)?.name().into(), rule::bounded(&fields, "grace", 0, TEN_YEARS)?);
    let now = call.caller.now();
    let cutoff = Cutoff::parse(CutoffText { rule: rule::rule_text(&fields)?, tz, grace_ms })?.starting(now)?;
    call.caller.require_safe_eviction("groups")?;
    call.store().set_group(&name, Some(&cutoff), &call.caller.grant).await?;
    Ok(respond::json(&Group::new(&name, cutoff, now)))
}

async fn get(call: Call) -> Result<Response> {
    let name = call.name()?;
    let cutoff = call.store().group(&name).await?.ok_or_else(|| Code::NotFound.because("this group has no rule"))?;
    Ok(respond::json(&Group::new(&name, cutoff, call.caller.now())))
}

async fn list(call: Call) -> Result<Response> {
    let visible = call.store().groups().await?.into_iter().filter(|(name, _)| call.caller.grant.covers(name));
    Ok(respond::json(&Groups {
        groups: visible.map(|(name, cutoff)| Group::new(&name, cutoff, call.caller.now())).collect(),
    }))
}

async fn delete(call: Call) -> Result<Response> {
    call.store().set_group(&call.name()?, None, &call.caller.grant).await?;
    Ok(respond::no_content())
}

async fn join(mut call: Call) -> Result<Response> {
    let (name, body) = (call.name()?, call.body(LARGE_BODY_BYTES).await?);
    let named: HashSet<_> = Fields::from_json(&body, MEMBERS.fields)?.list("keys")?.into_iter().collect();
    let keys = named.into_iter().map(|key| call.caller.key("keys", key)).collect::<Result<Vec<_>>>()?;
    call.caller.require_safe_eviction("groups")?;
    let joined = call.store().join(&name, &keys).await?;
    let missing = keys.len() as u64 - joined.added - joined.crowded;
    Ok(respond::json(&Joined {
        added: joined.added,
        missing,
        crowded: Some(joined.crowded).filter(|&count| count > 0),
    }))
}

async fn members(call: Call) -> Result<Response> {
    let (name, paging) = (call.name()?, Paging::read(&call)?);
    call.caller.require_safe_eviction("groups")?;
    let page = call.store().members(&name, &call.caller.grant, paging.cursor.clone(), paging.limit).await?;
    Ok(paging.respond(&call, page))
}

async fn cut_off(call: Call) -> Result<Response> {
    let (name, grace) = (call.name()?, rule::bounded(&call.query, "grace", 0, TEN_YEARS)?);
    call.caller.require_safe_eviction("groups")?;
    let members = call.store().cut_off(&name, Deadline(call.caller.now() + grace), &call.caller.grant).await?;
    Ok(respond::json(&CutOff { members }))
}
