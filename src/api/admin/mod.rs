//! The calls under `/v1/admin`.

mod backup;
mod clock;
mod eviction;
pub mod findings;
mod forecast;
mod plan;
mod schedules;
mod sweeps;
pub mod webhooks;

use super::http::router::Endpoint;

/// In the order that the documentation shows them.
pub fn endpoints() -> Vec<Endpoint> {
    [
        sweeps::endpoints(),
        schedules::endpoints(),
        eviction::endpoints(),
        forecast::endpoints(),
        webhooks::endpoints(),
        backup::endpoints(),
        clock::endpoints(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
