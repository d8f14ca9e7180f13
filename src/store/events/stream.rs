//! Reads and trims one Redis stream of events: a partition's outbox, or the log.

use redis::{Value, cmd};

use crate::{
    domain::event::EventId,
    redis::{
        client::Lane,
        lane::{KEY_WEIGHT, ROUND_WEIGHT},
    },
    store::{
        error::{Result, StoreError},
        format::keys::PartitionKeys,
        lua::TRIM,
        namespace::Namespace,
    },
};

/// An event may hold 64 KiB, so this keeps one reply to a few MiB.
pub const EVENTS_PER_READ: usize = 100;

pub async fn after(namespace: &Namespace, names: &PartitionKeys, after: EventId) -> Result<Vec<(EventId, Vec<u8>)>> {
    let range = cmd("XRANGE").arg(&names.outbox).arg(format!("({after}")).arg(("+", "COUNT", EVENTS_PER_READ)).take();
    let Value::Array(rows) = namespace.redis.query(names.slot, Lane::Scan(8 * KEY_WEIGHT), range).await? else {
        return Ok(Vec::new());
    };
    let parse = |row| {
        let (id, (_, event)): (String, (Value, Vec<u8>)) = redis::from_redis_value(row)?;
        Ok((EventId::parse(&id).map_err(|_| StoreError::damaged())?, event))
    };
    rows.into_iter().map(parse).collect()
}

pub async fn trim(namespace: &Namespace, names: &PartitionKeys, through: EventId) -> Result<()> {
    let lane = Lane::Scan(ROUND_WEIGHT);
    let through = through.to_string();
    while namespace.redis.eval::<u64>(names.slot, lane, &TRIM, &names.indexes(), (namespace.now(), &through)).await? > 0
    {
    }
    Ok(())
}
