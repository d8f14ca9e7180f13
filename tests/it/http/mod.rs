//! What all calls share: access, errors, their documentation, and the configuration and shutdown around them.

mod access;
mod config_file;
mod errors;
mod loopback_guard;
mod openapi;
mod reference;
mod secrets;
mod shutdown;
