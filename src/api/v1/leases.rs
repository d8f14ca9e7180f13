//! `/v1/leases/{key}`: one caller refills a missing key, and the rest wait for it.

use axum::{
    http::{HeaderName, HeaderValue, Method, StatusCode},
    response::{IntoResponse, NoContent, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    entries::ENTRY_HEADERS,
    operations::verbs::{LEASE, MAX_AGE},
};
use crate::{
    api::{
        http::{
            request::{Call, KEY},
            respond,
            router::Endpoint,
        },
        schema::{
            endpoint::{Gives, json},
            param::{Kind, Param, Params, Typed},
            problem::{Code, Problem, Result},
        },
    },
    domain::{
        Millis,
        access::Role,
        entry::Entry,
        operation::{LEASE_LIFETIME, Lease},
        time::duration::MINUTE,
    },
    store::entries::{Refill, RefillTerms},
};

const HOLD: Typed<Millis, Millis> = Param::duration::<LEASE_LIFETIME>(
    "hold",
    "How long others wait before one of them gets the lease too; {default} by default, {limit} at most.",
)
.or("10s");
const WAIT: Typed<Millis, Millis> = Param::duration::<MINUTE>(
    "wait",
    "How long to wait for another caller's refill; {default} by default, {limit} at most.",
)
.or("5s");
const HELD_LEASE: Typed<Lease, Lease> = LEASE.required();
const TAKE: Params = &[&[HOLD.param, WAIT.param, MAX_AGE.param]];
const RELEASE: Params = &[&[HELD_LEASE.param.example("3f1c9a7be2d04c558a61f0b97d23e4c601a2dc4f7e00")]];

const STALE: Param = Param::new("Curfew-Stale", Kind::Boolean, "The entry has ended. It was put with `stale`.");
const VALUE_HEADERS: &[Param] = &[ENTRY_HEADERS[0], ENTRY_HEADERS[1], ENTRY_HEADERS[2], STALE];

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
            .path(KEY.example("swagger-demo:report"))
            .query(TAKE)
            .answers(
                200,
                "The entry or, while another caller refills it, its stand-in.",
                Gives::AnyBytes,
                VALUE_HEADERS,
            )
            .answers(201, "This caller is to refill it.", json::<Granted>(), &[])
            .fails(&[Code::LeaseHeld, Code::OutOfMemory]),
        Endpoint::new(Method::DELETE, "/v1/leases/{key}", Role::Write, release)
            .named("leases", "releaseLease", "Hand a lease on at once.")
            .path(KEY.example("swagger-demo:report"))
            .query(RELEASE)
            .answers(
                200,
                "The lease is handed on, and this is the ended entry's stand-in.",
                Gives::AnyBytes,
                VALUE_HEADERS,
            )
            .no_content("The lease is handed on, and there is no stand-in."),
    ]
}

async fn take(call: Call) -> Result<Response> {
    let key = call.key()?;
    let app = &call.caller.app;
    let hold = call.query.get(&HOLD)?;
    if hold == 0 {
        return Err(Problem::invalid("hold", "it would hold no one; send a length above zero, such as 10s"));
    }
    let wait = call.query.get(&WAIT)?;
    let max_age = call.query.get(&MAX_AGE)?.unwrap_or(0);
    let refill =
        app.store.entries.refill(&key, RefillTerms { hold, max_age }, call.caller.wait_while_connected(wait)).await?;
    call.caller.count_read(matches!(refill, Refill::Found(_) | Refill::StandIn(_)));
    match refill {
        Refill::Found(entry) => Ok(respond::entry(entry, call.caller.now())),
        Refill::StandIn(entry) => Ok(stand_in(entry, &call)),
        Refill::Leased(lease) => {
            Ok(respond::with_status(StatusCode::CREATED, respond::json(&Granted { lease: lease.token() })))
        }
        Refill::StillHeld => {
            Err(Code::LeaseHeld.because("another caller is still refilling this key; ask again, or wait longer"))
        }
    }
}

async fn release(call: Call) -> Result<Response> {
    let ended = call.store().entries.release(call.key()?, call.query.get(&HELD_LEASE)?).await?;
    Ok(ended.map_or_else(|| NoContent.into_response(), |entry| stand_in(entry, &call)))
}

fn stand_in(entry: Entry, call: &Call) -> Response {
    let mut response = respond::entry(entry, call.caller.now());
    response.headers_mut().insert(HeaderName::from_static("curfew-stale"), HeaderValue::from_static("true"));
    response
}
