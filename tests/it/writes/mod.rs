//! Writes beyond a plain put, and the format in which they are stored.

mod batch;
mod conditions;
mod counters;
mod cutoffs;
mod idempotency;
mod leases;
mod plain_puts;
mod quotas;
mod refunds;
pub mod storage_format;

use crate::faults::full_redis::leave_no_room;
