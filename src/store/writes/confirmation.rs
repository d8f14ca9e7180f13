//! Holds back the answers to writes that a failover must not lose, until the primary's replicas have them.
//!
//! Those are the writes of what Redis may not evict: counters, quotas, permanent entries and entries with `notify`.

use bytes::{Buf, Bytes};

use super::round::Run;
use crate::{
    domain::{
        operation::{Action, Outcome, Terms},
        time::deadline::Deadline,
    },
    redis::confirm::Replicas,
    store::{format::protocol::Status, namespace::Namespace},
};

/// Waits for the outcomes from place `first` on. One that needed the replicas and did not get them becomes unknown.
pub async fn confirm(namespace: &Namespace, replicas: Replicas, run: &mut Run, first: usize) {
    let needs_replicas = |&place: &usize| {
        let shown = run.outcomes[place].as_ref().is_ok_and(|outcome| is_pinned(&run.operations[place].action, outcome));
        shown || run.marked.contains(&place)
    };
    let places: Vec<_> = (first..run.outcomes.len()).filter(needs_replicas).collect();
    if places.is_empty() {
        return;
    }
    if let Err(error) = namespace.confirm(replicas, namespace.keys.of(run.partition)).await {
        for place in places {
            run.outcomes[place] = Err(error.clone());
        }
    }
}

/// Whether the operation shows by itself that it wrote something that Redis may not evict.
fn is_pinned(action: &Action, outcome: &Outcome) -> bool {
    match (action, outcome) {
        (Action::Charge(charge), Outcome::Charged { .. }) => charge.by != 0,
        (_, Outcome::Counted { .. }) => true,
        (Action::Put { terms: Terms::New { notify: true, .. }, .. }, Outcome::Stored { .. }) => true,
        (_, Outcome::Stored { deadline, .. }) => *deadline == Deadline::NEVER,
        (Action::SetDeadline(_), Outcome::Found(entry)) => entry.deadline == Deadline::NEVER,
        _ => false,
    }
}

/// Only the script knows what the key held before. `lua/write/mark.lua` tells it after the outcome just taken.
pub fn take_mark(run: &mut Run, answer: &mut Bytes) {
    if answer.first() == Some(&(Status::Mark as u8)) {
        answer.advance(1);
        run.marked.push(run.outcomes.len() - 1);
    }
}
