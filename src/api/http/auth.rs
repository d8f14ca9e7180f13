//! Who is calling, and the one place that decides what they may touch.

use std::{net::IpAddr, sync::Arc};

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};

use super::app::App;
use crate::{
    api::schema::problem::{Code, Problem, Result},
    domain::{
        Millis,
        access::{Grant, Policy, Role},
        name::{Key, Name},
        quoted,
    },
};

const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

#[derive(Clone)]
pub struct Caller {
    pub app: Arc<App>,
    pub grant: Arc<Grant>,
}

impl Caller {
    /// Identifies the caller and checks their role. Open pages need none, and get a caller that may touch no key.
    pub fn admit(app: &Arc<App>, headers: &HeaderMap, needs: Option<Role>) -> Result<Self> {
        let Some(role) = needs else {
            return Ok(Self {
                app: app.clone(),
                grant: Arc::new(Grant { role: Role::Read, prefixes: Some(Vec::new()) }),
            });
        };
        let place = match &app.settings.policy {
            Policy::Anyone => 0,
            Policy::Local => refuse_web_pages(headers).map(|()| 0)?,
            Policy::Tokens(tokens) => {
                let offered =
                    bearer(headers).ok_or_else(|| Code::Unauthorized.because("send Authorization: Bearer <token>"))?;
                let place = tokens.iter().position(|token| token.is(offered));
                let place =
                    place.ok_or_else(|| Code::Unauthorized.because("that token is not known; send one that is"))?;
                tracing::trace!(token = tokens[place].name, "admitted");
                place
            }
        };
        let caller = Self { app: app.clone(), grant: app.gate.0[place].clone() };
        caller.require(role).map(|()| caller)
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

    pub fn key(&self, parameter: &str, text: String) -> Result<Key> {
        let key = Key::parse(text).map_err(|why| Problem::invalid(parameter, why))?;
        self.require_within(&key).map(|()| key)
    }

    pub fn name(&self, text: &str) -> Result<Name> {
        let name = Name::parse(text).map_err(|why| Problem::invalid("name", why))?;
        self.require_within(&name).map(|()| name)
    }
}

fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked(7)?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

/// A web page can make the browser call loopback directly, or under the page's own name through DNS rebinding.
fn refuse_web_pages(headers: &HeaderMap) -> Result<()> {
    let text = |value: &'_ HeaderValue| value.to_str().map(str::to_ascii_lowercase).unwrap_or_default();
    let host = headers.get(header::HOST).map(|host| host.to_str().unwrap_or_default());
    let own_origin =
        |origin| text(origin).split_once("://").zip(host).is_some_and(|((_, at), host)| at.eq_ignore_ascii_case(host));
    // An image or a script tag sends no Origin, but the browser still says where it came from.
    let embedded = headers.get(FETCH_SITE).is_some_and(|site| site != "same-origin" && site != "none");
    if host.is_none_or(is_loopback) && headers.get(header::ORIGIN).is_none_or(own_origin) && !embedded {
        return Ok(());
    }
    Err(Code::Forbidden
        .because("with no tokens, only programs on this machine may call; use localhost, or set --token"))
}

fn is_loopback(host: &str) -> bool {
    let name = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => host.split(':').next(),
    };
    name.is_some_and(|name| {
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}
