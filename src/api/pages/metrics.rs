//! `/metrics`: this replica's counters, and what Redis says at the moment of the scrape.

use std::time::Duration;

use axum::response::Response;

use crate::{
    api::{
        admin::{findings, webhooks::webhook_statuses},
        http::{request::Call, respond},
        schema::problem::Result,
    },
    domain::{Millis, eviction::NodeReport, findings::memory::Holders},
    store::reports::Depth,
    telemetry::Readings,
};

/// Metrics matter most during an outage, so a scrape does not wait it out.
const ANSWER_WITHIN: Duration = Duration::from_secs(1);

async fn in_time<T, E>(question: impl Future<Output = Result<T, E>>) -> Option<T> {
    tokio::time::timeout(ANSWER_WITHIN, question).await.ok()?.ok()
}

fn seconds(millis: Millis) -> f64 {
    millis as f64 / 1000.0
}

pub async fn scrape(call: Call) -> Result<Response> {
    let (app, store) = (&call.caller.app, call.store());
    let (servers, webhooks, lag) = tokio::join!(
        in_time(store.reports.servers(Depth::Codes)),
        in_time(webhook_statuses(app)),
        in_time(store.outboxes.lag())
    );
    let (servers, webhooks) = (servers.unwrap_or_default(), webhooks.unwrap_or_default());
    let by_primary = |read: fn(&NodeReport) -> Option<u64>| {
        let known = servers
            .iter()
            .enumerate()
            .filter_map(move |(place, server)| Some((place, read(&server.as_ref().ok()?.report)?)));
        known.map(|(place, value)| (vec![("primary", place.to_string())], value))
    };
    let mut readings = Readings::default();

    let up = !servers.is_empty() && servers.iter().all(|server| server.is_ok());
    readings.gauge("redis_up", "1 if every primary answers", u8::from(up).into());
    readings.gauges("redis_memory_used_bytes", "Memory in use", by_primary(|report| report.used_memory));
    readings.gauges("redis_memory_limit_bytes", "The memory limit; 0 for none", by_primary(|report| report.max_memory));
    readings.counters("redis_evicted_keys", "Keys that Redis evicted", by_primary(|report| report.evicted_keys));

    // The clock's own measure leaves out the round trip, but an injected clock has none.
    let by_info = servers.iter().flatten().find_map(|server| server.clock_ahead_ms).map(|ahead| -ahead);
    let skew = store.namespace.clock.skew().ahead_of_redis.or(by_info);
    let help = "How far this replica's clock is ahead of that of Redis";
    readings.gauge("clock_skew_seconds", help, skew.map_or(f64::NAN, seconds));
    let standing_down = store.namespace.clock.check().is_err();
    readings.gauge(
        "standing_down",
        "1 while a wrong clock makes this replica refuse calls",
        u8::from(standing_down).into(),
    );
    let help = "Age of the oldest deadline not yet recorded; NaN while Redis cannot tell";
    readings.gauge("event_lag_seconds", help, lag.map_or(f64::NAN, seconds));
    let backlogs = webhooks.iter().map(|webhook| (vec![("webhook", webhook.name.clone())], webhook.backlog));
    readings.gauges("webhook_backlog", "Events that a webhook has yet to pass", backlogs);

    let found = findings::gather(&call, servers.iter().flatten(), &webhooks, &Holders::default());
    let found = found.iter().map(|finding| (vec![("code", finding.code.to_owned())], 1));
    readings.gauges("finding", "1 while the eviction report has a finding with this code", found);

    store.namespace.redis.measure();
    store.namespace.metrics.local_cache_bytes.set(store.namespace.copies.bytes().cast_signed());
    let text = call.caller.usage_for_admin(&call.headers) + &readings.encode() + &store.namespace.metrics.encode();
    Ok(respond::typed("application/openmetrics-text; version=1.0.0; charset=utf-8", text))
}
