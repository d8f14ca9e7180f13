//! Empties the group index of members that have ended or were evicted.

use std::{sync::Arc, time::Duration};

use super::repeat::every;
use crate::{
    domain::{Millis, time::duration::SECOND},
    store::Store,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const PASS_EVERY: Millis = 20 * SECOND;

pub async fn prune(store: Arc<Store>) {
    // Rows cannot be evicted, so under memory pressure they would crowd out the entries themselves.
    let pass = || store.group_index.prune(if store.namespace.redis.is_evicting() { 0 } else { PASS_EVERY });
    every(LOOK_EVERY, "pruning the group index", pass).await;
}
