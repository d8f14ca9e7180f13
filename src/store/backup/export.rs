//! Writes a namespace's lines in the order that an import needs.
//!
//! Webhooks' places come before the log, so that no webhook starts on events that it already has. The log comes before
//! the entries, so that its ids are taken before any entry can yield a new event. Schedules come last, so that no sweep
//! starts on half of the entries.

use std::collections::BTreeMap;

use bytes::Bytes;
use redis::cmd;
use tokio::sync::mpsc::Sender;

use super::{
    entries::export_entries,
    line::{FORM, Line, LineType, Time},
    output::Output,
    stored::describe,
};
use crate::{
    domain::{access::Grant, event::EventId, sweep::Schedule},
    redis::{client::Lane, lane::ROUND_WEIGHT},
    store::{
        error::{Result, StoreError},
        events::{Delivery, PAGE_EVENTS, StoredEvent, Stream, copied_field},
        format::header::Header,
        handle::Store,
        namespace::Namespace,
        records::{Held, Records, Table},
    },
};

/// The first partition's `state` hash at one moment.
struct LogState(BTreeMap<String, Vec<u8>>);

impl LogState {
    fn id(&self, field: &str) -> EventId {
        self.0.get(field).and_then(|id| EventId::parse(str::from_utf8(id).ok()?).ok()).unwrap_or_default()
    }
}

/// Sends nothing if Redis cannot be reached at the start, and the last line only if all went well.
pub async fn export(store: &Store, pieces: Sender<Bytes>) -> Result<()> {
    let namespace = &*store.namespace;
    let records = Records::new(&store.namespace);
    let out = &mut Output::new(pieces);
    let (id, started_at) = (format!("{:016x}", fastrand::u64(..)).into(), Time(namespace.now()));
    out.write(Line { version: Some(FORM), id: Some(id), started_at: Some(started_at), ..Line::of(LineType::Export) })
        .await?;

    for record in records.load_all::<Held<Delivery>>(Table::Webhooks).await? {
        let Delivery { cursor, last_success, .. } = record.value.data;
        let (cursor, last_success) = (Some(cursor.unwrap_or_default().to_string()), last_success.map(Time));
        out.write(Line { name: Some(record.field.into()), cursor, last_success, ..Line::of(LineType::Webhook) })
            .await?;
    }
    out.flush().await?;

    // This gives ids to the events that are due. If Redis refuses writes, they go without, further down.
    if let Err(error) = store.outboxes.record_due().await {
        tracing::warn!("an export could not record the events that are due: {error}");
    }
    let home = namespace.keys.home();
    let read = cmd("HGETALL").arg(&home.state).take();
    let state = LogState(namespace.redis.query(home.slot, Lane::Scan(ROUND_WEIGHT), read).await?);
    export_log(store, &state, out).await?;
    export_groups(store, &state, out).await?;
    export_entries(namespace, out).await?;
    export_later_events(store, &state, out).await?;

    for record in records.load_all::<Schedule>(Table::Schedules).await? {
        let (name, schedule) = (Some(record.field.into()), Some(Box::new(record.value)));
        out.write(Line { name, schedule, ..Line::of(LineType::Schedule) }).await?;
    }
    out.write(Line { lines: Some(out.lines), ..Line::of(LineType::End) }).await?;
    out.flush().await
}

async fn export_log(store: &Store, state: &LogState, out: &mut Output) -> Result<()> {
    let namespace = &*store.namespace;
    let log = Stream { namespace, names: namespace.keys.home() };
    let starts_after = |id: EventId| Line { trimmed: Some(id.to_string()), ..Line::of(LineType::Log) };
    let (mut cursor, last) = (state.id("trimmed"), state.id("last"));
    out.write(starts_after(cursor)).await?;
    while cursor < last {
        let page = log.after(cursor, PAGE_EVENTS).await?;
        // Asked after the read, because Redis skips trimmed events without a word.
        let trimmed = store.events.bounds().await?.trimmed.min(last);
        if trimmed > cursor {
            cursor = trimmed;
            out.write(starts_after(cursor)).await?;
        }
        let Some(end) = page.last().map(|event| event.id) else { break };
        for event in page.iter().filter(|event| event.id > cursor && event.id <= last) {
            write_event(namespace, event, Some(event.id), out).await?;
        }
        cursor = cursor.max(end);
    }
    Ok(())
}

/// The events that have come since the log was read, or are still in an outbox. The walk may have missed their entries.
/// Where it did not, the import tells by the ETag that the two lines are one event.
async fn export_later_events(store: &Store, state: &LogState, out: &mut Output) -> Result<()> {
    let namespace = &*store.namespace;
    let last = state.id("last");
    // The log is read last, so that an event that is relayed meanwhile is seen twice rather than missed.
    let partitions: Vec<_> = namespace.partitions()?.collect();
    for partition in partitions.into_iter().rev() {
        let outbox = Stream { namespace, names: namespace.keys.of(partition) };
        let mut cursor = if partition.0 == 0 { last } else { state.id(&copied_field(partition)) };
        // On a busy namespace, events never stop coming.
        let newest = outbox.last_through(EventId::MAX).await?.unwrap_or_default();
        loop {
            let page = outbox.after(cursor, PAGE_EVENTS).await?;
            if partition.0 == 0 && store.events.bounds().await?.trimmed > cursor {
                return Err(StoreError::Unavailable("new events were dropped before the export reached them".into()));
            }
            let Some(end) = page.last().filter(|_| cursor < newest) else { break };
            cursor = end.id;
            for event in &page {
                write_event(namespace, event, None, out).await?;
            }
        }
    }
    Ok(())
}

async fn write_event(namespace: &Namespace, event: &StoredEvent, id: Option<EventId>, out: &mut Output) -> Result<()> {
    let (expires_at, recorded_at, redis_key, entry) = event.parts()?;
    let header = Header::decode(&entry)?.filter(|header| header.length() <= entry.len());
    let line = Line {
        id: id.map(|id| id.to_string().into()),
        key: Some(namespace.keys.user_key(&redis_key).into()),
        expires_at: Some(Time(expires_at)),
        recorded_at: Some(Time(recorded_at)),
        ..describe(LineType::Event, &header.ok_or_else(StoreError::damaged)?, &entry)
    };
    out.write(line).await
}

/// Every partition has the same rules and remembers the same cut-offs, so the first one's will do.
async fn export_groups(store: &Store, state: &LogState, out: &mut Output) -> Result<()> {
    let mut rules = store.groups.rules(&Grant::EVERYTHING).await?;
    while !rules.is_finished() {
        for (name, cutoff) in rules.next_page().await? {
            let rule = Some(Box::new(cutoff.text));
            out.write(Line { name: Some(name.into()), rule, ..Line::of(LineType::Group) }).await?;
        }
    }
    for (field, cutoffs) in &state.0 {
        if let Some(id) = field.strip_prefix("cutoff:") {
            out.write(Line { id: Some(id.into()), ..Line::of(LineType::Cutoffs) }.with_value(cutoffs)).await?;
        }
    }
    Ok(())
}
