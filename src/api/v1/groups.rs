//! `/v1/groups`: sets of entries that end together.

use std::collections::HashSet;

use axum::{
    body::Body,
    http::Method,
    response::{NoContent, Response},
};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use super::listing::{EntryPage, PAGING, Paging};
use crate::{
    api::{
        http::{
            request::{Call, LARGE_BODY_BYTES, SMALL_BODY_BYTES},
            respond::{
                Json, {self},
            },
            router::Endpoint,
        },
        rule::{
            ANCHOR, AT, CRON, RuleArguments, TZ, {self},
        },
        schema::{
            endpoint::Takes,
            fields::Fields,
            param::{Kind, Param, Shape, Typed},
            problem::{Code, Result},
        },
    },
    domain::{
        Millis,
        access::Role,
        cutoff::{Cutoff, CutoffText},
        entry::JSON,
        name::Name,
        time::{deadline::Deadline, duration, duration::TEN_YEARS, rule::Word, zone::Shown},
    },
    store::{
        StoreError,
        groups::RuleListing,
        {self},
    },
};

const NAME: Param =
    Param::new("name", Kind::Text, "1 to 128 bytes of UTF-8, with no commas or spaces. Send a `/` as `%2F`.");
const GRACE: Typed<Millis, Millis> =
    Param::duration::<TEN_YEARS>("grace", "How long members outlive the cut-off; {default} by default.").or("0");
const KEYS: Param = Param::new("keys", Kind::List, "Up to 10,000 keys.").required();
const WHEN: Param = Param::new(
    "expires",
    Kind::Expires(Cutoff::words),
    "When members are cut off. `cron` or `at` alone implies its word; `at` is a single cut-off.",
);
static GROUP_RULE: Shape = Shape { name: "GroupRule", fields: &[&[WHEN, TZ.param, CRON, AT, ANCHOR, GRACE.param]] };
static MEMBERS: Shape = Shape { name: "Members", fields: &[&[KEYS]] };

#[derive(Serialize, ToSchema)]
struct Group {
    name: String,
    expires: String,
    #[serde(flatten)]
    #[schema(inline)]
    arguments: RuleArguments,
    tz: String,
    grace: String,
    grace_ms: i64,
    /// Null once a single cut-off is over.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    next_cutoff: Option<Shown>,
}

impl Group {
    fn new(name: &str, cutoff: Cutoff, now: Millis) -> Self {
        let next_cutoff = cutoff.next(now).map(|next| cutoff.zone.show(next));
        let CutoffText { rule, tz, grace_ms } = cutoff.text;
        let expires = rule.word().map(Word::name).unwrap_or_default().to_owned();
        let grace = duration::show(grace_ms);
        Self { name: name.to_owned(), expires, arguments: (&rule).into(), tz, grace, grace_ms, next_cutoff }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Groups)]
struct GroupList {
    groups: Vec<Group>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Joined)]
struct MembersAdded {
    /// Live entries that are members now.
    added: u64,
    /// Keys with no live entry.
    missing: u64,
    /// Live entries left out, because the names of their groups fill 8 KiB already.
    #[serde(skip_serializing_if = "Option::is_none")]
    crowded: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = CutOff)]
struct MembersCutOff {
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
            .takes(Takes::Json(&MEMBERS, r#"{"keys": ["swagger-demo:greeting"]}"#))
            .ok::<MembersAdded>("How many joined.")
            .fails(&[Code::EvictionUnsafe, Code::OutOfMemory]),
        Endpoint::new(Method::GET, "/v1/groups/{name}/members", Role::Read, members)
            .named("groups", "listMembers", "List a group's members.")
            .query(&[PAGING])
            .ok::<EntryPage>("One page.")
            .fails(&[Code::EvictionUnsafe]),
        Endpoint::new(Method::POST, "/v1/groups/{name}/cutoff", Role::Write, cut_off)
            .named("groups", "cutOffGroup", "End every member now, or after a grace. An entry written during the call may survive.")
            .query(&[&[GRACE.param]])
            .ok::<MembersCutOff>("It is true of every member.")
            .fails(&[Code::EvictionUnsafe]),
    ];
    let all = Endpoint::new(Method::GET, "/v1/groups", Role::Read, list)
        .named("groups", "listGroups", "List the groups that have a rule.")
        .ok::<GroupList>("The rules, by name.");
    of_one_group.into_iter().map(|endpoint| endpoint.path(NAME.example("swagger-demo"))).chain([all]).collect()
}

fn name(call: &Call) -> Result<Name> {
    let name = Name::parse_group(&call.path_parameter(&NAME)?).map_err(|why| (NAME.name, why))?;
    call.caller.require_within(&name).map(|()| name)
}

async fn put(mut call: Call) -> Result<Json<Group>> {
    let name = name(&call)?;
    let body = call.body(SMALL_BODY_BYTES).await?;
    let fields = Fields::from_json(&body, GROUP_RULE.fields)?;
    let zone = rule::zone(&call.caller, &fields)?;
    let grace_ms = fields.get(&GRACE)?;
    let now = call.caller.now();
    let cutoff = Cutoff::parse_new(rule::rule_text(&fields)?, zone, grace_ms)?.starting(now)?;
    call.store().groups.set_rule(&name, Some(&cutoff), &call.caller.grant).await?;
    Ok(Json(Group::new(&name, cutoff, now)))
}

async fn get(call: Call) -> Result<Json<Group>> {
    let name = name(&call)?;
    let cutoff =
        call.store().groups.rule(&name).await?.ok_or_else(|| Code::NotFound.because("this group has no rule"))?;
    Ok(Json(Group::new(&name, cutoff, call.caller.now())))
}

/// Writes a `GroupList` a page at a time, as fast as the caller reads it. If Redis fails after the first page, the
/// connection is cut, so that a part cannot pass for the whole.
async fn list(call: Call) -> Result<Response> {
    let listing = call.store().groups.rules(&call.caller.grant).await?;
    let mut writer = ListWriter { listing, now: call.caller.now(), written: 0 };
    let first = writer.next_part(br#"{"groups":["#).await?;
    if writer.listing.is_finished() {
        return Ok(respond::typed(JSON, first));
    }
    let rest = stream::try_unfold(writer, |mut writer| async {
        let part = if writer.listing.is_finished() { None } else { Some(writer.next_part(b"").await?) };
        Ok::<_, StoreError>(part.map(|part| (part, writer)))
    });
    Ok(respond::typed(JSON, Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

struct ListWriter {
    listing: RuleListing,
    now: Millis,
    written: usize,
}

impl ListWriter {
    async fn next_part(&mut self, opening: &[u8]) -> store::Result<Vec<u8>> {
        let mut part = opening.to_vec();
        for (name, cutoff) in self.listing.next_page().await? {
            part.extend((self.written > 0).then_some(b','));
            part.extend(respond::to_json(&Group::new(name, cutoff, self.now), 192));
            self.written += 1;
        }
        if self.listing.is_finished() {
            part.extend(b"]}");
        }
        Ok(part)
    }
}

async fn delete(call: Call) -> Result<NoContent> {
    call.store().groups.set_rule(&name(&call)?, None, &call.caller.grant).await?;
    Ok(NoContent)
}

async fn join(mut call: Call) -> Result<Json<MembersAdded>> {
    let name = name(&call)?;
    let body = call.body(LARGE_BODY_BYTES).await?;
    let named: HashSet<_> = Fields::from_json(&body, MEMBERS.fields)?.list(&KEYS)?.into_iter().collect();
    let keys = named.into_iter().map(|key| call.caller.key("keys", &key)).collect::<Result<Vec<_>>>()?;
    let joined = call.store().groups.join(&name, &keys).await?;
    let missing = keys.len() as u64 - joined.added - joined.crowded;
    Ok(Json(MembersAdded { added: joined.added, missing, crowded: Some(joined.crowded).filter(|&count| count > 0) }))
}

async fn members(call: Call) -> Result<Json<EntryPage>> {
    let name = name(&call)?;
    let paging = Paging::read(&call)?;
    let page = call.store().listings.members(&name, &call.caller.grant, paging.cursor.clone(), paging.limit).await?;
    Ok(paging.respond(&call, page))
}

async fn cut_off(call: Call) -> Result<Json<MembersCutOff>> {
    let name = name(&call)?;
    let grace = call.query.get(&GRACE)?;
    let members = call.store().groups.cut_off(&name, Deadline(call.caller.now() + grace), &call.caller.grant).await?;
    Ok(Json(MembersCutOff { members }))
}
