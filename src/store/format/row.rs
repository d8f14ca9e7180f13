//! The rows of the group index, which say which entries are in which groups. `lua/lib/index.lua` writes them.
//!
//! A row is the group, a zero byte, the entry's Redis key, the byte 255 (which UTF-8 never holds) and the deadline.

use serde::{Deserialize, Serialize};

use super::header::take_deadline;
use crate::domain::time::deadline::Deadline;

const TAIL_BYTES: usize = 7;

#[derive(Clone, Serialize, Deserialize)]
pub struct Row(Vec<u8>);

impl Row {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn key(&self) -> &[u8] {
        let start = self.0.iter().position(|&byte| byte == 0).map_or(0, |zero| zero + 1);
        &self.0[start..self.0.len() - TAIL_BYTES]
    }

    /// An entry that is evicted and then refilled leaves its old row beside the new one.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.0[..self.0.len() - TAIL_BYTES] == other.0[..other.0.len() - TAIL_BYTES]
    }

    pub fn deadline(&self) -> Deadline {
        take_deadline(&mut &self.0[self.0.len() - 6..])
    }
}

pub enum RowRange<'a> {
    /// `after` is a Redis key.
    OfGroup {
        group: &'a str,
        after: Option<&'a str>,
    },
    All {
        after: Option<&'a Row>,
    },
}

impl RowRange<'_> {
    /// Its two ends, as `ZRANGE … BYLEX` takes them.
    pub fn bounds(&self) -> (Vec<u8>, Vec<u8>) {
        match self {
            Self::OfGroup { group, after } => {
                let past_key = after.map(|key| [key.as_bytes(), &[255; TAIL_BYTES + 1]].concat()).unwrap_or_default();
                ([&b"("[..], group.as_bytes(), &[0], &past_key].concat(), [&b"("[..], group.as_bytes(), &[1]].concat())
            }
            Self::All { after } => ([&b"("[..], after.map_or(&[][..], |row| &row.0)].concat(), b"+".to_vec()),
        }
    }
}
