//! Empties the group index of members that have ended or were evicted.

use std::time::Duration;

use super::every;
use crate::{
    domain::{Millis, time::duration::SECOND},
    store::Store,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const PASS_EVERY: Millis = 20 * SECOND;

pub async fn prune(store: Store) {
    // Rows cannot be evicted, so under memory pressure they would crowd out the entries themselves.
    let pass = || store.prune_group_index(if store.is_evicting() { 0 } else { PASS_EVERY });
    every(LOOK_EVERY, "pruning the group index", pass).await;
}
