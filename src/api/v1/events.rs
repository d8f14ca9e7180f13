//! `/v1/events`: the log of expiry events, by polling or as a stream.

use std::time::Duration;

use axum::{
    http::{HeaderName, HeaderValue, Method, header},
    response::Response,
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use super::listing::{
    LIMIT, PREFIX, {self},
};
use crate::{
    api::{
        http::{pieces, request::Call, respond, router::Endpoint},
        schema::{
            endpoint::Gives,
            param::{Kind, Param, Params, Typed},
            problem::{Code, Result},
        },
    },
    domain::{
        Millis,
        access::Role,
        entry::JSON,
        event::{EventId, Place},
        json::EventJson,
        time::duration::{MINUTE, TEN_YEARS},
    },
    store::{
        StoreError,
        events::{LogReader, PageSize, Reading},
        {self},
    },
};

const AFTER: Typed<Place> =
    Param::new("after", Kind::Text, "An event's id, a cursor, `oldest` or `now`.").parsed(Place::parse);
const POLL_WAIT: Typed<Millis, Millis> =
    Param::duration::<MINUTE>("wait", "Holds an empty answer this long, {limit} at most.").or("0");
const STREAM_WAIT: Typed<Millis> =
    Param::duration::<TEN_YEARS>("wait", "Ends the stream after this long. By default it stays open.");
const POLL: Params = &[&[AFTER.param, PREFIX.param, LIMIT.param, POLL_WAIT.param]];
const STREAM: Params = &[&[AFTER.param, PREFIX.param, STREAM_WAIT.param.example("2s")]];
const RESUME: &[Param] = &[Param::new("Last-Event-ID", Kind::Text, "Goes on after this event, whatever `after` says.")];
/// Proxies close a connection that stays silent.
const HEARTBEAT: Duration = Duration::from_secs(15);
const OUTAGE_PAUSE: Duration = Duration::from_millis(250);
/// Makes nginx, and the gateways built on it, pass each event on at once.
const ACCEL_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");
/// About what a client holds in memory once it has stopped reading.
const PAGE_BYTES: usize = 1 << 20;
const STREAM_READ: PageSize = PageSize { events: 1000, bytes: 16 << 10 };

// This only describes the answer, which is put together from JSON that all readers share.
#[derive(Serialize, ToSchema)]
struct EventPage<'a> {
    events: Vec<EventJson<'a>>,
    /// Send it as `after` to go on.
    cursor: String,
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/v1/events", Role::Read, poll)
            .named("events", "listEvents", "Read expiry events. Without `after`, it starts at the oldest kept.")
            .query(POLL)
            .ok::<EventPage>("Events, in the log's order.")
            .fails(&[Code::CursorExpired]),
        Endpoint::new(Method::GET, "/v1/events/stream", Role::Read, follow)
            .named(
                "events",
                "streamEvents",
                "Follow expiry events. They come as unnamed server-sent events with ids, by default from now on.",
            )
            .query(STREAM)
            .headers(RESUME)
            .answers(200, "Each event's data is an Event.", Gives::Text("text/event-stream"), &[])
            .fails(&[Code::CursorExpired]),
    ]
}

async fn open(call: &Call, after: Place) -> Result<LogReader> {
    let prefix = listing::prefix(&call.query)?;
    call.caller.require_overlap(&prefix)?;
    let grant = call.caller.grant.clone();
    Ok(LogReader::open(&call.store().events, after, move |key| key.starts_with(&prefix) && grant.covers(key)).await?)
}

/// Waits for the next events that the reader wants.
async fn next_events(reader: &mut LogReader, amount: PageSize) -> store::Result<Reading> {
    loop {
        reader.more().await?;
        let reading = reader.read(amount).await?;
        if !reading.events.is_empty() {
            return Ok(reading);
        }
    }
}

async fn poll(call: Call) -> Result<Response> {
    let after = call.query.get(&AFTER)?.unwrap_or(Place::Oldest);
    let wait = call.query.get(&POLL_WAIT)?;
    let amount = PageSize { events: listing::limit(&call.query)?, bytes: PAGE_BYTES };
    let mut reader = open(&call, after).await?;
    let mut reading = reader.read(amount).await?;
    if reading.events.is_empty() && wait > 0 {
        tokio::select! {
            found = next_events(&mut reader, amount) => reading = found?,
            () = call.caller.wait(wait) => {}
        }
        call.caller.confirm()?;
    }
    let end = format!(r#"],"cursor":"{}"}}"#, reader.cursor());
    let page: Vec<_> = [r#"{"events":["#.into()].into_iter().chain(reading.json_items()).chain([end.into()]).collect();
    let length: usize = page.iter().map(Bytes::len).sum();
    let mut response = respond::typed(JSON, pieces::one_at_a_time(pieces::writes(page.into_iter())));
    response.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    Ok(response)
}

async fn follow(call: Call) -> Result<Response> {
    let resume = call.header("last-event-id").filter(|id| !id.is_empty()).as_deref().map(Place::parse).transpose();
    let after = resume.map_err(|why| ("Last-Event-ID", why))?.or(call.query.get(&AFTER)?);
    let wait = call.query.get(&STREAM_WAIT)?.unwrap_or(TEN_YEARS);
    let mut reader = open(&call, after.unwrap_or(Place::Now)).await?;
    // Read before answering, so that an outage or a cursor that is too old gets its status.
    let first = server_sent(reader.read(STREAM_READ).await?, reader.cursor());
    let rest = stream::unfold(reader, |mut reader| async {
        let reading =
            tokio::time::timeout(HEARTBEAT, next_in_stream(&mut reader)).await.unwrap_or(Some(Reading::default()));
        Some((server_sent(reading?, reader.cursor()), reader))
    });
    let caller = call.caller.clone();
    let texts = stream::iter([first]).chain(rest.take_until(async move { caller.wait(wait).await }));
    let body = pieces::one_at_a_time(texts.flat_map(|text| pieces::writes(text.into_iter())));
    let mut response = respond::typed("text/event-stream", body);
    response.headers_mut().insert(ACCEL_BUFFERING, HeaderValue::from_static("no"));
    Ok(response)
}

/// `None` ends the stream. An outage does not: a browser would take the 503 of its next attempt as final.
async fn next_in_stream(reader: &mut LogReader) -> Option<Reading> {
    loop {
        match next_events(reader, STREAM_READ).await {
            Ok(reading) => return Some(reading),
            Err(StoreError::CursorExpired) => return None,
            Err(_) => tokio::time::sleep(OUTAGE_PAUSE).await,
        }
    }
}

/// Formats server-sent events. With none, it sends only the cursor as an id, so that a reconnecting client resumes there.
fn server_sent(reading: Reading, cursor: EventId) -> Vec<Bytes> {
    if reading.events.is_empty() {
        return vec![format!("id: {cursor}\n\n").into()];
    }
    let events = reading.events.into_iter();
    events.flat_map(|event| [format!("id: {}\ndata: ", event.id).into(), event.json, "\n\n".into()]).collect()
}
