//! What is open to all, with no token.

mod browser;
mod metrics;
mod probes;

use super::http::router::Endpoint;

/// In the order that the documentation shows them.
pub fn endpoints() -> Vec<Endpoint> {
    [probes::endpoints(), browser::endpoints()].into_iter().flatten().collect()
}
