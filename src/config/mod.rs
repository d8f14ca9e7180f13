//! Settings: the flags and the config file, checked against each other.

mod file;
mod flags;
mod redis;
mod size;

use std::{ffi::OsString, net::SocketAddr, num::NonZeroUsize};

use anyhow::{Result, anyhow, bail, ensure};
use clap::Parser;

pub use self::flags::{Command, Flags};
pub(crate) use self::redis::Redis;
use crate::domain::{
    Millis,
    access::{Grant, Policy, Token},
    event::Webhook,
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
}

/// What requests and background work consult.
#[derive(Clone)]
pub(crate) struct Settings {
    pub zone: Zone,
    pub default_rule: DefaultRule,
    pub max_value_size: usize,
    pub policy: Policy,
    pub allow_foreign_keys: bool,
    pub event_retention: Millis,
    pub webhooks: Vec<Webhook>,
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
        let (mut tokens, webhooks) = flags.config.as_deref().map(file::read).transpose()?.unwrap_or_default();
        if let Some(secret) = &flags.token {
            ensure!(
                !tokens.iter().any(|token| token.is(secret.trim().as_bytes())),
                "--token is also in the config file"
            );
            tokens.push(Token::new("--token", secret, Grant::EVERYTHING).map_err(|why| anyhow!("--token: {why}"))?);
        }
        require_explicit_choices(&flags, !tokens.is_empty())?;
        // A failed export leaves an empty file, which must not pass for a choice to have no tokens.
        if let Some(path) = flags.config.as_ref().filter(|_| tokens.is_empty() && webhooks.is_empty()) {
            ensure!(
                flags.no_auth,
                "{} has no [[tokens]] and no [[webhooks]]; add some, or leave out --config",
                path.display()
            );
        }
        let policy = match (tokens.is_empty(), flags.no_auth) {
            (false, true) => bail!("--no-auth contradicts --token and the config file's tokens; give one or the other"),
            (false, false) => Policy::Tokens(tokens),
            (true, true) => Policy::Anyone,
            (true, false) => Policy::Local,
        };
        ensure!(
            (1..=MAX_VALUE_SIZE_LIMIT).contains(&flags.max_value_size),
            "--max-value-size must be from 1 B to 256MiB"
        );
        let zone = flags.timezone.clone().map_or_else(Zone::system, Ok);
        let settings = Settings {
            zone: zone.map_err(|why| anyhow!("cannot tell the system's time zone ({why}); pass --timezone"))?,
            default_rule: flags.default_expires,
            max_value_size: flags.max_value_size as usize,
            policy,
            allow_foreign_keys: flags.allow_foreign_keys,
            event_retention: flags.event_retention,
            webhooks,
        };
        Ok(Self {
            listen: flags.listen,
            threads: flags.threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
            pool_size: flags.redis.pool_size.get(),
            namespace: parse_namespace(&flags.namespace).map_err(|why| anyhow!("--namespace: {why}"))?,
            redis: flags.redis.into_settings()?,
            settings,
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
