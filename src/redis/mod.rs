//! The way to Redis: connections, batching, discovery and health. It knows nothing of entries.

pub mod buffers;
pub mod client;
pub mod confirm;
pub mod connector;
pub mod discovery;
pub mod embedded;
pub mod fault;
pub mod health;
pub mod info;
pub mod lane;
pub mod monitor;
pub mod node;
pub mod pool;
pub mod script;
pub mod slot;
pub mod topology;
