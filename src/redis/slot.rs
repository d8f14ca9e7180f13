//! Cluster slots: the 16,384 shares that a Cluster divides keys into.

use crc16::{State, XMODEM};

pub const SLOTS: u16 = 16384;

/// The Cluster slot of any key: that of its first `{tag}`, if it has one that is not empty.
pub fn slot(key: &[u8]) -> u16 {
    let after_brace = key.iter().position(|&byte| byte == b'{').map(|open| &key[open + 1..]);
    let tag = after_brace.and_then(|rest| Some(&rest[..rest.iter().position(|&byte| byte == b'}')?]));
    crc(tag.filter(|tag| !tag.is_empty()).unwrap_or(key)) % SLOTS
}

pub fn crc(bytes: &[u8]) -> u16 {
    State::<XMODEM>::calculate(bytes)
}
