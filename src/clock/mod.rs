//! The clock that every deadline is compared with, and whether this replica may go by it.
//!
//! A replica's clock does not follow a jump of its host's until the jump is believed, so no work can use a wrong time
//! before the jump is noticed. `judge.rs` decides what to believe, and `store/clocks` brings it the facts.

mod host;
pub mod judge;
mod standing;

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::standing::{Doubt, Skew};
use self::{host::Host, standing::Standing};
use crate::domain::{Millis, time::duration::SECOND};

/// How far apart the clocks of serving replicas may be.
pub const MAX_SKEW: Millis = 5 * SECOND;
/// A time that another replica has reached is at most this far ahead of this one's: their skew, and a round trip.
/// One that is further ahead came from a wrong clock.
pub const MAX_LEAD: Millis = MAX_SKEW + 2 * SECOND;
/// A smaller jump is followed at once.
const SMALL_JUMP: Millis = SECOND;
/// A time this soon after one that was checked needs no check of its own, which spares most calls a second clock.
const CHECKED_FOR: Millis = 250;

/// The time, as a replica or a test sees it. Clones show the same time.
#[derive(Clone, Debug)]
pub struct Clock {
    host: Host,
    state: Arc<ClockState>,
}

#[derive(Debug, Default)]
struct ClockState {
    /// Whether jumps and other replicas' clocks matter.
    guarded: bool,
    for_tests: bool,
    /// When the host booted, by the clock that is believed.
    boot: AtomicI64,
    last_checked: AtomicI64,
    shift: Mutex<Shift>,
    /// A copy of the shift's `millis` that needs no lock.
    shift_millis: AtomicI64,
    standing: Standing,
}

/// How far the test clock has been moved from real time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Shift {
    /// Counts the moves, so that a reply that comes late cannot undo a newer one.
    pub moves: u64,
    pub millis: Millis,
}

/// The host's clock as it is, believed or not.
#[derive(Clone, Copy)]
pub struct HostTime {
    pub now: Millis,
    /// How far it is ahead of the clock that is believed.
    pub jump: Millis,
}

impl Clock {
    pub fn system() -> Self {
        Self::on(Host::System)
    }

    /// Stands still until a test moves it. A replica believes it, whatever it does.
    pub fn manual(start: Timestamp) -> Self {
        Self::on(Host::Manual(Arc::new(start.as_millisecond().into())))
    }

    /// Runs with the system's clock, and jumps when a test moves it. A replica checks it as it does the system's.
    pub fn adjustable() -> Self {
        Self::on(Host::Adjustable(Arc::default()))
    }

    fn on(host: Host) -> Self {
        Self { host, state: Arc::default() }
    }

    /// # Panics
    /// On the system's clock.
    pub fn advance_ms(&self, millis: i64) {
        self.host.advance(millis);
    }

    /// # Panics
    /// On the system's clock.
    pub fn set(&self, instant: Timestamp) {
        self.host.advance(instant.as_millisecond() - self.host.now());
    }

    /// One replica's view of this clock. Unless that is manual, the replica stands down until it has been judged.
    pub(crate) fn for_replica(&self, for_tests: bool) -> Self {
        let guarded = !matches!(self.host, Host::Manual(_));
        let state = ClockState { guarded, for_tests, boot: self.host.now_and_boot().1.into(), ..ClockState::default() };
        if guarded {
            state.standing.set(Some(Doubt::Unchecked("it has just started".into())));
        }
        Self { host: self.host.clone(), state: Arc::new(state) }
    }

    /// Unix milliseconds.
    pub fn now(&self) -> i64 {
        self.real_now() + self.state.shift_millis.load(Relaxed)
    }

    /// The time without the test clock's shift, for those outside who compare it with their own.
    pub(crate) fn real_now(&self) -> Millis {
        let now = self.host.now();
        let unchecked = || !(0..CHECKED_FOR).contains(&(now - self.state.last_checked.load(Relaxed)));
        if self.state.guarded && unchecked() { self.checked_now() } else { now }
    }

    #[cold]
    fn checked_now(&self) -> Millis {
        let HostTime { now, jump } = self.host_time();
        if jump.abs() <= SMALL_JUMP {
            self.state.last_checked.store(now, Relaxed);
            return now;
        }
        if jump.abs() > MAX_SKEW && self.check().is_ok() {
            self.state.standing.set(Some(Doubt::Jumped(jump)));
        }
        now - jump
    }

    pub(crate) fn host_time(&self) -> HostTime {
        let (now, boot) = self.host.now_and_boot();
        HostTime { now, jump: boot - self.state.boot.load(Relaxed) }
    }

    /// Follows the host's clock across a jump, and serves.
    pub(crate) fn believe(&self, jump: Millis) {
        self.state.boot.fetch_add(jump, Relaxed);
        self.state.standing.set(None);
    }

    pub(crate) fn stand_down(&self, doubt: Doubt) {
        self.state.standing.set(Some(doubt));
    }

    /// The gate that every request passes. While the replica stands down, the error says why.
    pub(crate) fn check(&self) -> Result<(), String> {
        self.state.standing.check()
    }

    /// Returns once the replica is serving or, given `false`, once it is standing down.
    pub(crate) async fn until_serving(&self, serving: bool) {
        self.state.standing.until_serving(serving).await;
    }

    pub(crate) fn skew(&self) -> Skew {
        self.state.standing.skew.lock().clone()
    }

    pub(crate) fn record_skew(&self, skew: Skew) {
        *self.state.standing.skew.lock() = skew;
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.state.guarded
    }

    /// Whether the replica has `--test-clock`.
    pub(crate) fn is_for_tests(&self) -> bool {
        self.state.for_tests
    }

    /// Takes on a shift unless it has a newer one, and returns the one that it then has.
    pub(crate) fn follow(&self, shift: Shift) -> Shift {
        let mut own = self.state.shift.lock();
        if shift.moves >= own.moves {
            *own = shift;
            self.state.shift_millis.store(shift.millis, Relaxed);
        }
        *own
    }
}
