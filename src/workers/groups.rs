//! Empties the group index of members that have ended or were evicted.

use std::{sync::Arc, time::Duration};

use super::repeat::every;
use crate::store::Store;

const LOOK_EVERY: Duration = Duration::from_millis(250);

pub async fn prune(store: Arc<Store>) {
    every(LOOK_EVERY, "pruning the group index", || store.group_index.prune()).await;
}
