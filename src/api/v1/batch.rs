//! `/v1/batch`: many operations in one call, each answered as its single call would be.

mod request;

use std::sync::Arc;

use axum::{http::Method, response::Response};
use serde::Serialize;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::{
    counters::idempotency_key,
    operations::operation::{Answer, Pending},
};
use crate::{
    api::{
        http::{
            auth::Caller,
            request::{Call, LARGE_BODY_BYTES},
            respond,
            router::Endpoint,
        },
        schema::{
            endpoint::Takes,
            param::{Kind, Param},
            problem::{Code, Result},
            windows::QuotaWindows,
        },
    },
    domain::{
        Millis,
        access::Role,
        entry::{Etag, JSON},
        json::{DeadlineFields, ValueFields},
        operation::Outcome,
    },
    store,
    store::memory::AnswerLimit,
};

const MAX_ANSWER_VALUE_BYTES: usize = 64 << 20;
/// The usual size of one result, not counting its value.
const RESULT_BYTES: usize = 256;
/// JSON up to this size takes a few tenths of a millisecond, so it is handled on the serving thread.
const QUICK_BYTES: usize = 128 << 10;
const HEADERS: &[Param] = &[Param::new(
    "Idempotency-Key",
    Kind::Text,
    "Together with its position, the key of each increment or charge that has none of its own.",
)];

#[derive(Serialize, ToSchema)]
struct BatchResults<'a> {
    /// In the order of the operations.
    results: Vec<BatchResult<'a>>,
}

/// The single call's status, with its JSON fields or its error's.
#[derive(Default, Serialize, ToSchema)]
struct BatchResult<'a> {
    status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    /// A counter's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<i64>)]
    remaining: Option<Option<i64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = QuotaWindows, required = false)]
    windows: Option<&'a QuotaWindows>,
    /// There, and true, on the result of a repeated idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    replayed: Option<bool>,
    #[serde(flatten)]
    #[schema(inline)]
    deadline: Option<DeadlineFields>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    etag: Option<Etag>,
    #[serde(flatten)]
    #[schema(inline)]
    content: ValueFields<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<&'a [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notify: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Code, required = false)]
    code: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    detail: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameter: Option<&'a str>,
}

pub fn endpoints() -> Vec<Endpoint> {
    let about = "Run up to 10,000 operations. One that is bad, forbidden or interrupted fails alone. Operations on one \
                 key apply in order, but a batch is not a transaction.";
    let example = r#"{"operations": [{"op": "put", "key": "swagger-demo:ranking", "json": [3, 1, 2], "expires": "midnight"}, {"op": "get", "key": "swagger-demo:ranking"}]}"#;
    vec![
        Endpoint::new(Method::POST, "/v1/batch", Role::Read, run)
            .named("batch", "runBatch", about)
            .headers(HEADERS)
            .takes(Takes::Json(&request::BATCH, example))
            .ok::<BatchResults>("A result for each operation."),
    ]
}

async fn run(mut call: Call) -> Result<Response> {
    let batch_key = idempotency_key(&call)?;
    // The operations copy their values out of the body. Keeping it to the end keeps that memory counted in the budget.
    let body = call.body(LARGE_BODY_BYTES).await?;
    let caller = call.caller.clone();
    let json = body.clone();
    let (operations, pendings) =
        without_stalling(body.len(), move || request::plan_all(&caller, &json, batch_key)).await?;
    let limit = Arc::new(AnswerLimit::for_batch(MAX_ANSWER_VALUE_BYTES));
    let outcomes = call.store().entries.run_all(operations, &limit).await;
    let size = limit.taken() + RESULT_BYTES * pendings.len();
    let full = outcomes.iter().any(|outcome| matches!(outcome, Err(store::StoreError::Full)));
    let why_full = if full { Box::pin(call.store().reports.explain_full()).await } else { String::new() };
    let caller = call.caller;
    let answer = move || {
        let answer = write_results(&caller, &pendings, outcomes, &why_full);
        drop(limit);
        caller.app.store.namespace.budget.charge(answer)
    };
    Ok(respond::typed(JSON, without_stalling(size, answer).await))
}

/// Reads or writes large JSON on another thread, so that this thread's other requests do not wait for it.
async fn without_stalling<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes <= QUICK_BYTES { work() } else { spawn_blocking(work).await.expect("the work does not panic") }
}

/// Writes `BatchResults` a result at a time, so that each value is freed once it is copied.
fn write_results(
    caller: &Caller,
    pendings: &[Result<Pending>],
    outcomes: Vec<store::Result<Outcome>>,
    why_full: &str,
) -> Vec<u8> {
    let mut outcomes = outcomes.into_iter();
    let mut answer = Vec::with_capacity(RESULT_BYTES * pendings.len());
    answer.extend_from_slice(br#"{"results":["#);
    for pending in pendings {
        let pending = pending.as_ref();
        let now = caller.now();
        let answered = pending
            .map_err(Clone::clone)
            .and_then(|pending| pending.answer(caller, outcomes.next().expect("each operation has an outcome"), now));
        let answered = answered.map_err(|problem| problem.explained(why_full));
        serde_json::to_writer(&mut answer, &BatchResult::new(pending.ok(), &answered, now))
            .expect("a result is plain data");
        answer.push(b',');
    }
    answer.pop_if(|last| *last == b',');
    answer.extend_from_slice(b"]}");
    answer
}

impl<'a> BatchResult<'a> {
    fn new(pending: Option<&'a Pending>, answered: &'a Result<Answer>, now: Millis) -> Self {
        let base = Self { status: 200, key: pending.map(|pending| &*pending.key), ..Self::default() };
        let deadline_of = |deadline| pending.map(|pending| DeadlineFields::new(deadline, now, &pending.zone));
        match answered {
            Ok(Answer::Value(entry)) => Self {
                deadline: deadline_of(entry.deadline),
                etag: Some(entry.etag),
                content: ValueFields::new(&entry.value),
                ..base
            },
            Ok(Answer::NotModified(entry)) => {
                Self { status: 304, deadline: deadline_of(entry.deadline), etag: Some(entry.etag), ..base }
            }
            Ok(Answer::Stored(stored, etag)) => Self { deadline: Some(stored.deadline), etag: Some(*etag), ..base },
            Ok(Answer::Counted(count, etag)) => Self {
                value: Some(count.value),
                remaining: Some(count.remaining),
                deadline: Some(count.deadline),
                etag: *etag,
                replayed: etag.is_none().then_some(true),
                ..base
            },
            Ok(Answer::Charged { quota, replayed }) => {
                Self { windows: Some(&quota.windows), replayed: replayed.then_some(true), ..base }
            }
            Ok(Answer::Ttl(ttl)) => Self {
                deadline: Some(ttl.deadline),
                content: ValueFields { content_type: Some(&ttl.content_type), ..ValueFields::default() },
                size: Some(ttl.size),
                groups: Some(&ttl.groups),
                notify: Some(ttl.notify),
                ..base
            },
            Ok(Answer::Deleted) => Self { status: 204, ..base },
            Err(problem) => {
                let problem = problem.document();
                let code = Some(problem.code);
                let detail = Some(&*problem.detail);
                let parameter = problem.parameter.as_deref();
                let windows = problem.windows.as_deref();
                Self { status: problem.status, code, detail, parameter, value: problem.value, windows, ..base }
            }
        }
    }
}
