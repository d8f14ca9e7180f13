//! The one place that gathers every finding, for the eviction report and for `/metrics`.

use axum::http::header;

use super::webhooks::WebhookStatus;
use crate::{
    api::http::request::Call,
    domain::findings::{self, AdminAccess, Finding, Severity, WebhookBehind, memory::Holders, server::ServerState},
};

/// A webhook that is this far behind is reported even while its deliveries succeed.
const WORRYING_BACKLOG: u64 = 10_000;

/// The gravest first. It adds what this replica knows by itself to what the caller has asked of Redis.
pub fn gather<'a>(
    call: &Call,
    servers: impl IntoIterator<Item = &'a ServerState>,
    webhooks: &[WebhookStatus],
    holders: &Holders,
) -> Vec<Finding> {
    let app = &call.caller.app;
    let mut all: Vec<_> = servers.into_iter().flat_map(|server| server.findings(holders)).collect();
    all.extend(app.store.reports.disk().and_then(|disk| disk.finding()));
    if let Some((path, why)) = app.settings.live.path.as_ref().zip(app.settings.live.fault()) {
        all.push(findings::config_invalid(path, &why));
    }
    for (host, ahead) in app.store.namespace.clock.skew().disagreeing {
        let advice = "The replica that disagrees with those already serving refuses calls until its clock is right.";
        all.push(findings::clock_skew(Severity::Warning, &format!("The replica on {host}"), ahead, advice));
    }
    let access = admin_access(call);
    for webhook in webhooks {
        if webhook.backlog >= if webhook.last_error.is_some() { 1 } else { WORRYING_BACKLOG } {
            let last_error = webhook.last_error.as_deref();
            let refused = webhook.refused_event.as_ref().map(|event| event.id.clone());
            let behind = WebhookBehind { name: &webhook.name, backlog: webhook.backlog, last_error, refused };
            all.push(behind.finding(&access));
        }
    }
    all.sort_by_key(|finding| finding.severity);
    all
}

/// A command goes the way that this request came, through any gateway.
fn admin_access(call: &Call) -> AdminAccess {
    let first = |name: &str| Some(call.header(name)?.split(',').next()?.trim().to_owned());
    let scheme = if first("x-forwarded-proto").as_deref() == Some("https") { "https" } else { "http" };
    let host = first("x-forwarded-host").or_else(|| first("host")).unwrap_or_else(|| "localhost:8080".into());
    let prefix = first("x-forwarded-prefix").unwrap_or_default();
    AdminAccess {
        base_url: format!("{scheme}://{host}{}", prefix.trim_end_matches('/')),
        needs_token: call.headers.contains_key(header::AUTHORIZATION),
    }
}
