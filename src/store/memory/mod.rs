//! Limits on the memory that requests hold in this replica.

mod answer;
mod budget;

pub use self::{
    answer::AnswerLimit,
    budget::{Budget, FREE_BYTES, Reservation},
};
