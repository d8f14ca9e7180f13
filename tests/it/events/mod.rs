//! Expiry events: how they are recorded, and the three ways to receive them.

mod crowds;
mod idle;
mod log;
mod recording;
mod retention;
mod steering;
mod stream;
mod webhooks;
