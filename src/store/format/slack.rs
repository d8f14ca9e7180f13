//! Slack: how much longer than an entry's deadline its key stays in Redis.

use crate::domain::{
    Millis,
    time::duration::{MINUTE, SECOND},
};

/// At least a second, so that a replica whose clock is behind still finds the entry.
/// A million keys ending on one millisecond stall Redis, so the deletion of those that share a deadline is spread.
pub fn slack(shared: bool) -> Millis {
    if shared { fastrand::i64(SECOND..5 * MINUTE) } else { SECOND }
}
