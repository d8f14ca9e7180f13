//! `/v1/leases/{key}`: one caller refills a missing key, and the rest wait for it.

use axum::{
    http::{Method, StatusCode},
    response::Response,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    call::Call,
    endpoint::{Endpoint, Gives, json},
    entries::{ENTRY_HEADERS, KEY, LEASE},
    param::{Kind, Param, Params},
    problem::{Code, Problem, Result},
    respond, rule,
};
use crate::{
    domain::{
        access::Role,
        operation::{Action, LEASE_LIFETIME, Lease, Operation},
        time::duration::{MINUTE, SECOND},
    },
    store::Refill,
};

const TAKE: Params = &[&[
    Param::new(
        "hold",
        Kind::Time,
        "How long others wait before one of them gets the lease too; 10s by default, 10m at most.",
    ),
    Param::new("wait", Kind::Time, "How long to wait for another caller's refill; 5s by default, 60s at most."),
]];
const RELEASE: Params = &[&[LEASE.required().example("3f1c9a7be2d04c558a61f0b97d23e4c601a2dc4f7e00")]];

#[derive(Serialize, ToSchema)]
#[schema(as = Lease)]
struct Granted {
    /// Send it as `lease` with the put.
    lease: String,
}

pub fn endpoints() -> Vec<Endpoint> {
    let about = "Get a value, or the right to refill it. The put that follows gets 412 if the key was written or deleted \
                 meanwhile, and counts calendar rules from the time of the lease.";
    vec![
        Endpoint::new(Method::POST, "/v1/leases/{key}", Role::Write, take)
            .named("leases", "takeLease", about)
            .path(KEY.example("report"))
            .query(TAKE)
            .answers(200, "The entry is there, or another caller has refilled it.", Gives::AnyBytes, ENTRY_HEADERS)
            .answers(201, "This caller is to refill it.", json::<Granted>(), &[])
            .fails(&[Code::LeaseHeld, Code::OutOfMemory]),
        Endpoint::new(Method::DELETE, "/v1/leases/{key}", Role::Write, release)
            .named("leases", "releaseLease", "Hand a lease on at once.")
            .path(KEY.example("report"))
            .query(RELEASE)
            .no_content("This lease no longer holds anyone up."),
    ]
}

async fn take(call: Call) -> Result<Response> {
    let (key, app) = (call.key()?, &call.caller.app);
    let hold = rule::bounded(&call.query, "hold", 10 * SECOND, LEASE_LIFETIME)?;
    if hold == 0 {
        return Err(Problem::invalid("hold", "it would hold no one; send a length above zero, such as 10s"));
    }
    let wait = rule::bounded(&call.query, "wait", 5 * SECOND, MINUTE)?;
    match app.store.refill(&key, hold, app.wait(wait)).await? {
        Refill::Found(entry) => Ok(respond::entry(entry, call.caller.now())),
        Refill::Leased(lease) => {
            Ok(respond::with_status(StatusCode::CREATED, respond::json(&Granted { lease: lease.token() })))
        }
        Refill::StillHeld => {
            Err(Code::LeaseHeld.because("another caller is still refilling this key; ask again, or wait longer"))
        }
    }
}

async fn release(call: Call) -> Result<Response> {
    let (key, lease) = (call.key()?, call.query.required("lease", Lease::parse)?);
    call.store().run(Operation { key, action: Action::ReleaseLease(lease) }).await?;
    Ok(respond::no_content())
}
