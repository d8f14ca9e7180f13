//! Asks each primary how it is.

use std::time::Duration;

use futures_util::future::join_all;
use redis::{ConnectionAddr, Value, cmd};

use super::{Depth, Reports};
use crate::{
    domain::{
        Millis,
        findings::{
            server::{ServerState, WriteBlock},
            shell_path, shell_word,
        },
    },
    redis::{client::Lane, fault::first_error, node::Node, topology::Routes},
    store::error::Result,
};

/// The most that `CONFIG HELP` answers, with room to spare.
const HELP_BYTES: usize = 4 << 10;

impl Reports {
    /// In the order of their first slots.
    pub async fn servers(&self, depth: Depth) -> Result<Vec<Result<ServerState>>> {
        let routes = self.namespace.redis.topology.routes()?;
        Ok(join_all(routes.primaries.iter().map(|node| self.server(&routes, node, depth))).await)
    }

    async fn server(&self, routes: &Routes, node: &Node, depth: Depth) -> Result<ServerState> {
        let redis = &self.namespace.redis;
        let info = redis.info(routes, node).await?;
        let clock_ahead_ms =
            info.number::<Millis>("server_time_usec").map(|micros| micros / 1000 - self.namespace.clock.real_now());
        let mut report = info.describe(&node.address, node.server.redis_settings().db());
        let user = node.server.redis_settings().username();
        let mut administrator = user;
        if depth == Depth::Full {
            let samples = redis.query_node(node, cmd("CONFIG").arg(("GET", "maxmemory-samples")).take()).await;
            report.maxmemory_samples = samples.ok().map(|(_, samples): (String, u64)| samples);
            // The least ACL does not let Curfew's own user change settings, so a fix then logs in as `default`.
            if user.is_some() && (report.maxmemory_samples.is_none() || !self.has_all_of_config(node).await) {
                administrator = Some("default");
            }
        }
        let block = self.write_block(node).await;
        let health = node.health.lock();
        Ok(ServerState {
            cli: self.cli(&report.server, node, administrator),
            user: user.unwrap_or("default").into(),
            embedded: self.shared.disk.get().is_some(),
            block,
            was_full: self.was_full(),
            evicting: health.evicted_within(Duration::from_secs(60)),
            clock_ahead_ms,
            lagging_replicas: health.replication.lagging(),
            wait_refused: health.replication.wait_refused(),
            report,
        })
    }

    /// Nobody grants `CONFIG HELP` by itself, so it tells whether `CONFIG SET` would pass without trying that.
    async fn has_all_of_config(&self, node: &Node) -> bool {
        let help = vec![cmd("CONFIG").arg("HELP").take()];
        let replies = self.namespace.redis.send(node, Lane::Values(HELP_BYTES), help).await;
        replies.is_ok_and(|replies| matches!(replies[..], [Value::Array(_)]))
    }

    /// Redis judges a script that starts with `#!lua` as a write before it runs, so an empty one is a harmless trial.
    async fn write_block(&self, node: &Node) -> Option<WriteBlock> {
        let trial = vec![cmd("EVAL").arg(("#!lua\nreturn 1", 0)).take()];
        let replies = self.namespace.redis.send(node, Lane::Quick, trial).await.ok()?;
        let error = first_error(&replies)?;
        match error.code() {
            "OOM" => Some(WriteBlock::Full),
            "MISCONF" if error.details().is_some_and(|why| why.contains("AOF")) => Some(WriteBlock::AppendFailed),
            "MISCONF" => Some(WriteBlock::SnapshotFailed),
            "NOREPLICAS" => Some(WriteBlock::TooFewReplicas),
            "READONLY" => Some(WriteBlock::ReadOnly),
            _ => None,
        }
    }

    /// A command line that reaches the server as Curfew does. It asks for the password rather than show it.
    fn cli(&self, server: &str, node: &Node, user: Option<&str>) -> String {
        let mut words = vec![format!("{server}-cli")];
        match node.server.addr() {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                words.push(format!("-h {} -p {port}", shell_word(host)));
            }
            _ => words.push(format!("-s {}", shell_word(&node.address))),
        }
        if let ConnectionAddr::TcpTls { host, insecure, .. } = node.server.addr() {
            words.push(if *insecure { "--tls --insecure" } else { "--tls" }.into());
            if host.parse::<std::net::IpAddr>().is_err() {
                words.push(format!("--sni {}", shell_word(host)));
            }
            if let Some(files) = self.namespace.redis.topology.tls_files() {
                for (flag, path) in [("--cacert", &files.ca), ("--cert", &files.cert), ("--key", &files.key)] {
                    words.extend(path.as_ref().map(|path| format!("{flag} {}", shell_path(path))));
                }
            }
        }
        words.extend(user.map(|user| format!("--user {}", shell_word(user))));
        if user.is_some() || node.server.redis_settings().password().is_some() {
            words.push("--askpass".into());
        }
        words.join(" ")
    }
}
