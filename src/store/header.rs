//! The header that starts every stored entry; `lua/entry.lua` states the same layout for Lua.
//!
//! Little-endian: version (1 byte), flags (1), header length (2), body length (4), deadline (6), ceiling (6), ETag (8),
//! the lengths of groups (2), zone (1) and content type (1); then those three, the content encoding, and the body.

use bytes::{Buf, BufMut, Bytes};

use super::{Result, StoreError};
use crate::domain::{
    Millis,
    entry::{Entry, Etag, Value},
    time::deadline::Deadline,
};

pub const VERSION: u8 = 1;
pub const FIXED_BYTES: usize = 32;

pub const NOTIFY: u8 = 1;
pub const COUNTER: u8 = 2;
pub const GROUPED: u8 = 4;
pub const LEASE: u8 = 8;

/// The part that is the same length in every entry.
#[derive(Clone, Copy, Debug)]
pub struct Fixed {
    pub flags: u8,
    pub size: usize,
    pub deadline: Deadline,
    pub ceiling: Deadline,
    pub etag: Etag,
}

/// The header's text, in stored order.
#[derive(Clone, Copy, Default)]
pub struct Labels<'a> {
    pub groups: &'a [u8],
    pub zone: &'a [u8],
    pub content_type: &'a [u8],
    pub content_encoding: &'a [u8],
}

impl Fixed {
    pub fn encode(self, labels: Labels, out: &mut Vec<u8>) {
        let texts = [labels.groups, labels.zone, labels.content_type, labels.content_encoding];
        out.put_slice(&[VERSION, self.flags]);
        out.put_u16_le((FIXED_BYTES + texts.iter().map(|text| text.len()).sum::<usize>()) as u16);
        out.put_u32_le(self.size as u32);
        out.put_int_le(self.deadline.0, 6);
        out.put_int_le(self.ceiling.0, 6);
        out.put_u64_le(self.etag.0);
        out.put_u16_le(labels.groups.len() as u16);
        out.put_slice(&[labels.zone.len() as u8, labels.content_type.len() as u8]);
        texts.iter().for_each(|text| out.put_slice(text));
    }

    pub fn is_live(&self, now: Millis) -> bool {
        self.flags != LEASE && !self.deadline.has_passed(now)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub fixed: Fixed,
    /// Where the groups, the zone, the content type and the header itself end.
    ends: [usize; 4],
}

impl Header {
    /// Needs only the first `FIXED_BYTES`. No bytes at all is how Redis shows a missing key.
    pub fn decode(mut stored: &[u8]) -> Result<Option<Self>> {
        match stored.first() {
            None => return Ok(None),
            Some(&version) if version > VERSION => return Err(StoreError::newer_format()),
            Some(&version) if version < VERSION || stored.len() < FIXED_BYTES => return Err(damaged()),
            Some(_) => stored.advance(1),
        }
        let flags = stored.get_u8();
        let length = usize::from(stored.get_u16_le());
        let size = stored.get_u32_le() as usize;
        let (deadline, ceiling) = (take_deadline(&mut stored), take_deadline(&mut stored));
        let etag = Etag(stored.get_u64_le());
        let groups = FIXED_BYTES + usize::from(stored.get_u16_le());
        let zone = groups + usize::from(stored.get_u8());
        let content_type = zone + usize::from(stored.get_u8());
        let fixed = Fixed { flags, size, deadline, ceiling, etag };
        (content_type <= length)
            .then_some(Some(Self { fixed, ends: [groups, zone, content_type, length] }))
            .ok_or_else(damaged)
    }

    /// `None` also for a lease's placeholder, and for an entry whose deadline has passed.
    pub fn decode_live(stored: &[u8], now: Millis) -> Result<Option<Self>> {
        Ok(Self::decode(stored)?.filter(|header| header.fixed.is_live(now)))
    }

    pub fn length(&self) -> usize {
        self.ends[3]
    }

    pub fn zone<'a>(&self, stored: &'a [u8]) -> &'a str {
        stored.get(self.ends[0]..self.ends[1]).and_then(|name| str::from_utf8(name).ok()).unwrap_or_default()
    }

    /// `stored` holds the whole header, and as much of the body as was fetched.
    pub fn entry(&self, mut stored: Bytes) -> Result<Entry> {
        let [groups, zone, content_type, length] = self.ends;
        if !(length..=length + self.fixed.size).contains(&stored.len()) {
            return Err(damaged());
        }
        let Fixed { flags, size, deadline, etag, .. } = self.fixed;
        let groups = stored.slice(FIXED_BYTES..groups);
        let (content_type, content_encoding) = (stored.slice(zone..content_type), stored.slice(content_type..length));
        stored.advance(length);
        let value = Value { body: stored, content_type, content_encoding };
        Ok(Entry { deadline, etag, size, notify: flags & NOTIFY != 0, groups, value })
    }
}

pub fn take_deadline(bytes: &mut impl Buf) -> Deadline {
    Deadline(bytes.get_uint_le(6).cast_signed())
}

pub fn damaged() -> StoreError {
    StoreError::Unreadable("a key in Curfew's namespace holds something that Curfew did not write")
}
