//! The host's time of day, or a test's stand-in for it, and the time since boot, which nobody can set.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::SeqCst},
};

use jiff::Timestamp;
use rustix::time::{ClockId, clock_gettime};

use crate::domain::Millis;

#[derive(Clone, Debug)]
pub(super) enum Host {
    System,
    /// The system's clock plus this.
    Adjustable(Arc<AtomicI64>),
    /// Stands still at this.
    Manual(Arc<AtomicI64>),
}

impl Host {
    pub fn now(&self) -> Millis {
        match self {
            Self::System => Timestamp::now().as_millisecond(),
            Self::Adjustable(offset) => Timestamp::now().as_millisecond() + offset.load(SeqCst),
            Self::Manual(time) => time.load(SeqCst),
        }
    }

    pub fn advance(&self, millis: Millis) {
        match self {
            Self::System => panic!("the system's clock cannot be moved"),
            Self::Adjustable(hands) | Self::Manual(hands) => _ = hands.fetch_add(millis, SeqCst),
        }
    }

    /// The time, and the time of the host's boot that it implies. The latter changes only when the clock jumps,
    /// since NTP's gradual corrections apply to both clocks.
    pub fn now_and_boot(&self) -> (Millis, Millis) {
        loop {
            let (before, now) = (uptime(), self.now());
            // A thread that was held up between the readings would see a jump that did not happen.
            if uptime() - before < 10 {
                return (now, now - before);
            }
        }
    }
}

/// Unlike `Instant`, this counts the time that the host was suspended, so waking up is no jump.
fn uptime() -> Millis {
    let time = clock_gettime(ClockId::Boottime);
    time.tv_sec * 1000 + time.tv_nsec / 1_000_000
}
