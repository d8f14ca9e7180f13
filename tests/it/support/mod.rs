//! What the tests share: a service to call, a Redis behind it, and ways to wait and to assert.

mod admin;
mod app;
mod backend;
mod client;
mod cluster;
mod events;
mod load;
mod node;
mod process;
mod proxy;
mod receiver;
mod redis_server;
mod response;
mod secured;
mod sentinel;
mod wait;

pub use admin::{DAY, HOUR, MINUTE, unix_ms};
pub use app::{NOON, TestApp};
pub use backend::Backend;
pub use client::{Client, encode};
pub use cluster::{Cluster, SlotMove, lists, slots_in_use};
pub use events::column;
pub use load::{Audit, LOAD_READS, LOAD_WRITES, Load};
pub use node::Node;
pub use process::{Process, curfew};
pub use proxy::{Cut, Proxy};
pub use receiver::{Delivery, Receiver, Reply, WEBHOOK_SECRET};
pub use redis_server::RedisServer;
pub use response::{Response, assert_fields};
pub use secured::{Certificates, REDIS_PASSWORD, SecuredNode, documented_user};
pub use sentinel::Sentinel;
pub use wait::{PATIENCE, eventually, wait_until};
