//! Expiry events: how they are recorded, and the three ways to receive them.

mod log;
mod recording;
mod stream;
mod webhooks;
