//! What an entry written with `stale` keeps in its header, in place of the zone that only `notify` needs.
//!
//! After its deadline such an entry stays under its key as a stand-in, so a lease on it cannot be a placeholder. The
//! lease lives here instead, and its generation is the entry's ETag. `lua/lib/stand_in.lua` reads and writes it.

use bytes::{Buf, BufMut};

use crate::domain::{Millis, time::deadline::Deadline};

/// For Lua's `struct`: the length of `stale`, then the end of the lease's hold, the end of the lease, and its holder.
pub const LAYOUT: &str = "<I4I6I6c8";
const BYTES: usize = 24;

pub struct StandIn {
    pub stale: Millis,
    pub held_until: Deadline,
}

impl StandIn {
    /// With no lease.
    pub fn encode(stale: Millis) -> [u8; BYTES] {
        let mut field = [0; BYTES];
        (&mut field[..]).put_u32_le(stale as u32);
        field
    }

    pub fn decode(mut field: &[u8]) -> Option<Self> {
        (field.len() == BYTES)
            .then(|| Self { stale: field.get_u32_le().into(), held_until: Deadline(field.get_int_le(6)) })
    }
}
