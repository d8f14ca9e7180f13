//! The clock that every deadline is compared with.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use jiff::Timestamp;

/// The system's clock, or one that stands still until a test moves it. Clones show the same time.
#[derive(Clone, Debug)]
pub struct Clock(Option<Arc<AtomicI64>>);

impl Clock {
    pub fn system() -> Self {
        Self(None)
    }

    pub fn manual(start: Timestamp) -> Self {
        Self(Some(Arc::new(AtomicI64::new(start.as_millisecond()))))
    }

    /// Unix milliseconds.
    pub fn now(&self) -> i64 {
        match &self.0 {
            Some(manual) => manual.load(Ordering::SeqCst),
            None => Timestamp::now().as_millisecond(),
        }
    }

    /// # Panics
    /// On the system's clock.
    pub fn advance_ms(&self, millis: i64) {
        self.hands().fetch_add(millis, Ordering::SeqCst);
    }

    /// # Panics
    /// On the system's clock.
    pub fn set(&self, instant: Timestamp) {
        self.hands().store(instant.as_millisecond(), Ordering::SeqCst);
    }

    fn hands(&self) -> &AtomicI64 {
        self.0.as_ref().expect("only a manual clock can be moved")
    }
}
