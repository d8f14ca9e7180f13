//! The read path. A read first looks at the start of its key in Redis. If that is the header of a copy that this
//! replica holds, the copy is the answer. If not, the value came with it or is fetched, once for all who want it.

pub mod copies;
pub(super) mod fetch;
pub mod heads;
mod probe;
mod reader;
mod snapshot;

pub use self::{
    probe::Want,
    reader::{Reader, SharedReads},
    snapshot::Snapshot,
};
