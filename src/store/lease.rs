//! Waits for a missing key to be refilled, or for the right to refill it.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    Result, Store,
    header::{Header, LEASE},
};
use crate::domain::{
    Millis,
    entry::Entry,
    name::Key,
    operation::{Action, Lease, Operation, Outcome},
};

const FIRST_POLL: Duration = Duration::from_millis(2);
const SLOWEST_POLL: Duration = Duration::from_millis(25);

/// One watch for each key that callers of this replica wait on. Its sender is dropped when the hold ends.
#[derive(Default)]
pub struct Watches(Mutex<HashMap<Key, watch::Sender<()>>>);

pub enum Refill {
    Found(Entry),
    Leased(Lease),
    StillHeld,
}

impl Store {
    pub async fn refill(&self, key: &Key, hold: Millis, give_up: impl Future<Output = ()>) -> Result<Refill> {
        let run = |action| self.run(Operation { key: key.clone(), action });
        let mut give_up = std::pin::pin!(give_up);
        loop {
            if let Outcome::Found(entry) = run(Action::Get).await? {
                return Ok(Refill::Found(entry));
            }
            match run(Action::TakeLease { hold }).await? {
                Outcome::Leased(lease) => return Ok(Refill::Leased(lease)),
                Outcome::LeaseHeld => {}
                _ => continue,
            }
            let mut watch = self.watch(key);
            tokio::select! {
                _ = watch.changed() => {}
                () = &mut give_up => return Ok(Refill::StillHeld),
            }
        }
    }

    fn watch(&self, key: &Key) -> watch::Receiver<()> {
        let mut watches = self.watches.0.lock();
        let sender = watches.entry(key.clone()).or_insert_with(|| {
            tokio::spawn(self.clone().poll_while_held(key.clone()));
            watch::Sender::new(())
        });
        sender.subscribe()
    }

    async fn poll_while_held(self, key: Key) {
        let mut pause = FIRST_POLL;
        loop {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(SLOWEST_POLL);
            // After an error the waiters try for themselves, and so learn of the outage.
            let held = self.is_held(&key).await.unwrap_or(false);
            let mut watches = self.watches.0.lock();
            if !held || watches.get(&key).is_none_or(watch::Sender::is_closed) {
                watches.remove(&key);
                return;
            }
        }
    }

    async fn is_held(&self, key: &Key) -> Result<bool> {
        let names = self.keys.of(self.topology.partition(key)?);
        let heads = self.heads(&[names.entry(key).into()], false).await?;
        let header = Header::decode(&heads[0])?;
        Ok(header
            .is_some_and(|Header { fixed, .. }| fixed.flags == LEASE && !fixed.ceiling.has_passed(self.clock.now())))
    }
}
