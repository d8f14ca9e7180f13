//! The integration tests: each drives the real service over HTTP, on a real Redis of its own.

mod access;
mod batch;
mod conditions;
mod config_file;
mod counters;
mod embedded;
mod entries;
mod errors;
mod every_zone;
mod expiry_rules;
mod faults;
mod idempotency;
mod leases;
mod loopback_guard;
mod openapi;
mod prefixes;
mod printed_times;
mod secrets;
mod shutdown;
mod startup;
mod support;
mod telemetry;
mod ttl;
