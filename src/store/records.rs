//! Curfew's own records, as JSON in hashes, changed only by compare-and-swap.

use redis::cmd;
use serde::{Serialize, de::DeserializeOwned};

use super::{Result, Store, StoreError, command::Lane, script::SWAP};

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

pub struct Stored<T> {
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

fn parse<T: DeserializeOwned>(field: String, text: String) -> Result<Stored<T>> {
    let value = serde_json::from_str(&text)
        .map_err(|error| StoreError::Unavailable(format!("the stored record {field} cannot be read: {error}")))?;
    Ok(Stored { field, text, value })
}

impl Store {
    fn hash(&self, table: Table) -> String {
        self.keys.home().named(match table {
            Table::RunningSweeps => "sweeps",
            Table::CancelledSweeps => "cancels",
            Table::FinishedSweeps => "history",
            Table::Schedules => "schedules",
            Table::Webhooks => "webhooks",
            Table::Chores => "chores",
        })
    }

    pub(super) async fn load<T: DeserializeOwned>(&self, table: Table, field: &str) -> Result<Option<Stored<T>>> {
        let read = cmd("HGET").arg(self.hash(table)).arg(field).take();
        let text: Option<String> = self.query(self.keys.home().slot, Lane::Quick, read).await?;
        text.map(|text| parse(field.to_owned(), text)).transpose()
    }

    pub(super) async fn load_all<T: DeserializeOwned>(&self, table: Table) -> Result<Vec<Stored<T>>> {
        let read = cmd("HGETALL").arg(self.hash(table)).take();
        let texts: Vec<(String, String)> = self.query(self.keys.home().slot, Lane::Quick, read).await?;
        texts.into_iter().map(|(field, text)| parse(field, text)).collect()
    }

    pub(super) async fn fields(&self, table: Table) -> Result<Vec<String>> {
        self.query(self.keys.home().slot, Lane::Quick, cmd("HKEYS").arg(self.hash(table)).take()).await
    }

    pub(super) fn change<'a>(&self, table: Table, field: &'a str, expected: &'a str, new: &'a str) -> Change<'a> {
        Change { hash: self.hash(table), field, expected, new }
    }

    /// Makes all the changes, or none if any record is not as expected.
    pub(super) async fn swap(&self, changes: &[Change<'_>]) -> Result<bool> {
        self.swap_in(self.keys.home().slot, changes).await
    }

    pub(super) async fn swap_in(&self, slot: u16, changes: &[Change<'_>]) -> Result<bool> {
        let hashes: Vec<_> = changes.iter().map(|change| &change.hash).collect();
        let texts: Vec<_> = changes.iter().flat_map(|change| [change.field, change.expected, change.new]).collect();
        self.eval(slot, Lane::Quick, &SWAP, hashes, texts).await
    }
}
