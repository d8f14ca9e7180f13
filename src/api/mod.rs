//! Everything HTTP.

mod batch;
mod call;
mod caller;
mod counters;
mod endpoint;
mod entries;
mod events;
mod expiry;
mod fields;
mod groups;
mod leases;
mod listing;
mod openapi;
mod operation;
mod pages;
mod param;
mod problem;
mod raw_json;
mod reports;
mod respond;
mod route;
mod router;
mod rule;
mod schedules;
mod sweeps;
mod ttl;
mod upload;

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use self::{caller::Gate, endpoint::Endpoint};
pub use self::{openapi::openapi_json, router::Router};
use crate::{config::Settings, domain::Millis, store::Store};

/// What one thread's handlers share.
pub struct App {
    store: Store,
    settings: Settings,
    gate: Gate,
    stopping: CancellationToken,
}

impl App {
    /// Waits for a caller's `wait`, or until the replica stops.
    async fn wait(&self, millis: Millis) {
        let _ = tokio::time::timeout(Duration::from_millis(millis.unsigned_abs()), self.stopping.cancelled()).await;
    }
}

/// In the order that the documentation shows them.
fn endpoints() -> Vec<Endpoint> {
    let resources = [
        entries::endpoints,
        ttl::endpoints,
        listing::endpoints,
        expiry::endpoints,
        counters::endpoints,
        batch::endpoints,
        leases::endpoints,
        groups::endpoints,
        events::endpoints,
        sweeps::endpoints,
        schedules::endpoints,
        reports::endpoints,
        pages::endpoints,
    ];
    resources.into_iter().flat_map(|endpoints| endpoints()).collect()
}

pub fn router(store: Store, settings: Settings, stopping: CancellationToken) -> Router {
    let gate = Gate::new(&settings.policy);
    Router::new(&Arc::new(App { store, settings, gate, stopping }), endpoints())
}
