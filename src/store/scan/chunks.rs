//! Cuts a walk into chunks small enough that a script on one holds Redis for about a millisecond.

use futures_util::{Stream, TryStreamExt, future::try_join_all, stream};
use redis::{FromRedisValue, ToRedisArgs};

use super::walk::{KeySource, Walk, Walker};
use crate::{
    redis::{client::Lane, lane::KEY_WEIGHT, script::Script},
    store::error::{Result, StoreError},
};

pub const CHUNK_KEYS: usize = 256;
/// A little under four chunks, because `SCAN` returns a few keys more than asked.
const PAGE_KEYS: usize = 1000;

pub struct Chunk {
    pub keys: Vec<Vec<u8>>,
    /// Where to go on from, once this chunk and all before it are done. `None` at the end.
    pub resume: Option<Walk>,
}

impl<'a> Walker<'a> {
    pub fn chunks(
        self,
        source: &'a KeySource,
        start: Walk,
        size: usize,
    ) -> impl Stream<Item = Result<Chunk>> + Send + 'a {
        // A resumed walk does its last page again, so a slow walk has short pages.
        let page_keys = size.saturating_mul(4).clamp(CHUNK_KEYS, PAGE_KEYS);
        let pages = stream::try_unfold(Some(start), move |walk| async move {
            let Some(walk) = walk else { return Ok(None) };
            let page = self.page(source, &walk, page_keys).await?;
            let mut keys = page.keys.into_iter();
            let mut chunks = Vec::new();
            while keys.len() > size {
                chunks.push(Ok(Chunk { keys: keys.by_ref().take(size).collect(), resume: Some(walk.clone()) }));
            }
            chunks.push(Ok(Chunk { keys: keys.collect(), resume: page.next.clone() }));
            Ok::<_, StoreError>(Some((stream::iter(chunks), page.next)))
        });
        pages.try_flatten()
    }

    /// Walks a source to its end, changing each chunk and adding up the counts.
    pub async fn count_over<F>(self, source: &KeySource, change: impl Fn(Vec<Vec<u8>>) -> F) -> Result<u64>
    where
        F: Future<Output = Result<u64>>,
    {
        // Enough that Redis has work while the next page is on its way.
        const UNDER_WAY: usize = 4;
        let mut started = false;
        let chunks =
            self.chunks(source, Walk::default(), CHUNK_KEYS).inspect_ok(|chunk| started |= !chunk.keys.is_empty());
        let counts = chunks.map_ok(|chunk| change(chunk.keys)).try_buffer_unordered(UNDER_WAY);
        let total = counts.try_fold(0, |total, count| std::future::ready(Ok(total + count))).await;
        total.map_err(|error| if started { error.interrupted() } else { error })
    }

    /// Runs an entry script over all the keys, in as many calls as it takes. `arguments` follow the clock.
    pub async fn on_entries<T: FromRedisValue, A: ToRedisArgs>(
        self,
        script: &Script,
        redis_keys: &[Vec<u8>],
        arguments: impl Fn(usize) -> A,
    ) -> Result<Vec<T>> {
        let runs = self.namespace.by_slot(redis_keys)?.map(async |mut rest| {
            let mut results = Vec::new();
            while !rest.is_empty() {
                let (done, result) = self.eval_entries(script, rest, arguments(rest.len())).await?;
                results.push(result);
                rest = &rest[done..];
            }
            Ok::<_, StoreError>(results)
        });
        Ok(try_join_all(runs.collect::<Vec<_>>()).await?.into_iter().flatten().collect())
    }

    /// One call on keys of one partition. It answers how many keys it got through, and its own result.
    pub async fn eval_entries<T: FromRedisValue>(
        self,
        script: &Script,
        redis_keys: &[Vec<u8>],
        arguments: impl ToRedisArgs,
    ) -> Result<(usize, T)> {
        let names = self.namespace.keys.holding(&redis_keys[0]);
        let lane = Lane::Scan(redis_keys.len() * KEY_WEIGHT);
        let (keys, now) = ((&names.indexes(), redis_keys), self.namespace.now());
        let result = self.namespace.redis.eval(names.slot, lane, script, keys, (now, arguments)).await;
        // The script may have moved deadlines, or recorded events.
        self.namespace.alarms.set(self.namespace.partition_of(self.namespace.keys.user_key(&redis_keys[0]))?, now);
        Ok(result?)
    }
}
