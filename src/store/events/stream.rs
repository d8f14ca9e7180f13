//! Reads and trims one Redis stream of events: a partition's outbox, or the log.

use bytes::{Buf, BufMut, Bytes};
use redis::{Cmd, Value, cmd};

use crate::{
    domain::{
        Millis,
        event::{Event, EventId},
        time::zone::Zone,
    },
    redis::{client::Lane, lane::KEY_WEIGHT},
    store::{
        error::{Result, StoreError},
        format::{
            header::{Header, take_deadline},
            keys::PartitionKeys,
            protocol::Flag,
        },
        lua::{PAGE, TRIM},
        namespace::Namespace,
    },
};

/// A value of 64 KiB, with the longest key and header.
const MAX_EVENT_BYTES: usize = 80 << 10;
/// The most that one read asks of Redis.
pub const PAGE_EVENTS: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;

/// An event as Redis holds it: its deadline, the time of recording, the Redis key with its length, then the entry.
pub struct StoredEvent {
    pub id: EventId,
    pub bytes: Bytes,
}

impl StoredEvent {
    fn new(id: &str, bytes: Vec<u8>) -> Result<Self> {
        Ok(Self { id: EventId::parse(id).map_err(|_| StoreError::damaged())?, bytes: bytes.into() })
    }

    /// The same bytes as `record_event` in `lua/lib/index.lua` makes.
    pub fn encode(expires_at: Millis, recorded_at: Millis, redis_key: &str, entry: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.put_int_le(expires_at, 6);
        bytes.put_int_le(recorded_at, 6);
        bytes.put_u16_le(redis_key.len() as u16);
        [&bytes, redis_key.as_bytes(), entry].concat()
    }

    /// The two times, the Redis key and the entry.
    pub fn parts(&self) -> Result<(Millis, Millis, Bytes, Bytes)> {
        let mut rest = self.bytes.clone();
        if rest.len() < 14 {
            return Err(StoreError::damaged());
        }
        let (expires_at, recorded_at) = (take_deadline(&mut rest).0, take_deadline(&mut rest).0);
        let key_length = usize::from(rest.get_u16_le());
        Ok((expires_at, recorded_at, rest.split_to(key_length.min(rest.len())), rest))
    }

    pub fn recorded_at(&self) -> Result<Millis> {
        Ok(self.parts()?.1)
    }

    /// It can be read even where the entry cannot, as when that is in a newer format.
    pub fn key(&self, namespace: &Namespace) -> Result<String> {
        Ok(namespace.keys.user_key(&self.parts()?.2).to_owned())
    }

    pub fn decode(&self, namespace: &Namespace) -> Result<Event> {
        let (expires_at, recorded_at, _, entry) = self.parts()?;
        let header = Header::decode(&entry)?.ok_or_else(StoreError::damaged)?;
        let zone = Zone::from_stored(header.zone(&entry)).unwrap_or(Zone::UTC);
        let entry = header.entry(entry)?;
        Ok(Event {
            id: self.id,
            key: self.key(namespace)?,
            expires_at,
            recorded_at,
            zone,
            value_omitted: entry.value.body.len() < entry.size,
            value: entry.value,
            counter: header.fixed.has(Flag::Counter),
        })
    }
}

/// The most bytes that a read of this many events can bring.
pub fn worst_case(events: usize) -> usize {
    events.saturating_mul(MAX_EVENT_BYTES).min(PAGE_BYTES)
}

#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub namespace: &'a Namespace,
    pub names: &'a PartitionKeys,
}

impl Stream<'_> {
    /// Up to `most` events, and fewer if they are large.
    pub async fn after(self, after: EventId, most: usize) -> Result<Vec<StoredEvent>> {
        // Sent with its short source, so that it can go as a read does: repeated if need be, and after a moving slot.
        let mut call = PAGE.call(true, 1, 1024);
        call.arg(&self.names.outbox).arg(after.to_string()).arg((most, worst_case(most), MAX_EVENT_BYTES));
        let lane = Lane::Scan(worst_case(most));
        let rows: Vec<(String, Vec<u8>)> = self.namespace.redis.query(self.names.slot, lane, call).await?;
        rows.into_iter().map(|(id, bytes)| StoredEvent::new(&id, bytes)).collect()
    }

    /// The first event from one place through another.
    pub async fn first_within(self, from: EventId, through: EventId) -> Result<Option<StoredEvent>> {
        self.one(cmd("XRANGE"), from, through).await
    }

    async fn one(self, mut range: Cmd, start: EventId, end: EventId) -> Result<Option<StoredEvent>> {
        range.arg(&self.names.outbox).arg((start.to_string(), end.to_string(), "COUNT", 1));
        let rows: Vec<Value> = self.namespace.redis.query(self.names.slot, Lane::Scan(worst_case(1)), range).await?;
        let Some(row) = rows.into_iter().next() else { return Ok(None) };
        let (id, (_, bytes)): (String, (Value, Vec<u8>)) = redis::from_redis_value(row)?;
        StoredEvent::new(&id, bytes).map(Some)
    }

    /// The id of the last event at or before a place.
    pub async fn last_through(self, place: EventId) -> Result<Option<EventId>> {
        // Given a place before the first event, XREVRANGE would walk the whole stream.
        if self.first_within(EventId::default(), place).await?.is_none() {
            return Ok(None);
        }
        Ok(self.one(cmd("XREVRANGE"), place, EventId::default()).await?.map(|event| event.id))
    }

    /// Drops an event and all before it, and counts them.
    pub async fn trim(self, through: EventId) -> Result<u64> {
        let Self { namespace, names } = self;
        let (through, keys) = (through.to_string(), names.indexes());
        let mut total = 0;
        loop {
            let arguments = (namespace.now(), &through);
            match namespace.redis.eval::<u64>(names.slot, Lane::Scan(KEY_WEIGHT), &TRIM, &keys, arguments).await {
                Ok(0) => return Ok(total),
                Ok(dropped) => total += dropped,
                Err(error) if total > 0 => return Err(StoreError::from(error).interrupted()),
                Err(error) => return Err(error.into()),
            }
        }
    }
}
