//! `/v1/admin/eviction`: what Redis does when it is full, and what to change.

use axum::http::Method;
use serde::Serialize;
use utoipa::ToSchema;

use super::{findings, webhooks::webhook_statuses};
use crate::{
    api::{
        http::{request::Call, respond::Json, router::Endpoint},
        schema::problem::Result,
    },
    domain::{
        access::Role,
        eviction::{HOW_MEMORY_RETURNS, NodeReport},
        findings::{Finding, memory::MemoryHolder},
        forecast::Amount,
    },
    store::{self, reports::Depth},
};

#[derive(Serialize, ToSchema)]
struct EvictionReport {
    nodes: Vec<NodeReport>,
    /// The gravest first.
    findings: Vec<Finding>,
    /// What holds Redis's memory, the largest first.
    memory_holders: Vec<MemoryHolder>,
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
    let servers: Vec<_> = store.reports.servers(Depth::Full).await?.into_iter().collect::<store::Result<_>>()?;
    let holders = store.reports.holders().await?;
    let findings = findings::gather(&call, &servers, &webhook_statuses(&call.caller.app).await?, &holders);
    let nodes = servers.into_iter().map(|server| server.report).collect();
    let top_prefixes =
        store.reports.top_prefixes().await?.into_iter().map(|(prefix, amount)| Prefix { prefix, amount }).collect();
    let event_log_bytes = store.events.bytes().await?;
    Ok(Json(EvictionReport {
        nodes,
        findings,
        memory_holders: holders.0,
        top_prefixes,
        event_log_bytes,
        explanation: HOW_MEMORY_RETURNS,
    }))
}
