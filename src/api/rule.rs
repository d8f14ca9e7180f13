//! The expiry rule's parameters, which are the same in a query and in JSON.

use super::{
    caller::Caller,
    fields::Fields,
    param::{Kind, Param},
    problem::{Problem, Result},
};
use crate::domain::{
    Millis,
    expiry::Expiry,
    name::Name,
    operation::Terms,
    time::{
        duration, instant,
        rule::{Rule, RuleText, Stated},
        zone::Zone,
    },
};

const WORDS: [&str; 10] = ["midnight", "ttl", "at", "minute", "hour", "week", "month", "cron", "never", "keep"];
const ABOUT_EXPIRES: &str = "When it ends. `ttl`, `at` or `cron` alone implies its word. The calendar words follow \
    the clock of `tz`, through clock changes.";

/// For a put or an increment, which may also `keep` the live entry's deadline, groups and `notify`.
pub const EXPIRES_OR_KEEP: Param = Param::new("expires", Kind::Words(&WORDS), ABOUT_EXPIRES);
pub const EXPIRES: Param = Param::new("expires", Kind::Words(WORDS.split_at(9).0), ABOUT_EXPIRES);
pub const TZ: Param =
    Param::new("tz", Kind::Text, "An IANA name such as `Asia/Shanghai`, or an offset. The server's zone by default.");
pub const AT: Param = Param::new(
    "at",
    Kind::Time,
    "RFC 3339, with or without an offset; a date; a time of day (`06:00`); an HTTP date; Unix seconds or milliseconds.",
);
pub const CRON: Param =
    Param::new("cron", Kind::Text, "Five fields, or six with seconds first, such as `0 6 * * MON`.");

/// All of a rule but `expires`.
pub const RULE: &[Param] = &[
    TZ,
    Param::new("ttl", Kind::Time, "Seconds (`90`), or `250ms`, `15m`, `1h30m`, `7d`, `PT15M` or `0:30:00`."),
    AT,
    CRON,
    Param::new("jitter", Kind::Time, "Delays the deadline by a random time up to this duration."),
    Param::new("from", Kind::Time, "Counts the rule from this instant, such as the time that the data was read."),
];

pub const MEMBERSHIP: &[Param] = &[
    Param::new("groups", Kind::List, "Up to 16 groups to join."),
    Param::new("notify", Kind::Boolean, "Records an expiry event when the deadline comes."),
];

pub fn zone(caller: &Caller, fields: &Fields) -> Result<Zone> {
    Ok(fields.parsed("tz", Zone::parse)?.unwrap_or_else(|| caller.app.settings.zone.clone()))
}

pub fn rule_text(fields: &Fields) -> Result<RuleText> {
    let text = |name| Ok::<_, Problem>(fields.text(name)?.map(|text| text.trim().to_owned()));
    Ok(RuleText { expires: text("expires")?, ttl: text("ttl")?, at: text("at")?, cron: text("cron")? })
}

/// A duration with a default and an upper limit, such as `wait`.
pub fn bounded(fields: &Fields, name: &str, default: Millis, limit: Millis) -> Result<Millis> {
    Ok(fields.parsed(name, |text| duration::at_most(duration::parse(text)?, limit))?.unwrap_or(default))
}

/// `None` is `expires=keep`.
fn expiry_or_keep(fields: &Fields, zone: &Zone) -> Result<Option<Expiry>> {
    let rule = match rule_text(fields)?.parse(zone)? {
        Stated::Keep => return Ok(None),
        Stated::Rule(rule) => Some(rule),
        Stated::Nothing => None,
    };
    let jitter = fields.parsed("jitter", duration::parse)?.unwrap_or(0);
    if jitter > 0 && matches!(rule, Some(Rule::Never)) {
        return Err(Problem::invalid("jitter", "it contradicts expires=never; leave one out"));
    }
    let from = fields.parsed("from", |text| instant::parse_start(text, zone))?;
    Ok(Some(Expiry { rule, jitter, from, ..Expiry::default() }))
}

pub fn expiry(fields: &Fields, zone: &Zone) -> Result<Expiry> {
    expiry_or_keep(fields, zone)?.ok_or_else(|| Problem::invalid("expires", "`keep` is only for a put or an increment"))
}

/// Gives the server's default to an expiry that has no rule of its own.
pub fn with_default(caller: &Caller, expiry: &mut Expiry, zone: &Zone) -> Result<()> {
    if expiry.rule.is_none() {
        expiry.fallback = Some(caller.app.settings.default_rule.in_zone(zone).map_err(|why| ("tz", why))?);
    }
    Ok(())
}

pub fn terms(caller: &Caller, fields: &Fields, zone: &Zone) -> Result<Terms> {
    let Some(expiry) = expiry_or_keep(fields, zone)? else {
        return match ["groups", "notify", "jitter", "from"].into_iter().find(|name| fields.has(name)) {
            Some(name) => Err(Problem::invalid(name, "it contradicts expires=keep, which leaves all that as it is")),
            None => Ok(Terms::Keep),
        };
    };
    let groups = Name::parse_groups(&fields.list("groups")?).map_err(|why| ("groups", why))?;
    groups.iter().try_for_each(|group| caller.require_within(group))?;
    let notify = fields.boolean("notify")?.then(|| zone.clone());
    if notify.is_some() || !groups.is_empty() {
        caller.require_safe_eviction("groups and notify")?;
    }
    Ok(Terms::New { expiry, groups, notify })
}
