//! The state that handlers share.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::gate::Gate;
use crate::{config::Settings, domain::Millis, store::Store};

/// What one thread's handlers share.
pub struct App {
    pub store: Arc<Store>,
    pub settings: Settings,
    pub gate: Arc<Gate>,
    pub stopping: CancellationToken,
    /// Passed in, because the document is made from the very endpoints that serve it.
    pub openapi_json: fn() -> String,
}

impl App {
    /// Waits for a caller's `wait`, or until the replica stops.
    pub async fn wait(&self, millis: Millis) {
        let _ = tokio::time::timeout(Duration::from_millis(millis.unsigned_abs()), self.stopping.cancelled()).await;
    }
}
