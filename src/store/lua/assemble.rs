//! Puts a script together from its files, since Redis's Lua has no `require`.
//!
//! - `--#needs lib/entry: head, now` says what a file uses from another. That file is put in first, unless it is
//!   already in scope. luacheck holds each file to the names that it lists.
//! - `--#include a b` puts files inside a block, so that their functions are built only if the block runs.
//! - A name from `format/protocol.rs`, such as `Flag.LEASE`, is replaced by its value. `constant` lists the forms.

use std::fmt::Debug;

use include_dir::{Dir, include_dir};

use crate::{
    clock::MAX_LEAD,
    domain::{
        operation::{LEASE_LIFETIME, MAX_COUNT},
        time::deadline::Deadline,
    },
    store::format::{
        protocol::{FIXED_BYTES, Field, Flag, MAX_COPIED_BYTES, Note, Op, Restore, Status, VERSION},
        stand_in,
    },
};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/store/lua");

pub fn script(first_line: &str, file: &'static str) -> String {
    let mut source = format!("{first_line}\n");
    append(file, &mut Vec::new(), &mut source);
    source
}

fn append(name: &'static str, in_scope: &mut Vec<&'static str>, source: &mut String) {
    if in_scope.contains(&name) {
        return;
    }
    in_scope.push(name);
    let text = FILES.get_file(format!("{name}.lua")).and_then(|file| file.contents_utf8());
    for line in text.unwrap_or_else(|| panic!("there is no {name}.lua")).lines().map(str::trim) {
        if let Some((needed, _)) = line.strip_prefix("--#needs ").and_then(|rest| rest.split_once(':')) {
            append(needed, in_scope, source);
        } else if let Some(names) = line.strip_prefix("--#include ") {
            let mut in_block = in_scope.clone();
            names.split(' ').for_each(|name| append(name, &mut in_block, source));
        } else if !line.starts_with("--") {
            let ends_word = |next: char| !next.is_ascii_alphanumeric() && !"_.".contains(next);
            for piece in line.split_inclusive(ends_word) {
                let word = piece.trim_end_matches(ends_word);
                source.push_str(constant(word).as_deref().unwrap_or(word));
                source.push_str(&piece[word.len()..]);
            }
            source.push('\n');
        }
    }
}

fn constant(word: &str) -> Option<String> {
    let (family, name) = word.split_once('.')?;
    Some(match (family, name) {
        ("Header", "VERSION") => VERSION.to_string(),
        ("Header", "FIXED_BYTES") => FIXED_BYTES.to_string(),
        ("Deadline", "NEVER") => Deadline::NEVER.0.to_string(),
        ("Count", "MAX_COPIED") => MAX_COPIED_BYTES.to_string(),
        ("Count", "MAX") => MAX_COUNT.to_string(),
        ("Span", "LEASE") => LEASE_LIFETIME.to_string(),
        ("Span", "LEAD") => MAX_LEAD.to_string(),
        ("Note", _) => (variant(Note::ALL, name) as u8).to_string(),
        ("Flag", _) => (variant(Flag::ALL, name) as u8).to_string(),
        ("Op", _) => (variant(Op::ALL, name) as u8).to_string(),
        ("Restore", _) => (variant(Restore::ALL, name) as u8).to_string(),
        ("Status", _) => (variant(Status::ALL, name) as u8).to_string(),
        // A field's first and last bytes, counted from 1 as Lua does.
        ("First", _) => (variant(Field::ALL, name).offset() + 1).to_string(),
        ("Last", _) => variant(Field::ALL, name).end().to_string(),
        // Its offset as Redis counts, and as text, since Redis is slow to print a Lua number.
        ("Offset", _) => format!("'{}'", variant(Field::ALL, name).offset()),
        // A format for `struct`. `Layout.FLAGS.DEADLINE` reads those two fields from a header and skips the others.
        ("Layout", "STAND_IN") => format!("'{}'", stand_in::LAYOUT),
        ("Layout", "ALL") => layout(Field::ALL),
        ("Layout", _) => layout(&name.split('.').map(|name| variant(Field::ALL, name)).collect::<Vec<_>>()),
        _ => return None,
    })
}

fn variant<T: Copy + Debug>(all: &[T], name: &str) -> T {
    let found = all.iter().find(|variant| format!("{variant:?}").to_uppercase() == name.replace('_', ""));
    *found.unwrap_or_else(|| panic!("{name} is not one of {all:?}"))
}

fn layout(fields: &[Field]) -> String {
    let mut format = String::new();
    let mut covered = 0;
    for field in fields {
        // Lua's numbers cannot hold an ETag, so it stays a string of bytes.
        let kind = if *field == Field::Etag { 'c' } else { 'I' };
        format += &format!("{}{kind}{}", "x".repeat(field.offset() - covered), field.width());
        covered = field.end();
    }
    format!("'<{format}'")
}
