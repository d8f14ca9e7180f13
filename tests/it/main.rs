//! The integration tests: each drives the real service over HTTP, on a real Redis of its own.

mod faults;
mod support;
