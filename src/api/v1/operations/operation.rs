//! The operations on one key, from their parameters to their answers, for single calls and batches alike.

use axum::{
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::Response,
};

use super::{
    answers::{Count, PutReceipt, Quota, Ttl},
    terms,
    verbs::{BY, LEASE, MAX, MAX_AGE, MIN},
    windows::read_charge,
};
use crate::{
    api::{
        http::{auth::Caller, request::Call, respond},
        rule,
        schema::{
            fields::Fields,
            problem::{Code, Problem, Result},
        },
    },
    domain::{
        Parsed,
        entry::{Conditions, Entry, Etag, JSON, Tags, Value},
        json::DeadlineFields,
        name::Key,
        operation::{Action, Increment, Operation, Outcome},
        time::zone::Zone,
    },
    store,
};

/// An operation, with what a single call takes from its headers and body and a batch from its fields.
pub enum Verb {
    Get(Conditions),
    Head(Conditions),
    Put(Value, Conditions),
    Delete(Conditions),
    GetTtl,
    SetTtl,
    Increment { idempotency_key: Option<String> },
    Charge { idempotency_key: Option<String> },
    GetQuota,
}

/// How an operation turned out, ready to become a response or one result of a batch.
pub enum Answer {
    Value(Entry),
    NotModified(Entry),
    Stored(PutReceipt, Etag),
    Ttl(Ttl),
    /// A repeat of an earlier increment wrote nothing, so it has no ETag.
    Counted(Count, Option<Etag>),
    Charged {
        quota: Quota,
        replayed: bool,
    },
    Deleted,
}

/// What is needed, besides the outcome, to answer an operation.
pub struct Pending {
    pub key: Key,
    pub zone: Zone,
    /// Whether an entry that is found is answered with its value, rather than its TTL.
    shows_value: bool,
    by: i64,
    max: Option<i64>,
}

pub fn conditions(names: [&str; 2], given: [Option<impl AsRef<str>>; 2]) -> Result<Conditions> {
    let parse = |index: usize| {
        let tags: Option<Parsed<_>> = given[index].as_ref().map(|text| Tags::parse(text.as_ref(), index == 1));
        tags.transpose().map_err(|why| Problem::invalid(names[index], why))
    };
    Ok(Conditions { if_match: parse(0)?, if_none_match: parse(1)? })
}

/// Turns a request into the operation for the store, and what is needed to answer it afterwards.
pub fn plan(caller: &Caller, key: Key, fields: &Fields, verb: Verb) -> Result<(Operation, Pending)> {
    let zone = rule::zone(caller, fields)?;
    let (mut by, mut max) = (0, None);
    let shows_value = matches!(verb, Verb::Get(_) | Verb::Head(_));
    let max_age = || fields.get(&MAX_AGE).map(Option::unwrap_or_default);
    let action = match verb {
        Verb::Get(conditions) => Action::Get { with_body: true, max_age: max_age()?, conditions },
        Verb::Head(conditions) => Action::Get { with_body: false, max_age: max_age()?, conditions },
        Verb::GetTtl => Action::Inspect,
        Verb::Delete(conditions) => Action::Delete(conditions),
        Verb::SetTtl => Action::SetDeadline(rule::expiry(fields, &zone)?),
        Verb::Put(value, conditions) => {
            let terms = terms::read(caller, fields, &zone)?;
            let lease = fields.get(&LEASE)?;
            Action::Put { value, terms, conditions, lease }
        }
        Verb::Increment { idempotency_key } => {
            (by, max) = (fields.get(&BY)?, fields.get(&MAX)?);
            let min = fields.get(&MIN)?;
            if min.zip(max).is_some_and(|(min, max)| min > max) {
                return Err(Problem::invalid("min", "it is above `max`; send a lower one"));
            }
            let terms = terms::read(caller, fields, &zone)?;
            Action::Increment(Increment { by, min, max, terms, idempotency_key })
        }
        Verb::Charge { idempotency_key } => {
            by = fields.get(&BY)?;
            Action::Charge(read_charge(fields, by, &zone, idempotency_key)?)
        }
        Verb::GetQuota => {
            // It has no effect here, but a bad one is still a mistake.
            fields.get(&BY)?;
            Action::Charge(read_charge(fields, 0, &zone, None)?)
        }
    };
    Ok((Operation { key: key.clone(), action }, Pending { key, zone, shows_value, by, max }))
}

/// Runs a single call's operation.
pub async fn perform(call: &Call, key: Key, verb: Verb) -> Result<Response> {
    let (operation, pending) = plan(&call.caller, key, &call.query, verb)?;
    let outcome = call.store().entries.run(Box::new(operation)).await;
    let now = call.caller.now();
    let with_etag = |mut response: Response, etag: Option<Etag>| {
        response.headers_mut().extend(etag.map(|etag| (header::ETAG, respond::etag(etag))));
        response
    };
    Ok(match pending.answer(&call.caller, outcome, now)? {
        Answer::Value(entry) => respond::entry(entry, now),
        Answer::NotModified(entry) => respond::with_status(StatusCode::NOT_MODIFIED, respond::validators(&entry, now)),
        Answer::Stored(stored, etag) => with_etag(respond::json(&stored), Some(etag)),
        Answer::Ttl(ttl) => respond::json(&ttl),
        Answer::Deleted => respond::no_content(),
        Answer::Counted(count, etag) => {
            let mut response = with_etag(respond::json(&count), etag);
            response.headers_mut().extend(count.rate_limit_headers().chain(replay_header(etag.is_none())));
            response
        }
        Answer::Charged { quota, replayed } => {
            let mut response = respond::typed(JSON, respond::to_json(&quota, 512));
            response.headers_mut().extend(quota.rate_limit_headers().chain(replay_header(replayed)));
            response
        }
    })
}

fn replay_header(replayed: bool) -> Option<(HeaderName, HeaderValue)> {
    replayed.then(|| (HeaderName::from_static("idempotent-replayed"), HeaderValue::from_static("true")))
}

impl Pending {
    pub fn answer(&self, caller: &Caller, outcome: store::Result<Outcome>, now: i64) -> Result<Answer> {
        let deadline_fields = |deadline| DeadlineFields::new(deadline, now, &self.zone);
        let count = |value, deadline| Count::new(self.key.clone(), value, self.max, deadline_fields(deadline));
        let quota = |usage: &[_]| Quota::new(self.key.clone(), usage, now, &self.zone);
        let outcome = outcome?;
        if self.shows_value {
            caller.count_outcome(&outcome);
        }
        match outcome {
            Outcome::Found(entry) if self.shows_value => Ok(Answer::Value(entry)),
            Outcome::Found(entry) => {
                Ok(Answer::Ttl(Ttl::new(self.key.clone(), deadline_fields(entry.deadline), &entry, &caller.grant)))
            }
            Outcome::NotModified(entry) => Ok(Answer::NotModified(entry)),
            Outcome::Missing => Err(Code::NotFound.because("no live entry has this key")),
            Outcome::Stored { deadline, etag } => {
                Ok(Answer::Stored(PutReceipt { key: self.key.clone(), deadline: deadline_fields(deadline) }, etag))
            }
            Outcome::Counted { value, deadline, etag } => Ok(Answer::Counted(count(value, deadline), etag)),
            Outcome::Done => Ok(Answer::Deleted),
            Outcome::LimitReached { value, deadline } => Err(count(value, deadline).refusal(self.by)),
            Outcome::Charged { usage, replayed } => Ok(Answer::Charged { quota: quota(&usage), replayed }),
            Outcome::ChargeRefused(usage) => Err(quota(&usage).refusal(&usage, self.by, now)),
            Outcome::Mismatch => Err(Code::IdempotencyMismatch.because(
                "it was first sent on this key with another `by` or other windows; give each call a key of its own",
            )),
            Outcome::WindowOver => Err(Code::DeadlinePassed
                .because("the counter that was charged at `from` has ended, so there is nothing to refund")
                .about("from")),
            Outcome::CutOff => Err(Code::PreconditionFailed
                .because(
                    "one of the groups was cut off since the lease was given, or since `from`; read the data again",
                )
                .about("groups")),
            Outcome::NotAQuota => {
                Err(Code::NotAQuota.because("this key holds something else; delete it or use another key"))
            }
            Outcome::ConditionFailed => {
                Err(Code::PreconditionFailed.because("the entry is not as the condition says; read it again"))
            }
            Outcome::LeaseLost => Err(Code::PreconditionFailed
                .because(
                    "the key was written or deleted since this lease was given, or it is 10 minutes old; ask again",
                )
                .about("lease")),
            Outcome::NotACounter => Err(Code::NotACounter
                .because("its value is not a decimal integer, or was put with `stale`; delete it or use another key")),
            Outcome::Overflow => Err(Code::CounterOverflow.because("a counter stays within ±(2^53 − 1)")),
            Outcome::BadRule(error) => Err(error.into()),
            Outcome::NoRoom => {
                Err(Code::TooLarge.because("this answer holds 64 MiB of values already; get this key in another call"))
            }
            Outcome::Leased(_) | Outcome::LeaseHeld | Outcome::Present => unreachable!("no verb asks for a lease"),
        }
    }
}
