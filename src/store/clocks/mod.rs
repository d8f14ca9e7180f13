//! What replicas keep in Redis about their clocks: each one's report, and the test clock's shift.

mod admission;
mod roll;
mod test_clock;
mod watch;

pub use self::{admission::TestCheck, test_clock::TestClock, watch::ClockWatch};
