//! The flags that say which Redis to use, checked against each other.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, builder::BoolishValueParser};
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, ProtocolVersion, RedisConnectionInfo};

use super::size::size;
use crate::redis::{
    connector::{
        Sentinels, Servers,
        tls::{self, Tls, TlsFiles, Trust},
    },
    embedded::EmbeddedSettings,
};

#[derive(Args)]
pub struct RedisFlags {
    /// redis://, rediss:// or unix:// URLs, joined by commas; REDIS_URL works too [default: embedded]
    #[arg(long, env = "CURFEW_REDIS_URL", hide_env_values = true, help_heading = "Redis")]
    pub(super) redis_url: Option<String>,

    /// PEM file of the authorities that rediss:// trusts, or of Redis's own certificate [default: the system's]
    #[arg(long, env = "CURFEW_REDIS_CA_FILE", help_heading = "Redis")]
    pub(super) redis_ca_file: Option<PathBuf>,

    /// PEM file of the client certificate to show to Redis
    #[arg(long, env = "CURFEW_REDIS_CERT_FILE", help_heading = "Redis")]
    redis_cert_file: Option<PathBuf>,

    /// PEM file of its private key [default: the certificate's file]
    #[arg(long, env = "CURFEW_REDIS_KEY_FILE", requires = "redis_cert_file", help_heading = "Redis")]
    redis_key_file: Option<PathBuf>,

    /// The URLs are Sentinels, and this is the primary's name
    #[arg(long, env = "CURFEW_SENTINEL_MASTER", help_heading = "Redis")]
    pub(super) sentinel_master: Option<String>,

    /// The Sentinels' password, where it is not the primary's [default: the URL's, or else none]
    #[arg(long, env = "CURFEW_SENTINEL_PASSWORD", hide_env_values = true, allow_hyphen_values = true)]
    #[arg(requires = "sentinel_master", help_heading = "Redis")]
    sentinel_password: Option<String>,

    /// The user that goes with --sentinel-password [default: `default`]
    #[arg(long, env = "CURFEW_SENTINEL_USER", requires = "sentinel_password", help_heading = "Redis")]
    sentinel_user: Option<String>,

    /// Connections that each thread may open to each primary, besides those for large values and for WAIT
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
    External(Box<Servers>),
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
        Ok(server.set_redis_settings(resp2))
    });
    let seeds: Vec<_> = seeds.collect::<Result<_>>()?;
    Ok(Redis::External(Servers { tls: tls_settings(flags, &seeds)?, sentinels: sentinels(flags), seeds }.into()))
}

fn sentinels(flags: &RedisFlags) -> Option<Sentinels> {
    let password = flags.sentinel_password.as_deref().filter(|password| !password.is_empty());
    let login = password.map(|password| RedisConnectionInfo::default().set_password(password));
    let login = login.map(|login| flags.sentinel_user.iter().fold(login, RedisConnectionInfo::set_username));
    flags.sentinel_master.clone().map(|master| Sentinels { master, login })
}

/// `None` if no server is reached over TLS.
fn tls_settings(flags: &RedisFlags, seeds: &[ConnectionInfo]) -> Result<Option<Tls>> {
    let is_tls = |seed: &ConnectionInfo| matches!(seed.addr(), ConnectionAddr::TcpTls { .. });
    for (file, flag) in [(&flags.redis_ca_file, "--redis-ca-file"), (&flags.redis_cert_file, "--redis-cert-file")] {
        let all_tls = !seeds.is_empty() && seeds.iter().all(is_tls);
        ensure!(file.is_none() || all_tls, "{flag} needs rediss:// URLs in --redis-url");
    }
    if !seeds.iter().any(is_tls) {
        return Ok(None);
    }
    let read = |flag, path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {flag} {path:?}"));
    let trust = match &flags.redis_ca_file {
        Some(path) => Trust::only(&read("--redis-ca-file", path)?).context("--redis-ca-file cannot be used")?,
        None => Trust::system(),
    };
    let identity = flags.redis_cert_file.as_ref().map(|path| {
        let certificate = read("--redis-cert-file", path)?;
        let key = read("--redis-key-file", flags.redis_key_file.as_ref().unwrap_or(path))?;
        tls::identity(&certificate, &key).context("--redis-cert-file and --redis-key-file cannot be used")
    });
    let cert = flags.redis_cert_file.clone();
    let files = TlsFiles { ca: flags.redis_ca_file.clone(), key: flags.redis_key_file.clone().or(cert.clone()), cert };
    Tls::new(trust, identity.transpose()?, files).map(Some)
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
    tls_settings(&flags, &[])?;
    let data_dir = flags.data_dir.or_else(|| Some(dirs::data_dir()?.join("curfew")));
    Ok(Redis::Embedded(EmbeddedSettings {
        data_dir: data_dir.context("this user has no data folder; pass --data-dir")?,
        max_memory: flags.max_memory.unwrap_or(1 << 30),
        eviction_policy: flags.eviction_policy.map_or_else(|| "volatile-lru".into(), |policy| policy.trim().into()),
    }))
}
