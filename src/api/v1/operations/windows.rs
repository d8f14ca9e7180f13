//! A quota's parameters: the limit of each window, and the times that place the windows and a refund.

use crate::{
    api::{
        rule::{ANCHOR, TZ},
        schema::{
            fields::Fields,
            param::{Kind, Param, Typed},
            problem::{Code, Problem, Result},
        },
    },
    domain::{
        operation::MAX_COUNT,
        quota::{Charge, Limit},
        time::{
            instant,
            period::{Anchor, Unit},
            zone::Zone,
        },
    },
};

const fn limit(window: Unit) -> Typed<i64> {
    Param::integer::<0, MAX_COUNT>(window.name(), "A quota's limit for this window of the calendar in `tz`.")
}

pub const WINDOWS: &[Param] = &[
    limit(Unit::Minute).param,
    limit(Unit::Hour).param,
    limit(Unit::Day).param.example("100"),
    limit(Unit::Week).param,
    limit(Unit::Month).param,
    limit(Unit::Quarter).param,
    limit(Unit::Year).param,
];
const FROM: Param = Param::new("from", Kind::Time, "With a negative `by`: the time of the charge to refund.");
pub const TIMES: &[Param] = &[TZ.param, ANCHOR, FROM];

pub fn read_charge(fields: &Fields, by: i64, zone: &Zone, idempotency_key: Option<String>) -> Result<Charge> {
    let mut limits = Vec::new();
    for window in Unit::ALL {
        limits.extend(fields.get(&limit(window))?.map(|max| Limit { window, max }));
    }
    if limits.is_empty() {
        let names = Unit::ALL.map(Unit::name).join(", ");
        return Err(
            Code::InvalidRequest.because(format!("a quota needs a limit, such as day=100; its windows are {names}"))
        );
    }
    let anchor = fields.parsed(&ANCHOR, |text| Anchor::parse(text, zone))?;
    match (by.signum(), fields.parsed(&FROM, |text| instant::parse_start(text, zone))?) {
        (-1, None) => Err(Problem::invalid(FROM.name, "a refund needs it; send the time of the charge")),
        (1, Some(_)) => Err(Problem::invalid(FROM.name, "it is only for a refund; a charge counts now")),
        (_, from) => Ok(Charge { by, from, limits, zone: zone.clone(), anchor, idempotency_key }),
    }
}
