//! Runs operations, one or a batch: reads down the read lanes, the rest through the write script.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures_util::future::join_all;

use super::{Partition, Result, Store, StoreError, keys::Names, lane::fitting, room::Room, write};
use crate::domain::operation::{Action, Operation, Outcome};

/// Operations that go the same way, each with its place in the batch.
#[derive(Default)]
struct Track {
    places: Vec<usize>,
    operations: Vec<Operation>,
}

thread_local! {
    static ONE_VALUE: Arc<Room> = Arc::new(Room::for_one_value());
}

impl Store {
    pub async fn run(&self, operation: Operation) -> Result<Outcome> {
        let partition = self.topology.partition(&operation.key)?;
        if !operation.action.is_read() {
            return self.write(partition, vec![operation], ONE_VALUE.with(Arc::clone)).await.swap_remove(0);
        }
        let names = self.keys.of(partition);
        let first = self.begin_reads(names, std::slice::from_ref(&operation)).await?.swap_remove(0);
        self.finish_read(names, &operation, first, &Room::for_one_value()).await
    }

    /// Operations on one key apply in order. Values that `room` cannot take are left out.
    pub async fn run_all(&self, operations: Vec<Operation>, room: &Arc<Room>) -> Vec<Result<Outcome>> {
        let partitions = self.topology.with_routes(|routes| routes.partitions()).unwrap_or(1);
        // A read of a key that the batch also writes goes through the script, which keeps the order.
        let in_script: Vec<_> = if operations.iter().any(|operation| operation.action.is_read()) {
            let writes = operations.iter().filter(|operation| !operation.action.is_read());
            let written: HashSet<_> = writes.map(|operation| &operation.key).collect();
            operations.iter().map(|operation| written.contains(&operation.key)).collect()
        } else {
            vec![true; operations.len()]
        };
        let mut results: Vec<_> = operations.iter().map(|_| Ok(Outcome::Missing)).collect();
        let mut tracks = BTreeMap::<_, Track>::new();
        for (place, (operation, in_script)) in operations.into_iter().zip(in_script).enumerate() {
            let track = tracks.entry((Partition::of(&operation.key, partitions), in_script)).or_default();
            track.places.push(place);
            track.operations.push(operation);
        }
        let runs = tracks.into_iter().map(async |((partition, in_script), track)| {
            track.places.into_iter().zip(self.run_track(partition, in_script, track.operations, room).await)
        });
        for (place, outcome) in join_all(runs).await.into_iter().flatten() {
            results[place] = outcome;
        }
        results
    }

    /// Sends one round trip's worth at a time, so that other callers' requests pass in between.
    async fn run_track(
        &self,
        partition: Partition,
        in_script: bool,
        operations: Vec<Operation>,
        room: &Arc<Room>,
    ) -> Vec<Result<Outcome>> {
        let (names, count) = (self.keys.of(partition), operations.len());
        let mut outcomes = Vec::with_capacity(count);
        let mut rest = operations.into_iter();
        while rest.len() > 0 {
            let weigh = |operation: &Operation| match operation.action {
                Action::Get => self.0.read_size.weight(),
                _ => write::weight(operation),
            };
            let size = fitting(rest.as_slice().iter().map(weigh));
            let chunk: Vec<_> = rest.by_ref().take(size).collect();
            let outage = if in_script {
                outcomes.extend(self.write(partition, chunk, room.clone()).await);
                let over_budget = room.reserve(&self.budget, 0).await.err();
                over_budget.or_else(|| outage(outcomes.last()))
            } else {
                self.read_chunk(names, &chunk, room, &mut outcomes).await.err()
            };
            // Each further chunk would wait out the same outage, and could overtake a write whose outcome is unknown.
            if let Some(error) = outage {
                outcomes.resize_with(count, || Err(error.clone()));
                break;
            }
        }
        outcomes
    }

    /// Stops at an outage.
    async fn read_chunk(
        &self,
        names: &Names,
        reads: &[Operation],
        room: &Room,
        outcomes: &mut Vec<Result<Outcome>>,
    ) -> Result<()> {
        for (read, first) in reads.iter().zip(self.begin_reads(names, reads).await?) {
            outcomes.push(self.finish_read(names, read, first, room).await);
            outage(outcomes.last()).map_or(Ok(()), Err)?;
        }
        Ok(())
    }
}

/// The error for the operations that are not sent after this outcome.
fn outage(last: Option<&Result<Outcome>>) -> Option<StoreError> {
    match last? {
        Err(StoreError::Unavailable(why) | StoreError::Unknown(why)) => Some(StoreError::Unavailable(why.clone())),
        _ => None,
    }
}
