//! Decides whether a namespace may take an export: it must be empty, or have taken some of the same export before.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use redis::cmd;
use serde::{Deserialize, Serialize};

use crate::{
    domain::{Millis, time::duration::MINUTE},
    store::{
        error::Result,
        format::{header::Header, protocol::Flag},
        namespace::Namespace,
        reads::heads::heads,
        records::{ABSENT, Records, Table, to_text},
        scan::{
            chunks::CHUNK_KEYS,
            walk::{KeySource, Walk, Walker},
        },
    },
};

const FIELD: &str = "import";
/// An import that has just begun has stored nothing yet, so for this long the namespace does not count as empty.
const HOLD: Millis = MINUTE;

/// The last export that was let in.
#[derive(Serialize, Deserialize)]
struct Admitted {
    export: String,
    /// Partitions note their progress under this, so that what an earlier import left there means nothing.
    stamp: u32,
    held_until: Millis,
}

/// The import's stamp, or what is in its way.
pub async fn admit(namespace: &Arc<Namespace>, export: &str) -> Result<Result<u32, &'static str>> {
    let records = Records::new(namespace);
    loop {
        let before = records.load::<Admitted>(Table::Chores, FIELD).await?;
        let obstacle = match before.as_ref().map(|record| &record.value) {
            Some(admitted) if admitted.export == export => return Ok(Ok(admitted.stamp)),
            Some(admitted) if (1..=2 * HOLD).contains(&(admitted.held_until - namespace.now())) => {
                Some("is taking another export")
            }
            _ => contents(namespace).await?,
        };
        let expected = before.as_ref().map_or(ABSENT, |record| &record.text);
        let admitted = Admitted { export: export.into(), stamp: fastrand::u32(..), held_until: namespace.now() + HOLD };
        let text = to_text(&admitted);
        // A refusal is checked too: what it found may be the work of a twin that began during the search.
        let new = if obstacle.is_some() { expected } else { &text };
        if records.swap(&[records.change(Table::Chores, FIELD, expected, new)]).await? {
            return Ok(obstacle.map_or(Ok(admitted.stamp), Err));
        }
    }
}

/// Ends the hold. From now on, only what the namespace holds keeps another export out.
pub async fn release(namespace: &Arc<Namespace>, stamp: u32) -> Result<()> {
    let records = Records::new(namespace);
    if let Some(record) = records.load::<Admitted>(Table::Chores, FIELD).await?
        && record.value.stamp == stamp
    {
        let text = to_text(&Admitted { held_until: 0, ..record.value });
        records.swap(&[records.change(Table::Chores, FIELD, &record.text, &text)]).await?;
    }
    Ok(())
}

async fn contents(namespace: &Namespace) -> Result<Option<&'static str>> {
    let home = namespace.keys.home();
    // The log's ids never go back, so even one whose events were deleted cannot take the export's.
    let last: Option<String> = namespace.query_home(cmd("HGET").arg(&home.state).arg("last").take()).await?;
    if last.is_some() {
        return Ok(Some("has recorded events"));
    }
    for (hash, what) in
        [(home.rules.clone(), "has group rules"), (Table::Schedules.hash(&namespace.keys), "has schedules")]
    {
        if namespace.query_home::<bool>(cmd("EXISTS").arg(hash).take()).await? {
            return Ok(Some(what));
        }
    }
    let source = KeySource::Entries("*".into());
    let mut chunks = Walker { namespace }.chunks(&source, Walk::default(), CHUNK_KEYS).boxed();
    while let Some(chunk) = chunks.try_next().await? {
        let runs: Vec<_> = namespace.by_slot(&chunk.keys)?.collect();
        for run in runs {
            for head in heads(namespace, run, true).await? {
                let Some(header) = Header::decode(&head)?.filter(|header| !header.fixed.is_lease()) else { continue };
                if header.fixed.has(Flag::Notify) || !header.shown_until(&head).has_passed(namespace.now()) {
                    return Ok(Some("has entries"));
                }
            }
        }
    }
    Ok(None)
}
