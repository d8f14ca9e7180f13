//! What the service reports about Redis and about itself.

mod eviction;
mod fixes;
mod holders;
mod telemetry;
