//! Follows an export from line to line: its first and last lines, their numbers, and the parts of large values.

use serde::Deserialize;

use super::{
    line::{FORM, Line, LineType, required},
    record::{Destination, ImportedWrite, Restore},
};
use crate::domain::{Parsed, sweep::MAX_SCHEDULES};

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
    /// An entry whose value is still coming.
    pub unfinished: Option<ImportedWrite>,
    pub ended: bool,
}

impl Parser {
    /// The write that this line completes, if any.
    pub fn take(&mut self, text: &[u8], to: Destination) -> Parsed<Option<ImportedWrite>> {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).trim_ascii();
        if text.is_empty() {
            return Ok(None);
        } else if self.ended {
            return Err("it comes after the export's last line; import one export at a time".into());
        }
        self.lines += 1;
        if self.lines == 1 {
            return self.open(text).map(|()| None);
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
        let write = match self.unfinished.take() {
            Some(entry) => add_part(entry, &line)?,
            None if line.kind == LineType::End => return self.end(&line),
            None => ImportedWrite { line: self.lines, ..ImportedWrite::parse(line, to)? },
        };
        self.schedules += usize::from(write.restore == Restore::Schedule);
        if self.schedules > MAX_SCHEDULES {
            return Err(format!("there can be at most {MAX_SCHEDULES} schedules"));
        } else if write.missing > 0 {
            self.unfinished = Some(write);
            return Ok(None);
        }
        Ok(Some(write))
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
        Ok((others > 1).then(|| ImportedWrite { line: self.lines, ..ImportedWrite::new(Restore::End, None, "", "") }))
    }
}

fn add_part(mut entry: ImportedWrite, line: &Line) -> Parsed<ImportedWrite> {
    let is_next = line.kind == LineType::Part && line.key.as_deref() == Some(&entry.name);
    let part = line.value()?.filter(|part| is_next && part.len() <= entry.missing);
    let part =
        part.ok_or_else(|| format!("it is not a part of the {} bytes that the entry before lacks", entry.missing))?;
    entry.value.reserve_exact(entry.missing);
    entry.value.extend_from_slice(&part);
    entry.missing -= part.len();
    Ok(entry)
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
