//! Remembers a manual cut-off, so that a refill which read its data before it is refused. `lua/lib/cutoffs.lua` has
//! the stored form.

use futures_util::future::try_join_all;

use crate::{
    domain::{name::Name, time::deadline::Deadline},
    redis::client::Lane,
    store::{
        error::{Result, StoreError},
        lua::REMEMBER_CUTOFF,
        namespace::Namespace,
    },
};

/// Call it before walking the members. A put is then either refused, or a member by the time that the walk starts.
pub async fn remember(namespace: &Namespace, group: &Name, grace_end: Deadline) -> Result<()> {
    let arguments = (namespace.now(), &**group, grace_end.0);
    let notes = namespace.partitions()?.map(async |partition| {
        let names = namespace.keys.of(partition);
        namespace.redis.eval::<()>(names.slot, Lane::Quick, &REMEMBER_CUTOFF, &names.indexes(), arguments).await
    });
    try_join_all(notes).await.map(drop).map_err(StoreError::from)
}
