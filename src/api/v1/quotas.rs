//! `/v1/quotas/{key}`: several limits on one key, charged all or not at all.

use axum::{http::Method, response::Response};

use super::{
    counters::{IDEMPOTENCY_HEADER, REPLAYED, idempotency_key},
    operations::{
        answers::Quota,
        operation::{Verb, perform},
        verbs,
    },
};
use crate::{
    api::{
        http::{
            request::{Call, KEY},
            router::Endpoint,
        },
        schema::{
            endpoint::json,
            param::{Kind, Param},
            problem::{Code, Result},
        },
    },
    domain::operation::MAX_COUNT,
};

const PATH: &str = "/v1/quotas/{key}";
const LIMIT: Param = Param::new("RateLimit-Limit", Kind::Integer(0, MAX_COUNT), "Of the window with least left.");
const REMAINING: Param = Param::new("RateLimit-Remaining", Kind::Integer(0, MAX_COUNT), "What is left of it.");
const RESET: Param = Param::new("RateLimit-Reset", Kind::Integer(0, MAX_COUNT), "Seconds until it resets.");

pub fn endpoints() -> Vec<Endpoint> {
    let about = "Charge a quota. Give the limits of one or more windows. If any would pass its limit, none changes. A \
                 window that the call leaves out is neither checked nor charged.";
    vec![
        verbs::CHARGE
            .endpoint(Method::POST, PATH, charge)
            .named("quotas", "chargeQuota", about)
            .path(KEY.example("swagger-demo:quota"))
            .headers(IDEMPOTENCY_HEADER)
            .answers(200, "The windows after the charge.", json::<Quota>(), &[LIMIT, REMAINING, RESET, REPLAYED])
            .fails(&[Code::NotAQuota, Code::IdempotencyMismatch, Code::LimitReached, Code::OutOfMemory]),
        verbs::GET_QUOTA
            .endpoint(Method::GET, PATH, get)
            .named("quotas", "getQuota", "See a quota. It takes a charge's parameters, and changes nothing.")
            .path(KEY.example("swagger-demo:quota"))
            .answers(200, "The windows, at 0 where nothing was charged.", json::<Quota>(), &[LIMIT, REMAINING, RESET])
            .fails(&[Code::NotAQuota]),
    ]
}

async fn charge(call: Call) -> Result<Response> {
    let idempotency_key = idempotency_key(&call)?;
    perform(&call, call.key()?, Verb::Charge { idempotency_key }).await
}

async fn get(call: Call) -> Result<Response> {
    perform(&call, call.key()?, Verb::GetQuota).await
}
