//! `/v1/batch`: many operations in one call, each answered as its single call would be.

mod request;

use std::sync::Arc;

use axum::{http::Method, response::Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    call::{Call, LARGE_BODY_BYTES},
    endpoint::{Endpoint, Takes},
    operation::{Answer, Pending},
    problem::{Code, Result},
    respond,
};
use crate::domain::{
    Millis,
    access::Role,
    entry::{Etag, JSON},
    json::{DeadlineFields, ValueFields},
};
use crate::store::Room;

const MAX_ANSWER_VALUE_BYTES: usize = 64 << 20;
/// Other requests on this thread get a turn after this many operations.
const TURN: usize = 128;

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
    let example = r#"{"operations": [{"op": "put", "key": "ranking", "json": [3, 1, 2], "expires": "midnight"}, {"op": "get", "key": "ranking"}]}"#;
    vec![
        Endpoint::new(Method::POST, "/v1/batch", Role::Read, run)
            .named("batch", "runBatch", about)
            .takes(Takes::Json(&request::BATCH, example))
            .ok::<BatchResults>("A result for each operation."),
    ]
}

async fn run(mut call: Call) -> Result<Response> {
    let body = call.body(LARGE_BODY_BYTES).await?;
    let (mut operations, mut pendings) = (Vec::new(), Vec::new());
    for turn in request::split(&body)?.chunks(TURN) {
        for raw in turn {
            pendings.push(request::plan(&call.caller, raw).map(|(operation, pending)| {
                operations.push(operation);
                pending
            }));
        }
        yield_after(turn.len()).await;
    }
    let room = Arc::new(Room::for_batch(MAX_ANSWER_VALUE_BYTES));
    let mut outcomes = call.store().run_all(operations, &room).await.into_iter();

    // Written a result at a time, as `BatchResults` describes it, so that each value is freed once it is copied.
    let mut answer = Vec::with_capacity(256 * pendings.len());
    answer.extend_from_slice(br#"{"results":["#);
    for turn in pendings.chunks(TURN) {
        let now = call.caller.now();
        for pending in turn {
            let pending = pending.as_ref();
            let answered = pending.map_err(Clone::clone).and_then(|pending| {
                pending.answer(&call.caller, outcomes.next().expect("each operation has an outcome"), now)
            });
            serde_json::to_writer(&mut answer, &BatchResult::new(pending.ok(), &answered, now))
                .expect("a result is plain data");
            answer.push(b',');
        }
        yield_after(turn.len()).await;
    }
    answer.pop_if(|last| *last == b',');
    answer.extend_from_slice(b"]}");
    drop(room);
    Ok(respond::typed(JSON, call.store().budget.charge(answer)))
}

async fn yield_after(operations: usize) {
    if operations == TURN {
        tokio::task::yield_now().await;
    }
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
                ..base
            },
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
                let (code, detail, parameter) =
                    (Some(problem.code), Some(&*problem.detail), problem.parameter.as_deref());
                Self { status: problem.status, code, detail, parameter, value: problem.value, ..base }
            }
        }
    }
}
