//! What every request goes through: routing, authentication, reading the body and building the response.

pub mod app;
pub mod auth;
pub mod body;
pub mod gate;
pub mod middleware;
pub mod pieces;
mod preconditions;
pub mod request;
pub mod respond;
pub mod router;
pub mod socket;
pub mod usage;
