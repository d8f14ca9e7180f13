//! The key that says which format a namespace is in. It is checked before a replica uses a Redis.

use std::sync::Arc;

use redis::{Value, cmd};

use super::{keys::Keyspace, protocol::VERSION};
use crate::redis::{
    discovery::{Admission, Attempt, Found, Trouble},
    topology::Routes,
};

pub struct FormatCheck(pub Arc<Keyspace>);

impl Admission for FormatCheck {
    async fn admit(&self, attempt: &Attempt<'_>, routes: &Routes) -> Found<()> {
        let home = self.0.home();
        let node = routes.node(home.slot);
        let marker = home.named("format");
        let (format,): (Option<u32>,) = attempt.ask(node, vec![cmd("GET").arg(&marker).take()]).await?;
        if let Some(format) = format.filter(|&format| format > VERSION.into()) {
            return Err(Trouble::Fatal(format!(
                "this namespace holds data in a newer format ({format}) than this version reads ({VERSION}); \
                 upgrade Curfew, or choose another --namespace"
            )));
        }
        // A full Redis refuses this, and must still be served; the next start marks it.
        let _ = attempt.ask::<Value>(node, vec![cmd("SET").arg(&marker).arg(VERSION).arg("NX").take()]).await;
        Ok(())
    }
}
