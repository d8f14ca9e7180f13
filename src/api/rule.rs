//! The expiry rule's parameters, which are the same in a query and in JSON.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        http::auth::Caller,
        schema::{
            fields::Fields,
            param::{Kind, Param, Typed},
            problem::{Problem, Result},
        },
    },
    domain::{
        Millis,
        expiry::Expiry,
        time::{
            duration, instant,
            rule::{RuleText, Stated, Word},
            zone::Zone,
        },
    },
};

const ABOUT_EXPIRES: &str = "When it ends. `ttl`, `at` or `cron` alone implies its word. The calendar words follow \
    the clock of `tz`, through clock changes.";

/// For a put or an increment, which may also `keep` the live entry's deadline, groups and `notify`.
pub const EXPIRES_OR_KEEP: Param = Param::new("expires", Kind::Expires(|| Word::all().collect()), ABOUT_EXPIRES);
pub const EXPIRES: Param =
    Param::new("expires", Kind::Expires(|| Word::all().filter(|&word| word != Word::Keep).collect()), ABOUT_EXPIRES);
pub const TZ: Typed<Zone> =
    Param::new("tz", Kind::Text, "An IANA name such as `Asia/Shanghai`, or an offset. The server's zone by default.")
        .parsed(Zone::parse);
pub const AT: Param = Param::new(
    "at",
    Kind::Time,
    "RFC 3339, with or without an offset; a date; a time of day (`06:00`); an HTTP date; Unix seconds or milliseconds.",
);
pub const CRON: Param =
    Param::new("cron", Kind::Text, "Five fields, or six with seconds first, such as `0 6 * * MON`.");

const TTL: Param =
    Param::new("ttl", Kind::Time, "Seconds (`90`), or `250ms`, `15m`, `1h30m`, `7d`, `PT15M` or `0:30:00`.");
pub const JITTER: Typed<Millis> =
    Param::new("jitter", Kind::Time, "Delays the deadline by a random time up to this duration.")
        .parsed(duration::parse);
pub const FROM: Param =
    Param::new("from", Kind::Time, "Counts the rule from this instant, such as the time that the data was read.");
pub const ANCHOR: Param = Param::new(
    "anchor",
    Kind::Time,
    "Days, weeks, months, quarters and years count from this instant's date and time of day in `tz`, such as the day \
     that a customer signed up. A day that a month lacks means its last.",
);
pub const UNTIL: Param = Param::new(
    "until",
    Kind::Time,
    "A calendar word such as `midnight`, or an instant. The entry ends by then, and no later change of deadline \
     passes it.",
);

/// All of a rule but `expires`, whose allowed words differ from call to call.
pub const RULE: &[Param] = &[TZ.param, TTL, AT, CRON, JITTER.param, FROM, ANCHOR, UNTIL];

/// How a group and a sweep's plan both show a stored rule. Each adds `expires` itself, because a group always has one,
/// and a plan adds `ttl` and `until`, which a group never has.
#[derive(Serialize, ToSchema)]
pub struct RuleArguments {
    #[serde(skip_serializing_if = "Option::is_none")]
    cron: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    anchor: Option<String>,
}

impl From<&RuleText> for RuleArguments {
    fn from(RuleText { expires: _, ttl: _, at, cron, anchor, until: _ }: &RuleText) -> Self {
        Self { cron: cron.clone(), at: at.clone(), anchor: anchor.clone() }
    }
}

pub fn zone(caller: &Caller, fields: &Fields) -> Result<Zone> {
    Ok(fields.get(&TZ)?.unwrap_or_else(|| caller.app.settings.zone.clone()))
}

pub fn rule_text(fields: &Fields) -> Result<RuleText> {
    let text = |param| Ok::<_, Problem>(fields.text(param)?.map(|text| text.trim().to_owned()));
    Ok(RuleText {
        expires: text(&EXPIRES)?,
        ttl: text(&TTL)?,
        at: text(&AT)?,
        cron: text(&CRON)?,
        anchor: text(&ANCHOR)?,
        until: text(&UNTIL)?,
    })
}

/// `None` is `expires=keep`.
pub fn expiry_or_keep(fields: &Fields, zone: &Zone) -> Result<Option<Expiry>> {
    let text = rule_text(fields)?;
    let rule = match text.parse_new(zone)? {
        Stated::Keep => return Ok(None),
        Stated::Rule(rule) => Some(rule),
        Stated::Nothing => None,
    };
    let jitter = fields.get(&JITTER)?.unwrap_or(0);
    if jitter > 0 && text.word() == Some(Word::Never) {
        return Err(Problem::invalid("jitter", "it contradicts expires=never; leave one out"));
    }
    let from = fields.parsed(&FROM, |text| instant::parse_start(text, zone))?;
    Ok(Some(Expiry { rule, until: text.until(zone)?, jitter, from, ..Expiry::default() }))
}

pub fn expiry(fields: &Fields, zone: &Zone) -> Result<Expiry> {
    expiry_or_keep(fields, zone)?.ok_or_else(|| Problem::invalid("expires", "`keep` is only for a put or an increment"))
}
