//! Waits for a missing key to be refilled, or for the right to refill it.

use super::dispatch::Entries;
use crate::{
    domain::{
        Millis,
        entry::Entry,
        name::Key,
        operation::{Action, Lease, Operation, Outcome},
    },
    store::{error::Result, reads::Want},
};

pub struct RefillTerms {
    pub hold: Millis,
    pub max_age: Millis,
}

pub enum Refill {
    Found(Entry),
    /// The entry has ended, and serves as a stand-in while another caller refills it.
    StandIn(Entry),
    Leased(Lease),
    StillHeld,
}

impl Entries {
    /// Waits for the key's value, or for the right to refill it, until `give_up` comes.
    pub async fn refill(&self, key: &Key, terms: RefillTerms, give_up: impl Future<Output = ()>) -> Result<Refill> {
        let refill = self.await_refill(key, terms, give_up).await?;
        let metrics = &self.namespace.metrics;
        let count =
            if matches!(refill, Refill::Found(_) | Refill::StandIn(_)) { &metrics.hits } else { &metrics.misses };
        count.inc();
        Ok(refill)
    }

    async fn await_refill(&self, key: &Key, terms: RefillTerms, give_up: impl Future<Output = ()>) -> Result<Refill> {
        let copies = &self.namespace.copies;
        let id = copies.id(key);
        let mut give_up = std::pin::pin!(give_up);
        let mut recent = self.reader.recent(key, terms.max_age);
        let mut want = if terms.max_age > 0 { Want::Copy } else { Want::Value };
        let mut given_up = false;
        loop {
            let stamp = copies.stamp(id);
            let seen = match recent.take() {
                Some(copy) => Some(copy),
                None => self.reader.look(key, want).await?,
            };
            let now = self.namespace.now();
            let held = seen.as_ref().is_some_and(|seen| seen.header.is_held(seen.head(), now));
            if let Some(seen) = seen {
                let shown_until = if held { seen.header.shown_until(seen.head()) } else { seen.header.fixed.deadline };
                if !seen.header.fixed.is_lease() && !shown_until.has_passed(now) {
                    let entry = self.reader.with_body(seen).await?;
                    let now = self.namespace.now();
                    match entry {
                        Some(entry) if !entry.deadline.has_passed(now) => return Ok(Refill::Found(entry)),
                        Some(entry) if held && !shown_until.has_passed(now) => return Ok(Refill::StandIn(entry)),
                        _ => continue,
                    }
                }
            }
            if given_up {
                return Ok(Refill::StillHeld);
            } else if !held {
                match self
                    .write_one(Box::new(Operation { key: key.clone(), action: Action::TakeLease { hold: terms.hold } }))
                    .await?
                {
                    Outcome::Leased(lease) => return Ok(Refill::Leased(lease)),
                    _ => continue,
                }
            }
            let mut woken = self.shared.waiters.join(&self.namespace, &self.reader, key);
            // A write between the look and joining has woken nobody.
            if copies.stamp(id) == stamp {
                tokio::select! {
                    _ = woken.changed() => {}
                    // One last look follows, since the value may have landed after the last poll.
                    () = &mut give_up => given_up = true,
                }
            }
            // Waiters wake together, so they look at the header alone and then share one fetch.
            want = Want::Header;
        }
    }

    /// Hands a lease on. It gives the stand-in of the entry that the lease was to replace, if there is one.
    pub async fn release(&self, key: Key, lease: Lease) -> Result<Option<Entry>> {
        self.write_one(Box::new(Operation { key: key.clone(), action: Action::ReleaseLease(lease) })).await?;
        let Some(seen) = self.reader.look(&key, Want::Header).await? else { return Ok(None) };
        let shown_until = seen.header.shown_until(seen.head());
        if seen.header.fixed.is_lease() || seen.header.fixed.etag != lease.generation {
            return Ok(None);
        }
        let entry = self.reader.with_body(seen).await?;
        Ok(entry.filter(|entry| entry.etag == lease.generation && !shown_until.has_passed(self.namespace.now())))
    }
}
