//! The command line, and each flag's twin variable.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    num::NonZeroUsize,
    path::PathBuf,
};

use bytesize::ByteSize;
use clap::{Parser, Subcommand, builder::BoolishValueParser};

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

    /// Deployments that share a Redis and differ here never see each other's data
    #[arg(long, env = "CURFEW_NAMESPACE", default_value = "default")]
    pub(super) namespace: String,

    /// How long expiry events stay in the log
    #[arg(long, env = "CURFEW_EVENT_RETENTION", default_value = "24h", value_parser = duration::parse_positive)]
    pub(super) event_retention: Millis,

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

    /// TOML file of [[tokens]] and [[webhooks]]
    #[arg(long, env = "CURFEW_CONFIG", help_heading = "Access")]
    pub(super) config: Option<PathBuf>,

    /// Let sweeps and the forecast reach keys that other programs wrote
    #[arg(long, env = "CURFEW_ALLOW_FOREIGN_KEYS", value_parser = BoolishValueParser::new(), help_heading = "Access")]
    pub(super) allow_foreign_keys: bool,

    /// redis://, rediss:// or unix:// URLs, joined by commas; REDIS_URL works too [default: embedded]
    #[arg(long, env = "CURFEW_REDIS_URL", hide_env_values = true, help_heading = "Redis")]
    pub(super) redis_url: Option<String>,

    /// PEM file of the authorities that rediss:// trusts [default: the system's]
    #[arg(long, env = "CURFEW_REDIS_CA_FILE", help_heading = "Redis")]
    pub(super) redis_ca_file: Option<PathBuf>,

    /// The URLs are Sentinels, and this is the primary's name
    #[arg(long, env = "CURFEW_SENTINEL_MASTER", help_heading = "Redis")]
    pub(super) sentinel_master: Option<String>,

    /// Connections that each thread may open to each primary, besides two for large values
    #[arg(long, env = "CURFEW_POOL_SIZE", default_value = "16", help_heading = "Redis")]
    pub(super) pool_size: NonZeroUsize,

    /// Run Redis as a child; implied on loopback
    #[arg(long, env = "CURFEW_EMBEDDED", value_parser = BoolishValueParser::new(), help_heading = "Embedded Redis")]
    pub(super) embedded: bool,

    /// Folder of its append-only file [default: `curfew` in the platform's data folder]
    #[arg(long, env = "CURFEW_DATA_DIR", help_heading = "Embedded Redis")]
    pub(super) data_dir: Option<PathBuf>,

    /// Its memory limit [default: 1GiB]
    #[arg(long, env = "CURFEW_MAX_MEMORY", value_parser = size, help_heading = "Embedded Redis")]
    pub(super) max_memory: Option<u64>,

    /// Its maxmemory-policy [default: volatile-lru]
    #[arg(long, env = "CURFEW_EVICTION_POLICY", help_heading = "Embedded Redis")]
    pub(super) eviction_policy: Option<String>,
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

fn size(text: &str) -> Parsed<u64> {
    text.trim().parse().map(|ByteSize(bytes)| bytes).map_err(|_| "give a size such as 512KiB, 10MiB or 1GiB".into())
}
