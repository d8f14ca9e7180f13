//! Writes a namespace out as JSON Lines, and reads that in again on any topology. `docs/backup.md` describes the form.

mod admission;
mod apply;
mod entries;
mod export;
mod import;
mod line;
mod output;
mod parser;
mod record;
mod stored;

pub use self::{
    apply::Imported,
    export::export,
    import::{ImportError, import},
};
