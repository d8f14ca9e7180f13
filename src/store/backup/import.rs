//! Reads an upload into a namespace. Lines are parsed while Redis works on earlier ones.

use std::{
    io::BufRead,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use futures_util::{
    StreamExt,
    future::{Either, select},
    stream::BoxStream,
};
use tokio::sync::mpsc;

use super::{
    admission::{admit, release},
    apply::{Applier, Imported, weight},
    parser::Parser,
    record::{Destination, ImportedWrite},
};
use crate::{
    domain::Parsed,
    store::{error::StoreError, namespace::Namespace},
};

/// A part of control characters, each of which JSON writes as six bytes, with the longest key and header.
const MAX_LINE_BYTES: usize = 2 << 20;
/// About 250 small entries. Other requests get the thread after each bundle.
const BUNDLE_WEIGHT: usize = 96 << 10;
/// As many again can be on their way to Redis.
const WAITING_BUNDLES: usize = 16;

pub enum ImportError {
    /// The lines before this one were applied.
    Damaged {
        line: u64,
        why: String,
    },
    /// It says what the namespace does, such as "has entries". Nothing was applied.
    NotEmpty(&'static str),
    Store(StoreError),
}

impl From<StoreError> for ImportError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

/// Writes on their way from the parser to Redis.
type Bundle = Vec<ImportedWrite>;

/// An error in `upload` says why the rest of the file did not come.
pub async fn import(namespace: &Arc<Namespace>, upload: BoxStream<'_, Parsed<Bytes>>) -> Result<Imported, ImportError> {
    let partitions = namespace.partition_count()?;
    let (bundles, waiting) = mpsc::channel(WAITING_BUNDLES);
    let export = OnceLock::new();
    let reader = LineReader {
        namespace,
        partitions,
        export: &export,
        parser: Parser::default(),
        line: 1,
        bundle: Bundle::new(),
        bundle_weight: 0,
        bundles,
    };
    match select(Box::pin(reader.read(upload)), Box::pin(store(namespace, partitions, &export, waiting))).await {
        // The lines before a bad one are still stored.
        Either::Left((read, storing)) => storing.await.and_then(|imported| read.map(|()| imported)),
        Either::Right((stored, reading)) => {
            let imported = stored?;
            reading.await.map(|()| imported)
        }
    }
}

async fn store(
    namespace: &Arc<Namespace>,
    partitions: usize,
    export: &OnceLock<String>,
    mut waiting: mpsc::Receiver<Bundle>,
) -> Result<Imported, ImportError> {
    let mut bundles = Vec::new();
    if waiting.recv_many(&mut bundles, WAITING_BUNDLES).await == 0 {
        return Ok(Imported::default());
    }
    let export = export.get().expect("the first line comes before any write");
    let stamp = admit(namespace, export).await?.map_err(ImportError::NotEmpty)?;
    let mut applier = Applier::new(namespace, stamp, partitions);
    let applied = async {
        while !bundles.is_empty() {
            let writes: Vec<_> = bundles.drain(..).flatten().collect();
            applier.apply(&writes).await?;
            waiting.recv_many(&mut bundles, WAITING_BUNDLES).await;
        }
        Ok(())
    };
    let applied = namespace.confirm_all_after(applied).await;
    // If this fails, the hold runs out by itself.
    let _ = release(namespace, stamp).await;
    applied.map_err(StoreError::interrupted)?;
    Ok(applier.imported)
}

struct LineReader<'a> {
    namespace: &'a Namespace,
    partitions: usize,
    export: &'a OnceLock<String>,
    parser: Parser,
    /// The line being read, as an editor counts.
    line: u64,
    bundle: Bundle,
    bundle_weight: usize,
    bundles: mpsc::Sender<Bundle>,
}

impl LineReader<'_> {
    async fn read(mut self, upload: BoxStream<'_, Parsed<Bytes>>) -> Result<(), ImportError> {
        let outcome = self.split(upload).await;
        self.hand_on().await;
        outcome
    }

    async fn split(&mut self, mut upload: BoxStream<'_, Parsed<Bytes>>) -> Result<(), ImportError> {
        let mut text = Vec::new();
        while let Some(piece) = upload.next().await {
            let mut rest = &piece.map_err(|why| self.damaged(why))?[..];
            while rest.read_until(b'\n', &mut text).expect("a slice cannot fail") > 0 {
                if text.len() > MAX_LINE_BYTES {
                    return Err(self.damaged("it is over 2 MiB long, which no line of an export is".into()));
                } else if text.ends_with(b"\n") {
                    self.take(&text).await?;
                    text.clear();
                }
            }
            // The next piece may be long in coming.
            self.hand_on().await;
        }
        if !text.is_empty() {
            self.take(&text).await?;
        }
        match self.parser.ended {
            true => Ok(()),
            false if self.parser.id.is_empty() => Err(self.damaged("the body is empty; send an export".into())),
            false => Err(self.damaged("the file stops before its `end` line, so it was cut off".into())),
        }
    }

    fn damaged(&self, why: String) -> ImportError {
        ImportError::Damaged { line: self.line, why }
    }

    async fn take(&mut self, text: &[u8]) -> Result<(), ImportError> {
        let to = Destination { keys: &self.namespace.keys, partitions: self.partitions, now: self.namespace.now() };
        let before = self.bundle.len();
        self.parser.take(text, to, &mut self.bundle).map_err(|why| self.damaged(why))?;
        self.line += 1;
        self.bundle_weight += self.bundle[before..].iter().map(weight).sum::<usize>();
        if self.bundle_weight >= BUNDLE_WEIGHT {
            self.hand_on().await;
        }
        Ok(())
    }

    async fn hand_on(&mut self) {
        if !self.bundle.is_empty() {
            self.export.get_or_init(|| self.parser.id.clone());
            self.bundle_weight = 0;
            // This fails only if storing has, which is then the answer.
            let _ = self.bundles.send(std::mem::take(&mut self.bundle)).await;
        }
        tokio::task::yield_now().await;
    }
}
