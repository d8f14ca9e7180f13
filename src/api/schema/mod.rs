//! Declarations of endpoints, parameters and errors. Requests are parsed by them, and the OpenAPI document is made
//! from them. Nothing here imports the rest of `api`.

pub mod endpoint;
pub mod fields;
pub mod openapi;
pub mod param;
pub mod problem;
pub mod raw_json;
pub mod windows;
