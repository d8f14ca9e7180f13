//! What all the operations of one round trip have in common.

use crate::domain::Millis;

#[derive(Clone, Copy)]
pub struct Moment {
    pub now: Millis,
    /// Counters' periods up to here are closed, though this replica's clock may not have reached it.
    pub closed: Millis,
    pub redis_full: bool,
}
