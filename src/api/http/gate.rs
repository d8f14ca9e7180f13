//! Recognises callers by the policy that is in force, and withdraws what a new policy takes away.

use std::{net::IpAddr, ops::Deref, sync::Arc};

use arc_swap::ArcSwap;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::usage::{TokenUsage, UsageByToken};
use crate::{
    api::schema::problem::{Code, Result},
    domain::access::{Grant, Policy, Role},
};

const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

/// A grant as a request holds it.
pub struct Pass {
    grant: Grant,
    /// Cancelled once the token is removed, or may do less than it could.
    pub(super) withdrawn: CancellationToken,
    /// `None` where there are no tokens.
    pub(super) usage: Option<TokenUsage>,
}

impl Pass {
    fn anonymous(grant: Grant) -> Arc<Self> {
        Arc::new(Self { grant, withdrawn: CancellationToken::new(), usage: None })
    }
}

impl Deref for Pass {
    type Target = Grant;

    fn deref(&self) -> &Grant {
        &self.grant
    }
}

/// A policy with its passes: one for each token in order, or one for everybody.
struct Issued {
    policy: Policy,
    passes: Vec<Arc<Pass>>,
}

impl Issued {
    fn new(policy: Policy, usage: &UsageByToken, before: Option<&Self>) -> Self {
        let Policy::Tokens(tokens) = &policy else {
            // A reload never takes the last token away, so there were none before either.
            let passes = before.map_or_else(|| vec![Pass::anonymous(Grant::EVERYTHING)], |old| old.passes.clone());
            return Self { policy, passes };
        };
        let passes = tokens.iter().map(|token| {
            let mut earlier = before.into_iter().flat_map(|old| old.policy.tokens().iter().zip(&old.passes));
            let kept = earlier.find(|(old, _)| old.has_secret_of(token) && token.grant.includes(&old.grant));
            let withdrawn = kept.map(|(_, pass)| pass.withdrawn.clone()).unwrap_or_default();
            Arc::new(Pass { grant: token.grant.clone(), withdrawn, usage: Some(usage.of(&token.name)) })
        });
        Self { passes: passes.collect(), policy }
    }
}

/// Each thread has a gate of its own, so that threads do not contend for a pass's count of references.
pub struct Gate {
    issued: ArcSwap<Issued>,
    /// For open pages. It covers no key.
    pub(super) visitor: Arc<Pass>,
    pub(super) usage: Arc<UsageByToken>,
}

impl Gate {
    /// Must be called within a runtime, where it then follows the policy's changes.
    pub fn open(mut policy: watch::Receiver<Policy>, usage: Arc<UsageByToken>) -> Arc<Self> {
        let issued = ArcSwap::from_pointee(Issued::new(policy.borrow_and_update().clone(), &usage, None));
        let visitor = Pass::anonymous(Grant { role: Role::Read, prefixes: Some(Vec::new()) });
        let gate = Arc::new(Self { issued, visitor, usage });
        let follower = gate.clone();
        tokio::spawn(async move {
            while policy.changed().await.is_ok() {
                follower.replace(policy.borrow_and_update().clone());
            }
        });
        gate
    }

    fn replace(&self, policy: Policy) {
        let old = self.issued.load_full();
        let new = Arc::new(Issued::new(policy, &self.usage, Some(&old)));
        self.issued.store(new.clone());
        for pass in old.passes.iter().filter(|pass| !new.passes.iter().any(|kept| kept.withdrawn == pass.withdrawn)) {
            pass.withdrawn.cancel();
        }
    }

    pub(super) fn identify(&self, headers: &HeaderMap) -> Result<Arc<Pass>> {
        let issued = self.issued.load();
        let place = match &issued.policy {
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
        Ok(issued.passes[place].clone())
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
