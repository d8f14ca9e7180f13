//! `/v1/events`: the log of expiry events, by polling or as a stream.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::Body,
    http::{HeaderValue, Method, header},
    response::Response,
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use super::listing::{self, LIMIT, PREFIX};
use crate::{
    api::{
        http::{auth::Caller, request::Call, respond, router::Endpoint},
        schema::{
            endpoint::Gives,
            param::{Kind, Param, Params, Typed},
            problem::{Code, Result},
        },
    },
    domain::{
        Millis, Parsed,
        access::Role,
        entry::JSON,
        event::EventId,
        json::EventJson,
        time::duration::{MINUTE, TEN_YEARS},
    },
    store::{self, StoreError, events::Reading},
};

const AFTER: Typed<After> = Param::new("after", Kind::Text, "An event's id, a cursor, or `now`.").parsed(After::parse);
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
const EVENTS_PER_WRITE: usize = 100;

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

#[derive(Clone, Copy)]
enum After {
    Now,
    Event(EventId),
}

impl After {
    fn parse(text: &str) -> Parsed<Self> {
        if text.trim().eq_ignore_ascii_case("now") { Ok(Self::Now) } else { EventId::parse(text).map(Self::Event) }
    }
}

/// One caller's place in the log. It keeps no queue, so a client that stops reading holds only one chunk in memory.
struct Follower {
    caller: Caller,
    prefix: String,
    limit: usize,
    cursor: Option<EventId>,
}

impl Follower {
    async fn new(call: &Call, after: Option<After>, limit: usize) -> Result<Self> {
        let prefix = listing::prefix(&call.query)?;
        call.caller.require_overlap(&prefix)?;
        let cursor = match after {
            Some(After::Now) => Some(call.store().events.end().await?),
            Some(After::Event(id)) => Some(id),
            None => None,
        };
        Ok(Self { caller: call.caller.clone(), prefix, limit, cursor })
    }

    async fn read(&mut self) -> store::Result<Reading> {
        let wanted = |key: &str| key.starts_with(&self.prefix) && self.caller.grant.covers(key);
        let reading = self.caller.app.store.events.read(self.cursor, self.limit, wanted).await?;
        self.cursor = Some(reading.cursor);
        Ok(reading)
    }

    /// Reads until there are events, or `give_up` comes.
    async fn read_or_wait(&mut self, give_up: impl Future<Output = ()>) -> store::Result<Reading> {
        let mut give_up = std::pin::pin!(give_up);
        loop {
            let reading = self.read().await?;
            if !reading.events.is_empty() {
                return Ok(reading);
            }
            tokio::select! {
                biased;
                () = &mut give_up => return Ok(reading),
                () = self.caller.app.store.events.grows_past(reading.cursor) => {}
            }
        }
    }

    /// An outage does not end the stream: a browser would take the 503 of its next attempt as final.
    async fn next_write(&mut self) -> Option<Bytes> {
        loop {
            match self.read_or_wait(tokio::time::sleep(HEARTBEAT)).await {
                Ok(reading) => return Some(self.caller.app.store.namespace.budget.charge(server_sent(&reading))),
                Err(StoreError::CursorExpired) => return None,
                Err(_) => tokio::time::sleep(OUTAGE_PAUSE).await,
            }
        }
    }
}

/// Formats server-sent events. With none, it sends only the cursor as an id, so that a reconnecting client resumes there.
fn server_sent(reading: &Reading) -> Vec<u8> {
    let mut text = Vec::new();
    for event in &reading.events {
        // A stored JSON value keeps its line breaks, which would end the field. In JSON they are only white space.
        let data = respond::to_json(&EventJson::from(event), 256).into_iter();
        text.extend(format!("id: {}\ndata: ", event.id).bytes());
        text.extend(data.map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
        text.extend(b"\n\n");
    }
    if text.is_empty() { format!("id: {}\n\n", reading.cursor).into() } else { text }
}

async fn poll(call: Call) -> Result<Response> {
    let after = call.query.get(&AFTER)?;
    let wait = call.query.get(&POLL_WAIT)?;
    let mut reader = Follower::new(&call, after, listing::limit(&call.query)?).await?;
    let reading = if wait == 0 { reader.read().await } else { reader.read_or_wait(call.caller.app.wait(wait)).await }?;
    let page =
        EventPage { events: reading.events.iter().map(EventJson::from).collect(), cursor: reading.cursor.to_string() };
    Ok(respond::typed(JSON, call.store().namespace.budget.hold(respond::to_json(&page, 1024)).await?))
}

async fn follow(call: Call) -> Result<Response> {
    let resume = call.header("last-event-id").filter(|id| !id.is_empty()).as_deref().map(After::parse).transpose();
    let after = resume.map_err(|why| ("Last-Event-ID", why))?.or(call.query.get(&AFTER)?);
    let wait = call.query.get(&STREAM_WAIT)?.unwrap_or(TEN_YEARS);
    let app = call.caller.app.clone();
    let mut reader = Follower::new(&call, after.or(Some(After::Now)), EVENTS_PER_WRITE).await?;
    // Read before answering, so that an outage or a cursor that is too old gets its status.
    let first = app.store.namespace.budget.hold(server_sent(&reader.read().await?)).await?;
    let rest = stream::unfold(reader, |mut reader| async { reader.next_write().await.map(|write| (write, reader)) });
    let writes = stream::iter([first]).chain(rest.take_until(async move { app.wait(wait).await }));
    let mut response = respond::typed("text/event-stream", Body::from_stream(writes.map(Ok::<_, Infallible>)));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    Ok(response)
}
