//! Numbers an export's lines and hands them on in pieces, no faster than the caller takes them.

use bytes::Bytes;
use tokio::sync::mpsc::Sender;

use super::line::Line;
use crate::store::error::{Result, StoreError};

const PIECE_BYTES: usize = 64 << 10;

pub struct Output {
    pieces: Sender<Bytes>,
    unsent: Vec<u8>,
    /// How many lines there have been.
    pub lines: u64,
}

impl Output {
    pub fn new(pieces: Sender<Bytes>) -> Self {
        Self { pieces, unsent: Vec::new(), lines: 0 }
    }

    pub async fn write(&mut self, mut line: Line<'_>) -> Result<()> {
        self.lines += 1;
        line.line = Some(self.lines);
        serde_json::to_writer(&mut self.unsent, &line).expect("a line is plain data");
        self.unsent.push(b'\n');
        if self.unsent.len() >= PIECE_BYTES { self.flush().await } else { Ok(()) }
    }

    pub async fn flush(&mut self) -> Result<()> {
        let piece = std::mem::replace(&mut self.unsent, Vec::with_capacity(PIECE_BYTES + PIECE_BYTES / 8));
        self.pieces.send(piece.into()).await.map_err(|_| StoreError::Unavailable("the caller has gone".into()))?;
        // Other requests share this thread.
        tokio::task::yield_now().await;
        Ok(())
    }
}
