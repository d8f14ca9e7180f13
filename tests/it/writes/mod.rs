//! Writes beyond a plain put, and the format in which they are stored.

mod batch;
mod conditions;
mod counters;
mod idempotency;
mod leases;
mod storage_format;
