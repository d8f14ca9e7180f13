//! Whether a replica serves or stands down, and why.

use std::{
    mem::discriminant,
    sync::atomic::{
        AtomicBool,
        Ordering::{Acquire, Release},
    },
};

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::domain::{Millis, time::duration};

/// Why a replica does not go by its clock.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Doubt {
    #[error("its clock is yet to be compared with the other replicas' ({0})")]
    Unchecked(String),
    #[error("its clock has jumped, and is {} where it was", apart(*.0))]
    Jumped(Millis),
    #[error("its clock is {} that of {host}, which was already serving", apart(*ahead))]
    Outvoted { ahead: Millis, host: String },
    #[error("its clock has left the time that was in use, and is {} Redis's; if it is right, restart it", apart(*.0))]
    AwayFromRedis(Millis),
    #[error("its namespace has become one for tests, and it has no --test-clock")]
    TestNamespace,
}

fn apart(ahead: Millis) -> String {
    let rounded = (ahead.abs() + 50) / 100 * 100;
    format!("{} {}", duration::show(rounded), if ahead > 0 { "ahead of" } else { "behind" })
}

/// How this replica's clock compared with the others, when it last looked.
#[derive(Clone, Debug, Default)]
pub struct Skew {
    pub ahead_of_redis: Option<Millis>,
    /// The hosts of running replicas whose clocks are too far from this one's, with how far ahead of it each is.
    pub disagreeing: Vec<(String, Millis)>,
}

#[derive(Debug, Default)]
pub(super) struct Standing {
    /// Whether there is a doubt, so that a request reads one flag and takes no lock.
    down: AtomicBool,
    doubt: watch::Sender<Option<Doubt>>,
    pub skew: Mutex<Skew>,
}

impl Standing {
    pub fn check(&self) -> Result<(), String> {
        if !self.down.load(Acquire) {
            return Ok(());
        }
        self.doubt.borrow().as_ref().map_or(Ok(()), |doubt| Err(format!("this replica stands down: {doubt}")))
    }

    /// Logs each new kind of doubt once.
    pub fn set(&self, new: Option<Doubt>) {
        self.doubt.send_modify(|doubt| {
            match (&*doubt, &new) {
                (old, new) if old.as_ref().map(discriminant) == new.as_ref().map(discriminant) => {}
                (Some(Doubt::Unchecked(_)), None) | (_, Some(Doubt::Unchecked(_))) => {}
                (_, Some(new)) => tracing::warn!("this replica stands down: {new}"),
                (_, None) => tracing::info!("this replica resumes: its clock agrees again"),
            }
            self.down.store(new.is_some(), Release);
            *doubt = new;
        });
    }

    pub async fn until_serving(&self, serving: bool) {
        let _ = self.doubt.subscribe().wait_for(|doubt| doubt.is_none() == serving).await;
    }
}
