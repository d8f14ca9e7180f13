//! A write's terms: its rule together with `groups` and `notify`, or `expires=keep` for those of the live entry.

use crate::{
    api::{
        http::auth::Caller,
        rule::{
            FROM, JITTER, {self},
        },
        schema::{
            fields::Fields,
            param::{Kind, Param, Typed},
            problem::{Problem, Result},
        },
    },
    domain::{
        Millis,
        name::Name,
        operation::Terms,
        time::{duration::HOUR, zone::Zone},
    },
};

const GROUPS: Param = Param::new("groups", Kind::List, "Up to 16 groups to join.");
const NOTIFY: Typed<bool, bool> = Param::boolean("notify", "Records an expiry event when the deadline comes.");
pub const MEMBERSHIP: &[Param] = &[GROUPS, NOTIFY.param];

pub const STALE: Typed<Millis> = Param::duration::<{ 24 * HOUR }>(
    "stale",
    "For this long after the deadline, {limit} at most, callers of /v1/leases get the old value while one refills it.",
);

pub fn read(caller: &Caller, fields: &Fields, zone: &Zone) -> Result<Terms> {
    let Some(expiry) = rule::expiry_or_keep(fields, zone)? else {
        return match MEMBERSHIP.iter().chain(&[STALE.param, JITTER.param, FROM]).find(|param| fields.has(param)) {
            Some(param) => {
                Err(Problem::invalid(param.name, "it contradicts expires=keep, which leaves all that as it is"))
            }
            None => Ok(Terms::Keep),
        };
    };
    let groups = Name::parse_groups(&fields.list(&GROUPS)?).map_err(|why| ("groups", why))?;
    groups.iter().try_for_each(|group| caller.require_within(group))?;
    let notify = fields.get(&NOTIFY)?;
    let stale = fields.get(&STALE)?.unwrap_or(0);
    if notify && stale > 0 {
        return Err(Problem::invalid(
            "stale",
            "it contradicts notify, whose event says that the value is gone; leave one out",
        ));
    }
    Ok(Terms::New { expiry, groups, stale, notify, zone: zone.clone() })
}
