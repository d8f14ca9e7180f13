//! Curfew is an HTTP cache service on Redis whose entries end on calendar time: at local midnight, after a TTL, or at
//! an instant. This library is the whole server; the `curfew` binary only reads flags and waits for a signal.
//!
//! Imports run one way: `server` → `api` and `workers` → `store` → `redis` → `domain`.

mod api;
mod clock;
mod config;
mod domain;
mod redis;
mod server;
mod store;
mod telemetry;
mod workers;

pub use self::{
    api::openapi_json,
    clock::Clock,
    config::{Command, Config, Flags},
    server::{Server, check_health},
    telemetry::start_logging,
};
