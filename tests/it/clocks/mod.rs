//! Wrong clocks, writes that arrive late, and the clock for users' tests.

mod late_writes;
mod standing_down;
mod test_clock;
