//! What Curfew means, with no I/O: time, rules, names, entries and advice.

pub mod access;
pub mod cutoff;
pub mod entry;
pub mod event;
pub mod eviction;
pub mod expiry;
pub mod findings;
pub mod forecast;
pub mod json;
pub mod name;
pub mod operation;
pub mod quota;
pub mod sweep;
pub mod time;

/// A length of time, or an instant counted from the Unix epoch.
pub type Millis = i64;

/// The result of reading what a person typed. The error says what to send instead.
pub type Parsed<T> = Result<T, String>;

/// Quotes input for an error message, cut short so that the message stays readable.
pub fn quoted(text: &str) -> String {
    const MAX_BYTES: usize = 80;
    let shown = &text[..text.floor_char_boundary(MAX_BYTES)];
    let more = if shown.len() < text.len() { "…" } else { "" };
    format!("`{}{more}`", shown.escape_debug())
}

/// Finds the value that a word names, in any letter case.
pub fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let word = text.trim();
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("{} is not one of {}", quoted(text), names.join(", "))
    })
}
