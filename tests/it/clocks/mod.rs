//! Wrong clocks, and the clock for users' tests.

mod standing_down;
mod test_clock;
