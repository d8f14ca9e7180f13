//! Expiry events: recording them, the log that keeps them, and how far webhooks have read it.

mod log;
mod outbox;
mod stream;
mod webhooks;

pub use self::{
    log::{EventLog, LogEnd, Reading},
    outbox::Outboxes,
    webhooks::{Delivery, Webhooks},
};
