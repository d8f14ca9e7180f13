//! What a caller may do.

use aws_lc_rs::constant_time::verify_slices_are_equal;

use super::{Parsed, one_of};

/// Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Read,
    Write,
    Admin,
}

impl Role {
    const ALL: [(&str, Self); 3] = [("read", Self::Read), ("write", Self::Write), ("admin", Self::Admin)];

    pub fn parse(text: &str) -> Parsed<Self> {
        one_of(text, &Self::ALL)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

#[derive(Clone, Debug)]
pub struct Grant {
    pub role: Role,
    /// Confines the caller to keys and group names that start with one of these.
    pub prefixes: Option<Vec<String>>,
}

impl Grant {
    pub const EVERYTHING: Self = Self { role: Role::Admin, prefixes: None };

    pub fn covers(&self, name: &str) -> bool {
        self.prefixes.as_ref().is_none_or(|prefixes| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    /// Whether this allows all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        let covered = |prefixes: &Vec<String>| prefixes.iter().all(|prefix| self.covers(prefix));
        self.role >= other.role && other.prefixes.as_ref().map_or(self.prefixes.is_none(), covered)
    }
}

#[derive(Clone)]
pub struct Token {
    pub name: String,
    secret: String,
    pub grant: Grant,
}

impl Token {
    pub fn new(name: &str, secret: &str, grant: Grant) -> Parsed<Self> {
        let secret = secret.trim();
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("a token must be printable ASCII with no spaces, and not empty".into());
        }
        Ok(Self { name: name.to_owned(), secret: secret.to_owned(), grant })
    }

    /// Takes the same time however much of the secret is right.
    pub fn is(&self, offered: &[u8]) -> bool {
        verify_slices_are_equal(self.secret.as_bytes(), offered).is_ok()
    }

    pub fn has_secret_of(&self, other: &Self) -> bool {
        self.secret == other.secret
    }
}

/// Who may call.
#[derive(Clone)]
pub enum Policy {
    Tokens(Vec<Token>),
    /// Any program on this machine, but no web page.
    Local,
    Anyone,
}

impl Policy {
    pub fn tokens(&self) -> &[Token] {
        if let Self::Tokens(tokens) = self { tokens } else { &[] }
    }
}
