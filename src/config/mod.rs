//! Settings: the flags and the config file, checked against each other.

mod file;
mod flags;
mod live;
mod redis;
mod size;

use std::{ffi::OsString, net::SocketAddr, num::NonZeroUsize};

use anyhow::{Result, anyhow, ensure};
use clap::Parser;

pub use self::flags::{Command, Flags};
use self::live::{Live, Reloader, Sources};
pub(crate) use self::redis::Redis;
use crate::domain::{
    Millis,
    access::{Grant, Token},
    name::parse_namespace,
    time::{rule::DefaultRule, zone::Zone},
};

/// Half of the largest string that Redis takes.
const MAX_VALUE_SIZE_LIMIT: u64 = 256 << 20;

pub struct Config {
    pub(crate) listen: SocketAddr,
    pub(crate) threads: usize,
    pub(crate) redis: Redis,
    pub(crate) pool_size: usize,
    pub(crate) namespace: String,
    pub(crate) settings: Settings,
    pub(crate) reloader: Reloader,
}

/// What requests and background work consult.
#[derive(Clone)]
pub(crate) struct Settings {
    pub zone: Zone,
    pub default_rule: DefaultRule,
    pub max_value_size: usize,
    pub local_cache_size: u64,
    pub live: Live,
    pub allow_foreign_keys: bool,
    pub test_clock: bool,
    pub event_retention: Millis,
}

impl Config {
    /// Reads flags, given without the program's name.
    pub fn from_args<T: Into<OsString>>(arguments: impl IntoIterator<Item = T>) -> Result<Self> {
        Self::from_flags(Flags::try_parse_from(
            [OsString::from("curfew")].into_iter().chain(arguments.into_iter().map(Into::into)),
        )?)
    }

    pub fn from_flags(mut flags: Flags) -> Result<Self> {
        flags.redis.redis_url = flags.redis.redis_url.or_else(|| variable("REDIS_URL"));
        let token = flags.token.as_ref().map(|secret| Token::new("--token", secret, Grant::EVERYTHING));
        let token = token.transpose().map_err(|why| anyhow!("--token: {why}"))?;
        let reloader = Reloader::new(Sources { path: flags.config.clone(), token, no_auth: flags.no_auth })?;
        let live = reloader.live();
        require_explicit_choices(&flags, !live.policy.borrow().tokens().is_empty())?;
        ensure!(
            (1..=MAX_VALUE_SIZE_LIMIT).contains(&flags.max_value_size),
            "--max-value-size must be from 1 B to 256MiB"
        );
        let zone = flags.timezone.clone().map_or_else(Zone::system, Ok);
        let settings = Settings {
            zone: zone.map_err(|why| anyhow!("cannot tell the system's time zone ({why}); pass --timezone"))?,
            default_rule: flags.default_expires,
            max_value_size: flags.max_value_size as usize,
            local_cache_size: flags.local_cache_size,
            live,
            allow_foreign_keys: flags.allow_foreign_keys,
            test_clock: flags.test_clock,
            event_retention: flags.event_retention,
        };
        Ok(Self {
            listen: flags.listen,
            threads: flags.threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
            pool_size: flags.redis.pool_size.get(),
            namespace: parse_namespace(&flags.namespace).map_err(|why| anyhow!("--namespace: {why}"))?,
            redis: flags.redis.into_settings()?,
            settings,
            reloader,
        })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Off loopback a guess would be a fault: an open cache, one private Redis a pod, or a container's UTC midnight.
fn require_explicit_choices(flags: &Flags, has_tokens: bool) -> Result<()> {
    let choices = [
        (has_tokens || flags.no_auth, "who may call: --token, [[tokens]] in --config, or --no-auth"),
        (flags.redis.redis_url.is_some() || flags.redis.embedded, "which Redis: --redis-url or --embedded"),
        (flags.timezone.is_some() || variable("TZ").is_some(), "whose midnight: --timezone or TZ"),
    ];
    let missing: Vec<_> = choices.iter().filter(|(made, _)| !made).map(|&(_, choice)| choice).collect();
    ensure!(
        missing.is_empty() || flags.listen.ip().to_canonical().is_loopback(),
        "{} can be reached from other machines, so say\n  - {}",
        flags.listen,
        missing.join("\n  - ")
    );
    Ok(())
}
