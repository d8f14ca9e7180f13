//! The flags that say which Redis to use, checked against each other.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, builder::BoolishValueParser};
use redis::{ConnectionInfo, IntoConnectionInfo, ProtocolVersion};

use super::size::size;
use crate::redis::{connector::Connector, embedded::EmbeddedSettings};

#[derive(Args)]
pub struct RedisFlags {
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

pub(crate) enum Redis {
    Embedded(EmbeddedSettings),
    External { seeds: Vec<ConnectionInfo>, sentinel_master: Option<String> },
}

impl RedisFlags {
    pub(super) fn into_settings(self) -> Result<Redis> {
        if let Some(urls) = &self.redis_url { external(&self, urls) } else { embedded(self) }
    }
}

fn external(flags: &RedisFlags, urls: &str) -> Result<Redis> {
    let for_embedded = [
        (flags.embedded, "--embedded"),
        (flags.data_dir.is_some(), "--data-dir"),
        (flags.max_memory.is_some(), "--max-memory"),
        (flags.eviction_policy.is_some(), "--eviction-policy"),
    ];
    if let Some((_, flag)) = for_embedded.iter().find(|(given, _)| *given) {
        bail!("{flag} is for the embedded Redis, and contradicts --redis-url (or REDIS_URL); leave one out");
    }
    let read_ca = |path| std::fs::read(path).with_context(|| format!("cannot read --redis-ca-file {path:?}"));
    let ca_pem = flags.redis_ca_file.as_ref().map(read_ca).transpose()?;
    let seeds = split_urls(urls).into_iter().enumerate().map(|(index, url)| {
        // The URL may hold a password, so the error gives only its place in the list.
        let server = url.trim().into_connection_info().map_err(|_| {
            anyhow!(
                "URL {} of --redis-url is not valid; give redis://[user:password@]host[:port][/db], rediss://… or \
                 unix:///path, with special characters of the password percent-encoded",
                index + 1
            )
        })?;
        let resp2 = server.redis_settings().clone().set_protocol(ProtocolVersion::RESP2);
        Connector::prepare(server.set_redis_settings(resp2), ca_pem.as_deref())
    });
    Ok(Redis::External { seeds: seeds.collect::<Result<_>>()?, sentinel_master: flags.sentinel_master.clone() })
}

/// A comma starts a new URL only where a scheme follows, since a password may hold one too.
fn split_urls(list: &str) -> Vec<String> {
    let mut urls: Vec<String> = Vec::new();
    for piece in list.trim().trim_end_matches(',').split(',') {
        match urls.last_mut() {
            Some(url) if !piece.contains("://") => *url = format!("{url},{piece}"),
            _ => urls.push(piece.to_owned()),
        }
    }
    urls
}

fn embedded(flags: RedisFlags) -> Result<Redis> {
    ensure!(flags.sentinel_master.is_none(), "--sentinel-master needs the Sentinels' URLs in --redis-url");
    ensure!(flags.redis_ca_file.is_none(), "--redis-ca-file needs a rediss:// URL in --redis-url");
    let data_dir = flags.data_dir.or_else(|| Some(dirs::data_dir()?.join("curfew")));
    Ok(Redis::Embedded(EmbeddedSettings {
        data_dir: data_dir.context("this user has no data folder; pass --data-dir")?,
        max_memory: flags.max_memory.unwrap_or(1 << 30),
        eviction_policy: flags.eviction_policy.map_or_else(|| "volatile-lru".into(), |policy| policy.trim().into()),
    }))
}
