//! The calls that applications make.

mod batch;
mod counters;
mod entries;
mod events;
mod expiry;
mod groups;
mod leases;
mod listing;
mod operations;
mod quotas;
mod ttl;

use super::http::router::Endpoint;

/// In the order that the documentation shows them.
pub fn endpoints() -> Vec<Endpoint> {
    [
        entries::endpoints(),
        ttl::endpoints(),
        listing::endpoints(),
        expiry::endpoints(),
        counters::endpoints(),
        quotas::endpoints(),
        batch::endpoints(),
        leases::endpoints(),
        groups::endpoints(),
        events::endpoints(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
