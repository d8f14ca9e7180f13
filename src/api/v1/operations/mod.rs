//! What single calls and batches share: an operation's parameters, its plan and its answer.

pub mod answers;
pub mod operation;
pub mod terms;
pub mod verbs;
pub mod windows;
