//! The role and the parameters of each operation on one key, stated once for its single call and for a batch.

use axum::{http::Method, response::Response};

use super::{
    terms::{MEMBERSHIP, STALE},
    windows::{TIMES, WINDOWS},
};
use crate::{
    api::{
        http::{request::Call, router::Endpoint},
        rule::{EXPIRES, EXPIRES_OR_KEEP, RULE, TZ},
        schema::{
            param::{Kind, Param, Params, Typed},
            problem::Result,
        },
    },
    domain::{
        Millis,
        access::Role,
        operation::{Lease, MAX_COUNT},
        time::duration::HOUR,
    },
};

pub const LEASE: Typed<Lease> =
    Param::new("lease", Kind::Text, "The lease that this refill was given.").parsed(Lease::parse);
pub const MAX_AGE: Typed<Millis> = Param::duration::<HOUR>(
    "max_age",
    "Allows a copy in the replica's memory that Redis confirmed at most this long ago, {limit} at most. Without it, \
     the read shows every earlier write.",
);
pub const BY: Typed<i64, i64> =
    Param::integer::<{ -MAX_COUNT }, MAX_COUNT>("by", "What to add; {default} by default. It may be negative or 0.")
        .or("1");
pub const MAX: Typed<i64> =
    Param::integer::<0, MAX_COUNT>("max", "A positive `by` that would pass this changes nothing and gets 429.");
pub const MIN: Typed<i64> = Param::integer::<{ -MAX_COUNT }, MAX_COUNT>(
    "min",
    "A negative `by` that would go below this changes nothing and gets 429.",
);
pub const AMOUNTS: &[Param] = &[BY.param, MAX.param, MIN.param];

pub struct Signature {
    pub role: Role,
    /// A single call takes these in its query, and a batch as an operation's fields.
    pub params: Params,
}

pub const GET: Signature = Signature { role: Role::Read, params: &[&[MAX_AGE.param]] };
pub const PUT: Signature =
    Signature { role: Role::Write, params: &[&[EXPIRES_OR_KEEP], RULE, MEMBERSHIP, &[STALE.param, LEASE.param]] };
pub const DELETE: Signature = Signature { role: Role::Write, params: &[] };
pub const GET_TTL: Signature = Signature { role: Role::Read, params: &[&[TZ.param]] };
pub const SET_TTL: Signature = Signature { role: Role::Write, params: &[&[EXPIRES.example("midnight")], RULE] };
pub const INCREMENT: Signature =
    Signature { role: Role::Write, params: &[AMOUNTS, &[EXPIRES_OR_KEEP.example("midnight")], RULE, MEMBERSHIP] };
pub const CHARGE: Signature = Signature { role: Role::Write, params: &[WINDOWS, &[BY.param], TIMES] };
pub const GET_QUOTA: Signature = Signature { role: Role::Read, params: CHARGE.params };

impl Signature {
    /// Starts the declaration of the single call.
    pub fn endpoint<H, F>(&self, method: Method, path: &'static str, handler: H) -> Endpoint
    where
        H: Fn(Call) -> F + Copy + Send + Sync + 'static,
        F: Future<Output = Result<Response>> + Send + 'static,
    {
        Endpoint::new(method, path, self.role, handler).query(self.params)
    }
}
