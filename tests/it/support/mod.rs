//! What the tests share: a service to call, a Redis behind it, and ways to wait and to assert.
#![allow(dead_code, unused_imports)]

mod app;
mod backend;
mod client;
mod process;
mod redis_server;
mod response;
mod wait;

pub use app::{Builder, NOON, TestApp};
pub use backend::Backend;
pub use client::{Client, encode};
pub use process::{Finished, Process, curfew};
pub use redis_server::RedisServer;
pub use response::{Response, assert_fields};
pub use wait::{PATIENCE, eventually, wait_until};
