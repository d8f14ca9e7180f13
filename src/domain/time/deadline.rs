//! The one instant at which an entry ends.

use crate::domain::Millis;

/// A Unix millisecond. The entry is there before it, and gone from it on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline(pub Millis);

impl Deadline {
    /// The largest value that the stored header's six bytes hold, so that it orders after every other.
    pub const NEVER: Self = Self((1 << 48) - 1);

    pub fn instant(self) -> Option<Millis> {
        (self != Self::NEVER).then_some(self.0)
    }

    pub fn has_passed(self, now: Millis) -> bool {
        self.0 <= now
    }

    pub fn left_ms(self, now: Millis) -> Option<u64> {
        self.instant().map(|end| (end - now).max(0).unsigned_abs())
    }

    pub fn left_seconds(self, now: Millis) -> Option<u64> {
        self.left_ms(now).map(|ms| ms.div_ceil(1000))
    }

    pub fn delayed(self, by: Millis) -> Self {
        self.instant().map_or(self, |end| Self(end + by))
    }
}
