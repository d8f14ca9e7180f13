//! `/v1/expiry`: see what a rule gives, without storing anything.

use axum::http::Method;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        http::{request::Call, respond::Json, router::Endpoint},
        rule::{
            EXPIRES, RULE, {self},
        },
        schema::problem::Result,
    },
    domain::{
        Millis,
        access::Role,
        json::DeadlineFields,
        time::{deadline::Deadline, rule::Rule, zone::Shown},
    },
};

#[derive(Serialize, ToSchema)]
struct Preview {
    tz: String,
    #[serde(flatten)]
    #[schema(inline)]
    deadline: DeadlineFields,
    /// The four deadlines after that, for a repeating rule.
    #[schema(value_type = Vec<String>)]
    following: Vec<Shown>,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/expiry", Role::Read, preview)
            .named(
                "entries",
                "previewExpiry",
                "Try a rule. It stores nothing, and counts from `from`, which may be any instant, or from now.",
            )
            .query(&[&[EXPIRES], RULE])
            .ok::<Preview>("The deadline that the rule gives."),
    ]
}

async fn preview(call: Call) -> Result<Json<Preview>> {
    let zone = rule::zone(&call.caller, &call.query)?;
    let mut expiry = rule::expiry(&call.query, &zone)?;
    call.store().entries.policy().apply_default(&mut expiry, &zone);
    let from = expiry.from.unwrap_or_else(|| call.caller.now());
    let resolved = expiry.resolve(from, std::iter::empty())?;
    let rule = expiry.rule.as_ref().or(expiry.fallback.as_ref());
    // A ceiling alone, or one on a rule that gives no deadline, is the rule in effect.
    let rule = if matches!(rule, Some(Rule::Never)) { expiry.until.as_deref() } else { rule };
    // What a write at the moment of each deadline would get. None follows an `until` that has passed.
    let next = |&last: &Millis| {
        let ceiling = match expiry.until.as_deref() {
            Some(until) => until.deadline(last, last).ok()?,
            None => Deadline::NEVER,
        };
        Some(rule?.following(last)?.min(ceiling.0)).filter(|&next| next > last)
    };
    let deadlines = std::iter::successors(Some(resolved.period_end.0), next);
    let following = deadlines.skip(1).take(4).map(|deadline| zone.show(deadline)).collect();
    Ok(Json(Preview {
        tz: zone.name().into(),
        deadline: DeadlineFields::new(resolved.deadline, from, &zone),
        following,
    }))
}
