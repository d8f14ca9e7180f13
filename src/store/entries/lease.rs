//! Waits for a missing key to be refilled, or for the right to refill it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::read::Reader;
use crate::{
    domain::{
        Millis,
        entry::{Conditions, Entry},
        name::Key,
        operation::{Action, Lease, Outcome},
    },
    store::{error::Result, format::header::Header, namespace::Namespace},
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

impl Watches {
    /// `run` performs one action on the key.
    pub(super) async fn refill<F: Future<Output = Result<Outcome>>>(
        self: &Arc<Self>,
        namespace: &Arc<Namespace>,
        key: &Key,
        hold: Millis,
        run: impl Fn(Action) -> F,
        give_up: impl Future<Output = ()>,
    ) -> Result<Refill> {
        let mut give_up = std::pin::pin!(give_up);
        loop {
            if let Outcome::Found(entry) =
                run(Action::Get { with_body: true, conditions: Conditions::default() }).await?
            {
                return Ok(Refill::Found(entry));
            }
            match run(Action::TakeLease { hold }).await? {
                Outcome::Leased(lease) => return Ok(Refill::Leased(lease)),
                Outcome::LeaseHeld => {}
                _ => continue,
            }
            let mut watch = self.watch(namespace, key);
            tokio::select! {
                _ = watch.changed() => {}
                () = &mut give_up => return Ok(Refill::StillHeld),
            }
        }
    }

    fn watch(self: &Arc<Self>, namespace: &Arc<Namespace>, key: &Key) -> watch::Receiver<()> {
        let mut watches = self.0.lock();
        let sender = watches.entry(key.clone()).or_insert_with(|| {
            tokio::spawn(self.clone().poll_while_held(namespace.clone(), key.clone()));
            watch::Sender::new(())
        });
        sender.subscribe()
    }

    async fn poll_while_held(self: Arc<Self>, namespace: Arc<Namespace>, key: Key) {
        let mut pause = FIRST_POLL;
        loop {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(SLOWEST_POLL);
            // After an error the waiters try for themselves, and so learn of the outage.
            let held = is_held(&namespace, &key).await.unwrap_or(false);
            let mut watches = self.0.lock();
            if !held || watches.get(&key).is_none_or(watch::Sender::is_closed) {
                watches.remove(&key);
                return;
            }
        }
    }
}

async fn is_held(namespace: &Namespace, key: &Key) -> Result<bool> {
    let names = namespace.keys.of(namespace.partition_of(key)?);
    let heads = Reader { namespace }.heads(&[names.entry(key).into()], false).await?;
    let header = Header::decode(&heads[0])?;
    Ok(header.is_some_and(|Header { fixed, .. }| fixed.is_lease() && !fixed.ceiling.has_passed(namespace.now())))
}
