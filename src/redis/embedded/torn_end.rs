//! Tells an append-only file whose last write is unfinished from one that is damaged further in.
//!
//! The file is a row of commands. Each is a line `*<words>` and then, for each word, a line `$<bytes>`, those bytes and
//! a line end.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

/// The longest line that holds a count: its sign, ten digits and the line end.
const COUNT_LINE_BYTES: u64 = 13;

#[derive(Debug, PartialEq)]
pub enum End {
    Whole,
    /// The command that starts at this byte is broken, and it is the last.
    Torn(u64),
    /// The command that starts at this byte is broken, and others follow it.
    Damaged(u64),
}

pub fn inspect(file: impl Read + Seek) -> io::Result<End> {
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut at = 0;
    while !reader.fill_buf()?.is_empty() {
        let Some(bytes) = pass_command(&mut reader)? else {
            reader.seek(SeekFrom::Start(at + 1))?;
            return Ok(if holds_a_command(reader)? { End::Damaged(at) } else { End::Torn(at) });
        };
        at += bytes;
    }
    Ok(End::Whole)
}

/// The length of the next command, or `None` if it is broken.
fn pass_command(reader: &mut BufReader<impl Read + Seek>) -> io::Result<Option<u64>> {
    let Some((words, mut total)) = read_count(reader, b'*')? else { return Ok(None) };
    for _ in 0..words {
        let Some((bytes, line)) = read_count(reader, b'$')? else { return Ok(None) };
        reader.seek_relative(bytes.into())?;
        let mut end = [0; 2];
        match reader.read_exact(&mut end) {
            Ok(()) if end == *b"\r\n" => total += line + u64::from(bytes) + 2,
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            _ => return Ok(None),
        }
    }
    Ok(Some(total))
}

/// The number on the next line, and the line's length.
fn read_count(reader: &mut impl BufRead, sign: u8) -> io::Result<Option<(u32, u64)>> {
    let mut line = Vec::new();
    reader.take(COUNT_LINE_BYTES).read_until(b'\n', &mut line)?;
    let digits = line.strip_prefix(&[sign]).and_then(|rest| rest.strip_suffix(b"\r\n"));
    Ok(digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok()).map(|count| (count, line.len() as u64)))
}

/// Whether the first two lines of a command come anywhere in the rest.
fn holds_a_command(mut rest: BufReader<impl Read + Seek>) -> io::Result<bool> {
    while rest.skip_until(b'*')? > 0 {
        let mut next = vec![b'*'];
        let ahead = rest.by_ref().take(2 * COUNT_LINE_BYTES).read_to_end(&mut next)?;
        rest.seek_relative(-(ahead as i64))?;
        let mut lines = &next[..];
        if read_count(&mut lines, b'*')?.is_some() && read_count(&mut lines, b'$')?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::{End, inspect};

    const COMMAND: &[u8] = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$12\r\n2 * 3\r\n*\0$6\n\r\n";
    const LENGTH: u64 = COMMAND.len() as u64;

    #[test]
    fn a_file_cut_at_any_byte_is_torn_at_its_last_command_whatever_zeros_follow() {
        for kept in 0..COMMAND.len() {
            for zeros in [0, 1, COMMAND.len() - kept, 100_000] {
                let file = [COMMAND, &COMMAND[..kept], &vec![0; zeros]].concat();
                let expected = if kept + zeros == 0 { End::Whole } else { End::Torn(LENGTH) };
                assert_eq!(inspect(Cursor::new(file)).unwrap(), expected, "{kept} bytes and {zeros} zeros");
            }
        }
    }

    #[test]
    fn a_broken_command_that_others_follow_is_damage() {
        for broken in [&b"\0\0\0\0"[..], b"*3\r\n$3\r\nSE", b"*1\r\n$99999\r\nSET\r\n", b"*9\r\n$3\r\nSET\r\n"] {
            let file = [COMMAND, broken, COMMAND].concat();
            assert_eq!(inspect(Cursor::new(file)).unwrap(), End::Damaged(LENGTH), "{broken:?}");
        }
    }
}
