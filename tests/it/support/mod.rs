//! What the tests share: a service to call, a Redis behind it, and ways to wait and to assert.

mod admin;
mod app;
mod client;
mod events;
mod load;
mod process;
mod receiver;
mod redis;
mod response;
mod rewriter;
mod wait;

pub use admin::{DAY, HOUR, MINUTE, export, import, unix_ms};
pub use app::{NOON, TestApp};
pub use client::{Client, Request, encode};
pub use events::column;
pub use load::{Audit, LOAD_READS, LOAD_WRITES, Load};
pub use process::{Machine, Process, curfew};
pub use receiver::{Delivery, Receiver, Reply, WEBHOOK_SECRET};
pub use redis::*;
pub use response::{Response, assert_fields};
pub use rewriter::rewrite_replies;
pub use wait::{PATIENCE, eventually, wait_until};
