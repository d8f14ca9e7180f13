//! Curfew's own records, as JSON in hashes, changed only by compare-and-swap.

use std::sync::Arc;

use redis::cmd;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    redis::client::Lane,
    store::{
        error::{Result, StoreError},
        lua::SWAP,
        namespace::Namespace,
    },
};

pub const ABSENT: &str = "";
pub const ANY: &str = "*";

#[derive(Clone, Copy)]
pub enum Table {
    RunningSweeps,
    CancelledSweeps,
    FinishedSweeps,
    Schedules,
    Webhooks,
    Chores,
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
        self.namespace.keys.home().named(match table {
            Table::RunningSweeps => "sweeps",
            Table::CancelledSweeps => "cancels",
            Table::FinishedSweeps => "history",
            Table::Schedules => "schedules",
            Table::Webhooks => "webhooks",
            Table::Chores => "chores",
        })
    }

    pub async fn load<T: DeserializeOwned>(&self, table: Table, field: &str) -> Result<Option<Record<T>>> {
        let read = cmd("HGET").arg(self.hash(table)).arg(field).take();
        let text: Option<String> = self.namespace.query_home(read).await?;
        text.map(|text| parse(field.to_owned(), text)).transpose()
    }

    pub async fn load_all<T: DeserializeOwned>(&self, table: Table) -> Result<Vec<Record<T>>> {
        let read = cmd("HGETALL").arg(self.hash(table)).take();
        let texts: Vec<(String, String)> = self.namespace.query_home(read).await?;
        texts.into_iter().map(|(field, text)| parse(field, text)).collect()
    }

    pub async fn fields(&self, table: Table) -> Result<Vec<String>> {
        self.namespace.query_home(cmd("HKEYS").arg(self.hash(table)).take()).await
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
