//! Follows an export from line to line: its first and last lines, their numbers, and the parts of large values.

use serde::Deserialize;

use super::{
    line::{FORM, Line, LineType, required},
    record::{Destination, ImportedWrite},
};
use crate::{
    domain::{Parsed, sweep::MAX_SCHEDULES},
    store::format::protocol::Restore,
};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const MAX_ID_BYTES: usize = 64;

/// What the first line has in every version of the form.
#[derive(Deserialize)]
struct Opening {
    #[serde(rename = "type")]
    kind: LineType,
    version: u32,
    id: String,
    line: Option<u64>,
}

#[derive(Default)]
pub struct Parser {
    /// The export's id, once the first line has been read.
    pub id: String,
    /// Lines so far, without blank ones.
    lines: u64,
    schedules: usize,
    /// An entry whose value is still coming, and where in the stage its next part goes.
    unfinished: Option<(ImportedWrite, usize)>,
    pub ended: bool,
}

impl Parser {
    /// Adds the line's writes to `writes`.
    pub fn take(&mut self, text: &[u8], to: Destination, writes: &mut Vec<ImportedWrite>) -> Parsed<()> {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).trim_ascii();
        if text.is_empty() {
            return Ok(());
        } else if self.ended {
            return Err("it comes after the export's last line; import one export at a time".into());
        }
        self.lines += 1;
        if self.lines == 1 {
            return self.open(text);
        }
        let line: Line = serde_json::from_slice(text).map_err(describe_error)?;
        // A repeat goes on by number, so a gap that went unnoticed would never be filled.
        if let Some(number) = line.line.filter(|&number| number != self.lines) {
            return Err(format!(
                "it is numbered {number}, not {}, so lines were lost or added; if that was on purpose, remove `line` \
                 from all of them",
                self.lines
            ));
        }
        let line_writes = match self.unfinished.take() {
            Some((entry, offset)) => self.part(entry, offset, &line)?,
            None if line.kind == LineType::End => [self.end(&line)?, None],
            None => [self.start(ImportedWrite::parse(line, to)?)?, None],
        };
        let steps = line_writes.into_iter().zip(2 * self.lines..);
        writes.extend(steps.filter_map(|(write, step)| Some(ImportedWrite { step, ..write? })));
        Ok(())
    }

    /// Holds back an entry whose value is still to come, and gives the write of its stage instead.
    fn start(&mut self, write: ImportedWrite) -> Parsed<Option<ImportedWrite>> {
        self.schedules += usize::from(write.restore == Restore::Schedule);
        if self.schedules > MAX_SCHEDULES {
            return Err(format!("there can be at most {MAX_SCHEDULES} schedules"));
        } else if write.missing == 0 {
            return Ok(Some(write));
        }
        let header_bytes = write.value.len();
        let stage = staged(&write, Restore::Stage, header_bytes + write.missing - 1, write.value.clone());
        self.unfinished = Some((write, header_bytes));
        Ok(stage)
    }

    /// The write of a part and, after the last, that of its entry.
    fn part(&mut self, mut entry: ImportedWrite, offset: usize, line: &Line) -> Parsed<[Option<ImportedWrite>; 2]> {
        let is_next = line.kind == LineType::Part && line.key.as_deref() == Some(&entry.name);
        let Some(bytes) = line.value()?.filter(|bytes| is_next && bytes.len() <= entry.missing) else {
            return Err(format!("it is not a part of the {} bytes that the entry before lacks", entry.missing));
        };
        let next_offset = offset + bytes.len();
        entry.missing -= bytes.len();
        let part = staged(&entry, Restore::Part, offset, bytes.into_owned());
        if entry.missing == 0 {
            return Ok([part, Some(entry)]);
        }
        self.unfinished = Some((entry, next_offset));
        Ok([part, None])
    }

    fn open(&mut self, text: &[u8]) -> Parsed<()> {
        let opening = serde_json::from_slice(text).ok().filter(|opening: &Opening| opening.kind == LineType::Export);
        let Opening { version, id, line, .. } = opening.ok_or(match text {
            [0x1f, 0x8b, ..] => "the file is compressed; unpack it first",
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                "the file is in UTF-16; save it with `curl -o`, or convert it to UTF-8"
            }
            b"{" | [b'[', ..] => {
                "it is JSON, but not JSON Lines; put each object on a line of its own, as `jq -c` does"
            }
            _ => "it is not the first line of an export; send what GET /v1/admin/export gave",
        })?;
        if version != FORM {
            return Err(format!("the export is of version {version}, and this Curfew reads {FORM}; upgrade Curfew"));
        } else if !(1..=MAX_ID_BYTES).contains(&id.len()) {
            return Err(format!("`id` is not 1 to {MAX_ID_BYTES} bytes long"));
        }
        // A file without numbers has been edited, so nothing says that it is the one that an earlier call brought.
        self.id = if line.is_some() { id } else { format!("{id}, edited, {:x}", fastrand::u64(..)) };
        Ok(())
    }

    fn end(&mut self, line: &Line) -> Parsed<Option<ImportedWrite>> {
        let others = self.lines - 1;
        if line.line.is_some() && required("lines", line.lines)? != others {
            return Err(format!("`lines` does not count the {others} lines before it"));
        }
        self.ended = true;
        // A file with nothing between its first and last lines leaves the namespace alone.
        Ok((others > 1).then(|| ImportedWrite::new(Restore::End, None, "", "")))
    }
}

/// A write to an entry's stage, unless the entry is left out.
fn staged(entry: &ImportedWrite, restore: Restore, offset: usize, bytes: Vec<u8>) -> Option<ImportedWrite> {
    (entry.restore == Restore::Entry).then(|| ImportedWrite::new(restore, entry.partition, offset.to_string(), bytes))
}

/// serde sees one line at a time, so the line's number in its message would mislead.
fn describe_error(error: serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let cause = cause.split(", expected one of").next().unwrap_or(cause);
    match error.is_eof() {
        true => "it breaks off, so the file is damaged or was cut off".into(),
        false => format!("it is damaged at column {}: {}", error.column(), &cause[..cause.floor_char_boundary(200)]),
    }
}
