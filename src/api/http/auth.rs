//! Who is calling, and the one place that decides what they may touch.

use std::{sync::Arc, time::Duration};

use axum::http::HeaderMap;

use super::{app::App, gate::Pass, socket::client_hangs_up};
use crate::{
    api::schema::problem::{Code, Problem, Result},
    domain::{
        Millis,
        access::Role,
        name::{Key, Name},
        operation::Outcome,
        quoted,
    },
};

#[derive(Clone)]
pub struct Caller {
    pub app: Arc<App>,
    pub grant: Arc<Pass>,
}

impl Caller {
    /// Identifies the caller and checks their role. Open pages need none, and get a caller that may touch no key.
    pub fn admit(app: &Arc<App>, headers: &HeaderMap, needs: Option<Role>) -> Result<Self> {
        let Some(role) = needs else {
            return Ok(Self { app: app.clone(), grant: app.gate.visitor.clone() });
        };
        let caller = Self { app: app.clone(), grant: app.gate.identify(headers)? };
        if let Some(usage) = &caller.grant.usage {
            usage.requests.inc();
        }
        caller.require(role).map(|()| caller)
    }

    /// Waits for a caller's `wait`, or until the replica stops or the caller's token is withdrawn.
    pub async fn wait(&self, millis: Millis) {
        tokio::select! {
            () = tokio::time::sleep(Duration::from_millis(millis.unsigned_abs())) => {}
            () = self.app.stopping.cancelled() => {}
            () = self.grant.withdrawn.cancelled() => {}
        }
    }

    /// As `wait`, but only until the client shuts its side: a lease that went to one that has gone would hold up the
    /// rest. It must be awaited in the connection's own task.
    pub async fn wait_while_connected(&self, millis: Millis) {
        tokio::select! {
            () = self.wait(millis) => {}
            () = client_hangs_up() => {}
        }
    }

    /// Refuses a caller whose token was withdrawn while they waited.
    pub fn confirm(&self) -> Result<()> {
        if self.grant.withdrawn.is_cancelled() {
            return Err(Code::Unauthorized.because("this token was removed or narrowed while the call waited"));
        }
        Ok(())
    }

    /// Counts a read of a value as this token's hit or miss.
    pub fn count_read(&self, found: bool) {
        if let Some(usage) = &self.grant.usage {
            if found { &usage.hits } else { &usage.misses }.inc();
        }
    }

    /// Counts the outcome of a `get`. A condition is checked only on an entry that was found.
    pub fn count_outcome(&self, outcome: &Outcome) {
        match outcome {
            Outcome::Found(_) | Outcome::NotModified(_) | Outcome::ConditionFailed => self.count_read(true),
            Outcome::Missing => self.count_read(false),
            _ => {}
        }
    }

    /// The metrics that name tokens, if the request for this open page came with an admin token.
    pub fn usage_for_admin(&self, headers: &HeaderMap) -> String {
        let admin = Self::admit(&self.app, headers, Some(Role::Admin));
        if admin.is_ok_and(|admin| admin.grant.usage.is_some()) { self.app.gate.usage.encode() } else { String::new() }
    }

    pub fn now(&self) -> Millis {
        self.app.store.namespace.clock.now()
    }

    pub fn require(&self, role: Role) -> Result<()> {
        if self.grant.role >= role {
            return Ok(());
        }
        let has = self.grant.role.name();
        let needs = role.name();
        Err(Code::Forbidden.because(format!("this token's role is {has}; send one whose role is {needs}")))
    }

    pub fn require_within(&self, name: &str) -> Result<()> {
        if self.grant.covers(name) {
            return Ok(());
        }
        let prefixes: Vec<_> = self.grant.prefixes.iter().flatten().map(|prefix| quoted(prefix)).collect();
        Err(Code::Forbidden.because(format!(
            "{} is outside this token's prefixes: {}",
            quoted(name),
            prefixes.join(", ")
        )))
    }

    /// A listing may be wider than the token's prefixes, and is then filtered; it may not lie wholly outside them.
    pub fn require_overlap(&self, prefix: &str) -> Result<()> {
        let wider = self.grant.prefixes.iter().flatten().any(|own| own.starts_with(prefix));
        if wider { Ok(()) } else { self.require_within(prefix) }
    }

    pub fn key(&self, parameter: &str, text: &str) -> Result<Key> {
        let key = Key::parse(text).map_err(|why| Problem::invalid(parameter, why))?;
        self.require_within(&key).map(|()| key)
    }

    pub fn name(&self, text: &str) -> Result<Name> {
        let name = Name::parse(text).map_err(|why| Problem::invalid("name", why))?;
        self.require_within(&name).map(|()| name)
    }
}
