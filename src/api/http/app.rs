//! The state that handlers share.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use crate::{
    config::Settings,
    domain::{
        Millis,
        access::{Grant, Policy},
    },
    store::Store,
};

/// What one thread's handlers share.
pub struct App {
    pub store: Arc<Store>,
    pub settings: Settings,
    pub gate: Gate,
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

/// The policy's grants, ready to hand out: one for each token in order, or one for everybody.
pub struct Gate(pub(super) Vec<Arc<Grant>>);

impl Gate {
    pub fn new(policy: &Policy) -> Self {
        match policy {
            Policy::Tokens(tokens) => Self(tokens.iter().map(|token| Arc::new(token.grant.clone())).collect()),
            Policy::Local | Policy::Anyone => Self(vec![Arc::new(Grant::EVERYTHING)]),
        }
    }
}
