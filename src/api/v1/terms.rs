//! A write's terms: its rule together with `groups` and `notify`, or `expires=keep` for those of the live entry.

use crate::{
    api::{
        http::auth::Caller,
        rule::{self, FROM, JITTER},
        schema::{
            fields::Fields,
            param::{Kind, Param, Typed},
            problem::{Problem, Result},
        },
    },
    domain::{name::Name, operation::Terms, time::zone::Zone},
};

const GROUPS: Param = Param::new("groups", Kind::List, "Up to 16 groups to join.");
const NOTIFY: Typed<bool, bool> = Param::boolean("notify", "Records an expiry event when the deadline comes.");
pub const MEMBERSHIP: &[Param] = &[GROUPS, NOTIFY.param];

pub fn read(caller: &Caller, fields: &Fields, zone: &Zone) -> Result<Terms> {
    let Some(expiry) = rule::expiry_or_keep(fields, zone)? else {
        return match MEMBERSHIP.iter().chain(&[JITTER.param, FROM]).find(|param| fields.has(param)) {
            Some(param) => {
                Err(Problem::invalid(param.name, "it contradicts expires=keep, which leaves all that as it is"))
            }
            None => Ok(Terms::Keep),
        };
    };
    let groups = Name::parse_groups(&fields.list(&GROUPS)?).map_err(|why| ("groups", why))?;
    groups.iter().try_for_each(|group| caller.require_within(group))?;
    Ok(Terms::New { expiry, groups, notify: fields.get(&NOTIFY)?, zone: zone.clone() })
}
