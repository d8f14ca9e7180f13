//! Reads the first bytes of entries.

use std::ops::Range;

use redis::{Cmd, Value};

use crate::{
    redis::{client::Lane, lane::KEY_WEIGHT, script::Concat},
    store::{
        error::Result,
        format::{header::Header, protocol::FIXED_BYTES},
        namespace::Namespace,
    },
};

/// Enough for all but a header with many groups.
pub(super) const USUAL_HEADER_BYTES: usize = 256;

/// Unlike `GET`, its reply has a known worst case.
pub fn get_range(prefix: &str, key: &[u8], bytes: Range<usize>) -> Cmd {
    let mut command = Cmd::with_capacity(4, prefix.len() + key.len() + 24);
    command.arg("GETRANGE").arg(Concat(prefix.as_bytes(), key)).arg(bytes.start).arg(bytes.end - 1);
    command
}

pub fn into_bytes(reply: Value) -> Vec<u8> {
    if let Value::BulkString(bytes) = reply { bytes } else { Vec::new() }
}

/// The start of entries in one partition, live or not, given their Redis keys: the header's fixed part, or all of it
/// `with_labels`. A missing key gives no bytes.
pub async fn heads(namespace: &Namespace, redis_keys: &[Vec<u8>], with_labels: bool) -> Result<Vec<Vec<u8>>> {
    let Some(first) = redis_keys.first() else { return Ok(Vec::new()) };
    let slot = namespace.keys.holding(first).slot;
    let read = async |keys: &[Vec<u8>], count: usize| -> Result<Vec<_>> {
        let commands = || keys.iter().map(|key| get_range("", key, 0..count)).collect();
        let replies = namespace.redis.read(slot, Lane::Scan(keys.len() * count.max(KEY_WEIGHT)), commands).await?;
        Ok(replies.into_iter().map(into_bytes).collect())
    };
    let mut heads = read(redis_keys, if with_labels { USUAL_HEADER_BYTES } else { FIXED_BYTES }).await?;
    for (key, head) in redis_keys.iter().zip(&mut heads).filter(|_| with_labels) {
        if Header::decode(head)?.is_some_and(|header| header.length() > head.len()) {
            *head = read(std::slice::from_ref(key), u16::MAX.into()).await?.swap_remove(0);
        }
    }
    Ok(heads)
}
