//! Curfew's own records, as JSON in hashes, changed only by compare-and-swap.

use std::sync::Arc;

use redis::{Cmd, FromRedisValue, cmd};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    domain::sweep::{MAX_PLAN_BYTES, MAX_SCHEDULES, SAMPLE_NAME_BYTES, SAMPLE_SIZE},
    redis::{client::Lane, lane::KEY_WEIGHT},
    store::{
        error::{Result, StoreError},
        format::keys::Keyspace,
        lua::SWAP,
        namespace::Namespace,
    },
};

pub const ABSENT: &str = "";
pub const ANY: &str = "*";
/// No table has more. Sweeps and schedules have limits, and the others hold a record for each webhook or replica.
const MOST_RECORDS: usize = MAX_SCHEDULES;
/// The longest name of a record. A replica's whole report on its clock fits in it too.
const FIELD_BYTES: usize = 512;
/// JSON writes a control character as six bytes.
const ESCAPED: usize = 6;
/// A table whose records could outweigh this is read in parts.
const MOST_BYTES_AT_ONCE: usize = 4 << 20;

#[derive(Clone, Copy)]
pub enum Table {
    RunningSweeps,
    CancelledSweeps,
    FinishedSweeps,
    Schedules,
    Webhooks,
    Chores,
    Clocks,
}

impl Table {
    /// Its key in Redis.
    pub fn hash(self, keys: &Keyspace) -> String {
        keys.home().named(match self {
            Self::RunningSweeps => "sweeps",
            Self::CancelledSweeps => "cancels",
            Self::FinishedSweeps => "history",
            Self::Schedules => "schedules",
            Self::Webhooks => "webhooks",
            Self::Chores => "chores",
            Self::Clocks => "clocks",
        })
    }

    /// The most that one record can weigh, with its field.
    fn record_bytes(self) -> usize {
        match self {
            Self::RunningSweeps | Self::FinishedSweeps => {
                MAX_PLAN_BYTES + SAMPLE_SIZE * SAMPLE_NAME_BYTES * ESCAPED + 2 * KEY_WEIGHT
            }
            Self::Schedules | Self::Webhooks => MAX_PLAN_BYTES + 2 * KEY_WEIGHT,
            Self::Clocks => FIELD_BYTES,
            _ => KEY_WEIGHT,
        }
    }

    /// The most that the whole table can weigh.
    pub fn bytes(self) -> usize {
        MOST_RECORDS * self.record_bytes()
    }
}

pub struct Record<T> {
    pub field: String,
    /// Exactly what Redis holds, to compare with.
    pub text: String,
    pub value: T,
}

pub struct Change<'a> {
    pub hash: String,
    pub field: &'a str,
    pub expected: &'a str,
    /// `ABSENT` deletes.
    pub new: &'a str,
}

pub fn to_text(record: &impl Serialize) -> String {
    serde_json::to_string(record).expect("a record is plain data")
}

fn parse<T: DeserializeOwned>(field: String, text: String) -> Result<Record<T>> {
    let value = serde_json::from_str(&text)
        .map_err(|error| StoreError::Unavailable(format!("the stored record {field} cannot be read: {error}")))?;
    Ok(Record { field, text, value })
}

#[derive(Clone)]
pub struct Records {
    pub(super) namespace: Arc<Namespace>,
}

impl Records {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self { namespace: namespace.clone() }
    }

    fn hash(&self, table: Table) -> String {
        table.hash(&self.namespace.keys)
    }

    async fn read<T: FromRedisValue>(&self, bytes: usize, command: Cmd) -> Result<T> {
        Ok(self.namespace.redis.query(self.namespace.keys.home().slot, Lane::Values(bytes), command).await?)
    }

    pub async fn load<T: DeserializeOwned>(&self, table: Table, field: &str) -> Result<Option<Record<T>>> {
        Ok(self.load_many(table, &[field.to_owned()]).await?.pop())
    }

    /// Those of the fields that exist.
    pub async fn load_many<T: DeserializeOwned>(&self, table: Table, fields: &[String]) -> Result<Vec<Record<T>>> {
        let mut records = Vec::new();
        for part in fields.chunks(MOST_BYTES_AT_ONCE / table.record_bytes()) {
            let read = cmd("HMGET").arg(self.hash(table)).arg(part).take();
            let texts: Vec<Option<String>> = self.read(part.len() * table.record_bytes(), read).await?;
            for (field, text) in part.iter().zip(texts) {
                records.extend(text.map(|text| parse(field.clone(), text)).transpose()?);
            }
        }
        Ok(records)
    }

    pub async fn load_all<T: DeserializeOwned>(&self, table: Table) -> Result<Vec<Record<T>>> {
        if table.bytes() > MOST_BYTES_AT_ONCE {
            return self.load_many(table, &self.fields(table).await?).await;
        }
        let texts: Vec<(String, String)> =
            self.read(table.bytes(), cmd("HGETALL").arg(self.hash(table)).take()).await?;
        texts.into_iter().map(|(field, text)| parse(field, text)).collect()
    }

    pub async fn fields(&self, table: Table) -> Result<Vec<String>> {
        self.read(MOST_RECORDS * FIELD_BYTES, cmd("HKEYS").arg(self.hash(table)).take()).await
    }

    pub fn change<'a>(&self, table: Table, field: &'a str, expected: &'a str, new: &'a str) -> Change<'a> {
        Change { hash: self.hash(table), field, expected, new }
    }

    /// Makes all the changes, or none if any record is not as expected.
    pub async fn swap(&self, changes: &[Change<'_>]) -> Result<bool> {
        self.swap_in(self.namespace.keys.home().slot, changes).await
    }

    pub async fn swap_in(&self, slot: u16, changes: &[Change<'_>]) -> Result<bool> {
        let hashes: Vec<_> = changes.iter().map(|change| &change.hash).collect();
        let texts: Vec<_> = changes.iter().flat_map(|change| [change.field, change.expected, change.new]).collect();
        Ok(self.namespace.redis.eval(slot, Lane::Quick, &SWAP, hashes, texts).await?)
    }
}
