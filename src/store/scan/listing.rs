//! Pages of live entries, by prefix or by group.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::walk::{KeySource, Page, Walk, Walker};
use crate::{
    domain::{Parsed, access::Grant, name::Name, time::deadline::Deadline},
    store::{
        error::Result,
        format::{header::Header, keys::prefix_glob},
        namespace::Namespace,
        reads::heads::heads,
    },
};

const MAX_COUNT: usize = 1000;
/// A rare prefix among many keys answers with what it has after this long, and a cursor.
const TIME_LIMIT: Duration = Duration::from_secs(1);

pub struct Listed {
    pub key: String,
    pub deadline: Deadline,
    pub size: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    #[serde(rename = "w")]
    walk: Walk,
    #[serde(rename = "h", default, skip_serializing_if = "Option::is_none")]
    half_read: Option<HalfRead>,
}

/// `SCAN` cannot stop within a bucket, so its page may hold more than the limit. The next call asks for it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct HalfRead {
    #[serde(rename = "c")]
    count: usize,
    #[serde(rename = "n")]
    next: Option<Walk>,
    #[serde(rename = "k")]
    last_key: String,
}

impl Cursor {
    pub fn parse(text: &str) -> Parsed<Self> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(text.trim()).unwrap_or_default();
        let cursor = serde_json::from_slice::<Self>(&json).ok().filter(|cursor| cursor.walk.visited < 1 << 53);
        cursor.ok_or_else(|| "it is not a cursor; send the last page's `cursor` unchanged".into())
    }

    pub fn token(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).expect("a cursor is plain data"))
    }
}

type Listing = (Vec<Listed>, Option<Cursor>);

pub struct Listings {
    namespace: Arc<Namespace>,
}

impl Listings {
    pub fn new(namespace: &Arc<Namespace>) -> Self {
        Self { namespace: namespace.clone() }
    }

    pub async fn list(&self, prefix: &str, grant: &Grant, cursor: Cursor, limit: usize) -> Result<Listing> {
        let source = KeySource::Entries(prefix_glob(prefix));
        let Cursor { mut walk, mut half_read } = cursor;
        let mut count = half_read.as_ref().map_or(limit, |half| half.count.clamp(1, MAX_COUNT));
        let mut entries = Vec::new();
        let started = Instant::now();
        loop {
            let Page { keys, next } = self.walker().page(&source, &walk, count).await?;
            let room = limit - entries.len();
            if half_read.is_none() && count > room && keys.len() > room {
                // Ask again for fewer. If this page must be fetched twice, a short one is likelier to be the same.
                count = (count / 4).max(room);
                continue;
            }
            let mut found = self.live(keys, grant, None).await?;
            found.sort_unstable_by(|left, right| left.key.cmp(&right.key));
            // If the table has changed so that the page ends elsewhere, repeating entries is the safe way.
            let same_end = |half: &HalfRead| {
                half.next.as_ref().zip(next.as_ref()).map_or(half.next == next, |(then, now)| then.ends_like(now))
            };
            if let Some(half) = half_read.take().filter(same_end) {
                found.retain(|entry| entry.key > half.last_key);
            }
            if found.len() > room {
                let half_read = Some(HalfRead { count, next, last_key: found[room - 1].key.clone() });
                entries.extend(found.into_iter().take(room));
                return Ok((entries, Some(Cursor { walk, half_read })));
            }
            count = if found.len() * 4 < count { (count * 4).min(MAX_COUNT) } else { room - found.len() };
            entries.append(&mut found);
            match next {
                Some(next) if entries.len() < limit && started.elapsed() < TIME_LIMIT => walk = next,
                next => return Ok((entries, next.map(|walk| Cursor { walk, half_read: None }))),
            }
        }
    }

    /// The cursor holds a key, so a page ends only at an entry that the caller may see.
    pub async fn members(&self, group: &Name, grant: &Grant, cursor: Cursor, limit: usize) -> Result<Listing> {
        self.namespace.require_safe_eviction("groups")?;
        let source = KeySource::Group(group.clone());
        let mut entries = Vec::new();
        let mut walk = cursor.walk;
        loop {
            let room = limit - entries.len();
            let Page { keys, next } = self.walker().page(&source, &walk, (room + 1).max(100)).await?;
            let found = self.live(keys, grant, Some(group)).await?;
            if let Some(last) = found.get(room - 1).filter(|_| found.len() > room || next.is_some()) {
                let cursor = Cursor { walk: walk.within_group(&last.key), half_read: None };
                entries.extend(found.into_iter().take(room));
                return Ok((entries, Some(cursor)));
            }
            entries.extend(found);
            let Some(next) = next else { return Ok((entries, None)) };
            walk = next;
        }
    }

    fn walker(&self) -> Walker<'_> {
        Walker { namespace: &self.namespace }
    }

    async fn live(&self, mut redis_keys: Vec<Vec<u8>>, grant: &Grant, group: Option<&Name>) -> Result<Vec<Listed>> {
        redis_keys.retain(|key| grant.covers(self.namespace.keys.user_key(key)));
        let reads: Vec<_> =
            self.namespace.by_slot(&redis_keys)?.map(|run| heads(&self.namespace, run, group.is_some())).collect();
        let heads = try_join_all(reads).await?;
        let now = self.namespace.now();
        let mut found = Vec::new();
        for (redis_key, head) in redis_keys.iter().zip(heads.into_iter().flatten()) {
            let Some(header) = Header::decode_live(&head, now)? else { continue };
            let key = self.namespace.keys.user_key(redis_key);
            if group.is_some_and(|group| !header.groups(&head).any(|name| name == &**group)) {
                continue;
            }
            found.push(Listed { key: key.to_owned(), deadline: header.fixed.deadline, size: header.fixed.size });
        }
        Ok(found)
    }
}
