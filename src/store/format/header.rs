//! The header that starts every stored entry: the fields that `protocol.rs` lists, then the groups, the zone, the
//! content type, and the content encoding or a `Note`. The body follows.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};

use super::{
    protocol::{FIXED_BYTES, Field, Flag, VERSION},
    stand_in::StandIn,
};
use crate::{
    clock::MAX_LEAD,
    domain::{
        Millis,
        entry::{Entry, Etag, Value},
        operation::LEASE_LIFETIME,
        time::deadline::Deadline,
    },
    store::error::{Result, StoreError},
};

/// Where each field lies, worked out when compiling.
macro_rules! bytes_of {
    ($field:ident) => {
        const { Field::$field.offset()..Field::$field.end() }
    };
}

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
        let mut fixed = [0; FIXED_BYTES];
        let mut put = |bytes: Range<usize>, number: u64| (&mut fixed[bytes.clone()]).put_uint_le(number, bytes.len());
        put(bytes_of!(Version), VERSION.into());
        put(bytes_of!(Flags), self.flags.into());
        put(bytes_of!(Length), (FIXED_BYTES + texts.iter().map(|text| text.len()).sum::<usize>()) as u64);
        put(bytes_of!(Size), self.size as u64);
        put(bytes_of!(Deadline), self.deadline.0.cast_unsigned());
        put(bytes_of!(Ceiling), self.ceiling.0.cast_unsigned());
        put(bytes_of!(Etag), self.etag.0);
        put(bytes_of!(GroupsLength), labels.groups.len() as u64);
        put(bytes_of!(ZoneLength), labels.zone.len() as u64);
        put(bytes_of!(TypeLength), labels.content_type.len() as u64);
        out.put_slice(&fixed);
        texts.iter().for_each(|text| out.put_slice(text));
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags & flag as u8 != 0
    }

    /// Whether this is a lease's placeholder rather than an entry.
    pub fn is_lease(&self) -> bool {
        self.flags == Flag::Lease as u8
    }

    pub fn is_live(&self, now: Millis) -> bool {
        !self.is_lease() && !self.deadline.has_passed(now)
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
    pub fn decode(stored: &[u8]) -> Result<Option<Self>> {
        match stored.first() {
            None => return Ok(None),
            Some(&version) if version > VERSION => return Err(StoreError::newer_format()),
            Some(&version) if version < VERSION || stored.len() < FIXED_BYTES => return Err(StoreError::damaged()),
            Some(_) => {}
        }
        let number = |bytes: Range<usize>| (&stored[bytes.clone()]).get_uint_le(bytes.len());
        let fixed = Fixed {
            flags: number(bytes_of!(Flags)) as u8,
            size: number(bytes_of!(Size)) as usize,
            deadline: Deadline(number(bytes_of!(Deadline)).cast_signed()),
            ceiling: Deadline(number(bytes_of!(Ceiling)).cast_signed()),
            etag: Etag(number(bytes_of!(Etag))),
        };
        let length = number(bytes_of!(Length)) as usize;
        let groups = FIXED_BYTES + number(bytes_of!(GroupsLength)) as usize;
        let zone = groups + number(bytes_of!(ZoneLength)) as usize;
        let content_type = zone + number(bytes_of!(TypeLength)) as usize;
        (content_type <= length)
            .then_some(Some(Self { fixed, ends: [groups, zone, content_type, length] }))
            .ok_or_else(StoreError::damaged)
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

    pub fn groups<'a>(&self, stored: &'a [u8]) -> impl Iterator<Item = &'a str> {
        let joined = stored.get(FIXED_BYTES..self.ends[0]).and_then(|names| str::from_utf8(names).ok());
        joined.unwrap_or_default().split_terminator(',')
    }

    /// `stored` holds the whole header.
    pub fn labels<'a>(&self, stored: &'a [u8]) -> Labels<'a> {
        let [groups, zone, content_type, length] = self.ends;
        Labels {
            groups: &stored[FIXED_BYTES..groups],
            zone: &stored[groups..zone],
            content_type: &stored[zone..content_type],
            content_encoding: &stored[content_type..length],
        }
    }

    fn stand_in(&self, stored: &[u8]) -> Option<StandIn> {
        stored.get(self.ends[0]..self.ends[1]).filter(|_| self.fixed.has(Flag::Stale)).and_then(StandIn::decode)
    }

    /// Its deadline or, for an entry written with `stale`, the end of its time as a stand-in.
    pub fn shown_until(&self, stored: &[u8]) -> Deadline {
        let stale = self.stand_in(stored).map_or(0, |stand_in| stand_in.stale);
        self.fixed.deadline.delayed(stale).min(self.fixed.ceiling.max(self.fixed.deadline))
    }

    /// Whether a lease on this key is making other callers wait.
    pub fn is_held(&self, stored: &[u8], now: Millis) -> bool {
        // As in `lua/write/lease.lua`, a hold that a wrong clock put too far ahead holds nobody.
        let holds = |end: Deadline| (1..=LEASE_LIFETIME + MAX_LEAD).contains(&(end.0 - now));
        match self.stand_in(stored) {
            Some(stand_in) => !self.fixed.is_live(now) && holds(stand_in.held_until),
            // A placeholder's ceiling is the end of the hold.
            None => self.fixed.is_lease() && holds(self.fixed.ceiling),
        }
    }

    /// `stored` holds the whole header, and as much of the body as was fetched.
    pub fn entry(&self, mut stored: Bytes) -> Result<Entry> {
        let [groups, zone, content_type, length] = self.ends;
        if !(length..=length + self.fixed.size).contains(&stored.len()) {
            return Err(StoreError::damaged());
        }
        let Fixed { size, deadline, etag, .. } = self.fixed;
        let groups = stored.slice(FIXED_BYTES..groups);
        let is_note = stored[content_type..length].starts_with(&[0]);
        let content_encoding = if is_note { Bytes::new() } else { stored.slice(content_type..length) };
        let content_type = stored.slice(zone..content_type);
        stored.advance(length);
        let value = Value { body: stored, content_type, content_encoding };
        Ok(Entry { deadline, etag, size, notify: self.fixed.has(Flag::Notify), groups, value })
    }
}

pub fn take_deadline(bytes: &mut impl Buf) -> Deadline {
    Deadline(bytes.get_uint_le(Field::Deadline.width()).cast_signed())
}
