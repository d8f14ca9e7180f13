//! The state that handlers share.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::gate::Gate;
use crate::{config::Settings, store::Store};

/// What one thread's handlers share.
pub struct App {
    pub store: Arc<Store>,
    pub settings: Settings,
    pub gate: Arc<Gate>,
    pub stopping: CancellationToken,
    /// Passed in, because the document is made from the very endpoints that serve it.
    pub openapi_json: fn() -> String,
}
