//! Everything HTTP. The endpoints in `v1`, `admin` and `pages` build on `http`, which builds on `schema`.

mod admin;
mod http;
mod pages;
mod rule;
mod schema;
mod v1;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::http::{app::App, gate::Gate, router::Endpoint};
pub use self::http::{
    router::Router,
    socket::{Socket, with_socket},
    usage::UsageByToken,
};
use crate::{config::Settings, store::Store};

fn endpoints() -> Vec<Endpoint> {
    [v1::endpoints(), admin::endpoints(), pages::endpoints()].into_iter().flatten().collect()
}

/// The OpenAPI 3.1 document, as `/openapi.json` serves it.
pub fn openapi_json() -> String {
    schema::openapi::document(&endpoints())
}

/// One thread's router. It must be made within that thread's runtime.
pub fn router(store: Arc<Store>, settings: Settings, usage: Arc<UsageByToken>, stopping: CancellationToken) -> Router {
    let gate = Gate::open(settings.live.policy.clone(), usage);
    Router::new(&Arc::new(App { store, settings, gate, stopping, openapi_json }), endpoints())
}
