//! Tells when a connection has idled too long, or is too slow to send a request's head. A request only leaves a mark,
//! which is looked at now and then, so it needs no timer of its own.

use std::{
    sync::atomic::{AtomicU8, Ordering::Relaxed},
    time::Duration,
};

pub const LOOK_EVERY: Duration = Duration::from_secs(30);
/// A load balancer must be the one to close an idle connection, or it may send a request into our close and answer
/// 502. Google Cloud's keeps one for 600 s.
const IDLE_LOOKS: u32 = 21;
/// While there is no room for another connection, idle ones make way sooner.
const IDLE_LOOKS_WHEN_FULL: u32 = 2;

const ANSWERED: u8 = 0;
const IDLE: u8 = 1;
const HEAD_BEGUN: u8 = 2;
const HEAD_SEEN_UNFINISHED: u8 = 3;
const ANSWERING: u8 = 4;

/// Only the connection's own thread touches it.
#[derive(Default)]
pub struct Activity(AtomicU8);

#[derive(Debug, PartialEq)]
pub enum Close {
    /// A request under way, or a stream of events, still runs to its end.
    AfterAnswer,
    Now,
}

impl Activity {
    pub fn bytes_came(&self) {
        if matches!(self.0.load(Relaxed), ANSWERED | IDLE) {
            self.0.store(HEAD_BEGUN, Relaxed);
        }
    }

    pub fn head_came(&self) {
        self.0.store(ANSWERING, Relaxed);
    }

    pub fn answered(&self) {
        self.0.store(ANSWERED, Relaxed);
    }

    /// Called every `LOOK_EVERY`. It counts in `idle_looks` how often in a row it has found that nothing happened.
    pub fn look(&self, idle_looks: &mut u32, full: bool) -> Option<Close> {
        let found = self.0.load(Relaxed);
        *idle_looks = if found == IDLE { *idle_looks + 1 } else { 0 };
        match found {
            ANSWERED => self.0.store(IDLE, Relaxed),
            HEAD_BEGUN => self.0.store(HEAD_SEEN_UNFINISHED, Relaxed),
            HEAD_SEEN_UNFINISHED => return Some(Close::Now),
            _ => {}
        }
        (*idle_looks >= if full { IDLE_LOOKS_WHEN_FULL } else { IDLE_LOOKS }).then_some(Close::AfterAnswer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How a connection that does `meanwhile` before each look is closed within an hour, and after how many seconds
    /// at least: the first look may come at once.
    fn fate(full: bool, meanwhile: impl Fn(&Activity)) -> Option<(Close, u64)> {
        let (activity, mut idle_looks) = (Activity::default(), 0);
        (0..3600).step_by(LOOK_EVERY.as_secs() as usize).find_map(|seconds| {
            meanwhile(&activity);
            activity.look(&mut idle_looks, full).map(|close| (close, seconds))
        })
    }

    #[test]
    fn idle_connection_outlasts_a_load_balancers_600_s_unless_room_is_short() {
        assert_eq!(fate(false, |_| {}), Some((Close::AfterAnswer, 630)));
        assert_eq!(fate(true, |_| {}), Some((Close::AfterAnswer, 60)));
    }

    #[test]
    fn head_that_trickles_in_is_cut_off() {
        assert_eq!(fate(false, Activity::bytes_came), Some((Close::Now, 30)));
    }

    #[test]
    fn connection_in_use_stays_open() {
        let upload = |activity: &Activity| {
            activity.head_came();
            activity.bytes_came();
        };
        let caught_in_each_head = |activity: &Activity| {
            activity.head_came();
            activity.answered();
            activity.bytes_came();
        };
        assert_eq!(fate(true, upload), None);
        assert_eq!(fate(true, caught_in_each_head), None);
    }
}
