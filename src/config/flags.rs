//! The command line, and each flag's twin variable.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroUsize,
    path::PathBuf,
};

use clap::{Parser, Subcommand, builder::BoolishValueParser};

use super::{redis::RedisFlags, size::size};
use crate::{
    domain::{
        Millis, Parsed,
        time::{duration, rule::DefaultRule, zone::Zone},
    },
    telemetry::LogFormat,
};

/// An HTTP cache on Redis whose entries end at local midnight, after a TTL, or at an instant.
#[derive(Parser)]
#[command(name = "curfew", version, max_term_width = 110)]
pub struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Address and port to serve on
    #[arg(long, env = "CURFEW_LISTEN", default_value = "127.0.0.1:8080", value_parser = address, global = true)]
    pub listen: SocketAddr,

    /// Zone for requests that give no tz [default: the system's]
    #[arg(long, env = "CURFEW_TIMEZONE", value_parser = Zone::parse, allow_hyphen_values = true)]
    pub(super) timezone: Option<Zone>,

    /// Rule for writes that give none: minute, hour, midnight, week, month, never or a duration
    #[arg(long, env = "CURFEW_DEFAULT_EXPIRES", default_value = "midnight", value_parser = DefaultRule::parse)]
    pub(super) default_expires: DefaultRule,

    /// Largest value that a put may store, up to 256MiB
    #[arg(long, env = "CURFEW_MAX_VALUE_SIZE", default_value = "10MiB", value_parser = size)]
    pub(super) max_value_size: u64,

    /// Memory for copies of recently read values; 0 turns them off
    #[arg(long, env = "CURFEW_LOCAL_CACHE_SIZE", default_value = "64MiB", value_parser = size)]
    pub(super) local_cache_size: u64,

    /// Deployments that share a Redis and differ here never see each other's data
    #[arg(long, env = "CURFEW_NAMESPACE", default_value = "default")]
    pub(super) namespace: String,

    /// How long expiry events stay in the log
    #[arg(long, env = "CURFEW_EVENT_RETENTION", default_value = "24h", value_parser = duration::parse_positive)]
    pub(super) event_retention: Millis,

    /// For tests: let POST /v1/admin/clock move the time. It needs a namespace of its own
    #[arg(long, env = "CURFEW_TEST_CLOCK", value_parser = BoolishValueParser::new())]
    pub(super) test_clock: bool,

    /// Threads that serve requests [default: the CPUs available]
    #[arg(long, env = "CURFEW_THREADS")]
    pub(super) threads: Option<NonZeroUsize>,

    /// Form of the log, which goes to standard error; RUST_LOG sets its level
    #[arg(long, env = "CURFEW_LOG_FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,

    /// One admin token
    #[arg(long, env = "CURFEW_TOKEN", hide_env_values = true, allow_hyphen_values = true, help_heading = "Access")]
    pub(super) token: Option<String>,

    /// Let anyone who can reach the port do anything
    #[arg(long, env = "CURFEW_NO_AUTH", value_parser = BoolishValueParser::new(), help_heading = "Access")]
    pub(super) no_auth: bool,

    /// TOML file of [[tokens]] and [[webhooks]], read again when it changes and on SIGHUP
    #[arg(long, env = "CURFEW_CONFIG", help_heading = "Access")]
    pub(super) config: Option<PathBuf>,

    /// Let sweeps and the forecast reach keys that other programs wrote
    #[arg(long, env = "CURFEW_ALLOW_FOREIGN_KEYS", value_parser = BoolishValueParser::new(), help_heading = "Access")]
    pub(super) allow_foreign_keys: bool,

    #[command(flatten)]
    pub(super) redis: RedisFlags,
}

#[derive(Clone, Copy, Subcommand)]
pub enum Command {
    /// Print the OpenAPI document
    Openapi,
    /// Exit 0 if the curfew at --listen is ready
    Healthcheck,
}

fn address(text: &str) -> Parsed<SocketAddr> {
    let first = text.trim().to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    first.ok_or_else(|| "give a host and a port, such as 127.0.0.1:8080 or 0.0.0.0:8080".into())
}
