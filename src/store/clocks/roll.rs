//! Reads the roll: the hash in which each running replica keeps a report on its clock.

use std::{collections::HashMap, time::Instant};

use redis::{FromRedisValue, Value, cmd};

use crate::{
    clock::{HostTime, Shift, judge::Report},
    domain::{Millis, time::duration::SECOND},
    redis::client::Lane,
    store::{
        error::{Result, StoreError},
        namespace::Namespace,
        records::{ABSENT, Table},
    },
};

/// The field that holds the last rank given out.
pub const JOINED: &str = "joined";
/// The field that holds the test clock's shift. A namespace that has it is for tests.
pub const SHIFT: &str = "shift";
/// An offset is uncertain by half of the round trip that measured it.
const SLOWEST_ROUND_TRIP: Millis = SECOND;

pub struct Roll {
    fields: HashMap<String, String>,
    pub redis_time: Millis,
    pub host: HostTime,
    round_trip: Millis,
}

impl Roll {
    pub async fn read(namespace: &Namespace) -> Result<Self> {
        let commands = || vec![cmd("TIME"), cmd("HGETALL").arg(Table::Clocks.hash(&namespace.keys)).take()];
        let sent = Instant::now();
        let replies =
            namespace.redis.read(namespace.keys.home().slot, Lane::Values(Table::Clocks.bytes()), commands).await?;
        let (host, round_trip) = (namespace.clock.host_time(), sent.elapsed().as_millis() as Millis);
        let ((seconds, micros), fields): ((Millis, i64), _) = FromRedisValue::from_redis_value(Value::Array(replies))?;
        Ok(Self { fields, redis_time: seconds * SECOND + micros / 1000, host, round_trip })
    }

    /// How far the host's clock is ahead of Redis's.
    pub fn offset(&self) -> Result<Millis> {
        if self.round_trip > SLOWEST_ROUND_TRIP {
            return Err(StoreError::Unavailable("Redis answered too slowly to tell its time".into()));
        }
        Ok(self.host.now - self.round_trip / 2 - self.redis_time)
    }

    /// Exactly what a field holds, for a swap to compare with.
    pub fn text(&self, field: &str) -> &str {
        self.fields.get(field).map_or(ABSENT, String::as_str)
    }

    pub fn shift(&self) -> Option<Shift> {
        serde_json::from_str(self.text(SHIFT)).ok()
    }

    pub fn reports(&self) -> HashMap<String, Report> {
        let replicas = self.fields.iter().filter(|(field, _)| ![JOINED, SHIFT].contains(&field.as_str()));
        replicas.filter_map(|(name, text)| Some((name.clone(), serde_json::from_str(text).ok()?))).collect()
    }
}
