//! What all calls share: access, errors, their documentation, and the configuration and shutdown around them.

mod access;
mod caching;
mod config_file;
mod connections;
mod errors;
mod loopback_guard;
mod openapi;
mod reference;
mod reload;
mod secrets;
mod shutdown;
mod token_usage;
mod uploads;
