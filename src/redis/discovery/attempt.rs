//! Asks a server questions before it is in use, and sorts the failures by whether waiting will help.

use std::time::Duration;

use redis::{Cmd, FromRedisValue, Value, cmd};

use crate::redis::{
    client::{Client, Lane},
    fault::Failure,
    info::Info,
    node::Node,
    topology::{Routes, Topology},
};

/// Why no primary was found.
pub enum Trouble {
    /// It may pass. The last known routes stay in use.
    Passing(String),
    /// It will pass, but until then the last known primary must not be used.
    Leaderless(String),
    /// Waiting will not help.
    Fatal(String),
}

impl From<Failure> for Trouble {
    fn from(error: Failure) -> Self {
        Self::Passing(error.to_string())
    }
}

pub type Found<T> = Result<T, Trouble>;

/// One attempt to find the primaries.
pub struct Attempt<'a> {
    pub(super) client: &'a Client,
    pub(super) answer_within: Duration,
}

impl Attempt<'_> {
    pub fn topology(&self) -> &Topology {
        &self.client.topology
    }

    /// An error reply is one of the values.
    pub async fn send(&self, node: &Node, commands: Vec<Cmd>) -> Found<Vec<Value>> {
        let at = |why: &str| format!("{}: {why}", node.address);
        match tokio::time::timeout(self.answer_within, self.client.send(node, Lane::Quick, commands)).await {
            Ok(Ok(replies)) => Ok(replies),
            Ok(Err(fault)) if fault.denied => Err(Trouble::Fatal(at(&fault.why))),
            Ok(Err(fault)) => Err(Trouble::Passing(at(&fault.why) + advice(&fault.why))),
            Err(_) => Err(Trouble::Passing(at("Redis did not answer in time"))),
        }
    }

    pub async fn ask<T: FromRedisValue>(&self, node: &Node, commands: Vec<Cmd>) -> Found<T> {
        let error = match Value::Array(self.send(node, commands).await?).extract_error() {
            Ok(replies) => return Ok(T::from_redis_value(replies).map_err(Failure::from)?),
            Err(error) => error,
        };
        let why = format!("{}: {error}", node.address);
        Err(if matches!(error.code(), Some("NOAUTH" | "NOPERM")) { Trouble::Fatal(why) } else { Trouble::Passing(why) })
    }

    pub(super) async fn ask_info(&self, node: &Node) -> Found<Info> {
        self.ask(node, vec![cmd("INFO")]).await.map(|(text,)| Info(text))
    }

    pub(super) async fn check_version(&self, routes: &Routes, node: &Node) -> Found<()> {
        let info = self.ask_info(node).await?;
        if let Some((major, minor)) = info.redis_version().filter(|&(major, _)| major < 7) {
            return Err(Trouble::Fatal(format!("Redis {major}.{minor} is too old; use Redis 7.0 or later, or Valkey")));
        }
        self.client.record_health(routes, node, &info);
        Ok(())
    }
}

/// What to do about a failed TLS handshake, from the words that rustls has for it.
fn advice(why: &str) -> &'static str {
    if why.contains("invalid peer certificate") {
        "; give Redis's certificate, or its authority's, as --redis-ca-file"
    } else if why.contains("CertificateRequired") {
        "; Redis wants a client certificate, which --redis-cert-file gives"
    } else {
        ""
    }
}
