//! Expiry events: recording them, the log that keeps them, its readers, and how far webhooks have read it.

mod log;
mod outbox;
mod reader;
mod recent;
mod retention;
mod stream;
mod webhooks;

pub use self::{
    log::{Bounds, EventLog, SharedLog},
    outbox::Outboxes,
    reader::{LogReader, PageSize, Reading},
    retention::Retention,
    webhooks::{Delivery, Refused, Webhooks},
};
pub(super) use self::{
    outbox::copied_field,
    stream::{PAGE_EVENTS, StoredEvent, Stream},
};
