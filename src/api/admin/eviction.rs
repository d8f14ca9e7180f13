//! `/v1/admin/eviction`: what Redis does when it is full, and what to change.

use axum::http::Method;
use serde::Serialize;
use utoipa::ToSchema;

use super::webhooks::webhook_statuses;
use crate::{
    api::{
        http::{request::Call, respond::Json, router::Endpoint},
        schema::problem::Result,
    },
    domain::{
        access::Role,
        eviction::{self, Finding, HOW_MEMORY_RETURNS, NodeReport},
        forecast::Amount,
    },
};

/// A webhook that is this far behind is reported even while its deliveries succeed.
const WORRYING_BACKLOG: u64 = 10_000;

#[derive(Serialize, ToSchema)]
struct EvictionReport {
    nodes: Vec<NodeReport>,
    /// The gravest first.
    findings: Vec<Finding>,
    /// From a sample of live entries. A prefix runs to the first `:` or `/`; keys with neither have the empty one.
    top_prefixes: Vec<Prefix>,
    event_log_bytes: u64,
    /// Why memory does not fall at the moment that keys expire.
    explanation: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Prefix {
    prefix: String,
    #[serde(flatten)]
    #[schema(inline)]
    amount: Amount,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/admin/eviction", Role::Admin, report)
            .named(
                "admin",
                "getEvictionReport",
                "See what Redis does when it is full. Each finding comes with a fix to paste.",
            )
            .ok::<EvictionReport>("The report."),
    ]
}

async fn report(call: Call) -> Result<Json<EvictionReport>> {
    let store = call.store();
    let nodes = store.reports.describe_nodes().await?;
    let mut findings: Vec<_> = nodes.iter().flat_map(NodeReport::findings).collect();
    for webhook in webhook_statuses(&call.caller.app).await? {
        if webhook.backlog >= if webhook.last_error.is_some() { 1 } else { WORRYING_BACKLOG } {
            findings.push(eviction::webhook_behind(&webhook.name, webhook.backlog, webhook.last_error.as_deref()));
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    let top_prefixes =
        store.reports.top_prefixes().await?.into_iter().map(|(prefix, amount)| Prefix { prefix, amount }).collect();
    let event_log_bytes = store.events.bytes().await?;
    Ok(Json(EvictionReport { nodes, findings, top_prefixes, event_log_bytes, explanation: HOW_MEMORY_RETURNS }))
}
