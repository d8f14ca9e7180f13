//! Why Redis did not do what was asked, sorted by what the caller may assume.

use redis::{ParsingError, ServerError};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Nothing was applied.
    #[error("{0}")]
    Unavailable(String),
    /// One record cannot be read, though Redis is well. Nothing was applied.
    #[error("{0}")]
    Unreadable(&'static str),
    /// A write was sent and no answer came.
    #[error("{0}")]
    Unknown(String),
    #[error("Redis is full")]
    Full,
    #[error("the events after that place are gone")]
    CursorExpired,
}

impl StoreError {
    pub(super) fn newer_format() -> Self {
        Self::Unreadable("this data was stored in a newer format; upgrade Curfew to read it")
    }

    /// For work in many steps, some of which may have been applied.
    pub(super) fn interrupted(self) -> Self {
        match self {
            Self::Unavailable(why) => Self::Unknown(why),
            Self::Unreadable(why) => Self::Unknown(why.into()),
            other => other,
        }
    }
}

impl From<ParsingError> for StoreError {
    fn from(_: ParsingError) -> Self {
        // The error's own text holds the reply, which may be another caller's data.
        Self::Unavailable("Redis gave an answer of an unexpected shape".into())
    }
}

/// A round trip that failed as a whole.
#[derive(Clone, Debug)]
pub struct Fault {
    pub why: String,
    pub sent: bool,
    pub timed_out: bool,
    /// Redis turned down the user name or password.
    pub denied: bool,
}

impl Fault {
    pub fn unsent(&self) -> Self {
        Self { sent: false, ..self.clone() }
    }

    pub fn for_read(self) -> StoreError {
        StoreError::Unavailable(self.why)
    }

    pub fn for_write(self) -> StoreError {
        if self.sent { StoreError::Unknown(self.why) } else { StoreError::Unavailable(self.why) }
    }
}

/// An error reply to one command.
pub enum Refusal {
    NoScript,
    /// Nothing was applied, and another node, or this one a moment later, will take it.
    Misrouted(String),
    Final(StoreError),
}

impl From<&ServerError> for Refusal {
    fn from(error: &ServerError) -> Self {
        let details = error.details().unwrap_or_default();
        let why = format!("Redis answered {} {details}", error.code());
        // EXEC gives the cause of an aborted transaction as the start of its details.
        let cause =
            details.strip_prefix("Transaction discarded because of: ").and_then(|cause| cause.split(' ').next());
        match cause.unwrap_or(error.code()) {
            _ if why.contains("NEWERFORMAT") => Self::Final(StoreError::newer_format()),
            // Redis does not roll back a script that fails midway.
            _ if details.contains("user_script:") => Self::Final(StoreError::Unknown(why)),
            "NOSCRIPT" => Self::NoScript,
            "MOVED" | "ASK" | "TRYAGAIN" | "READONLY" => Self::Misrouted(why),
            "OOM" => Self::Final(StoreError::Full),
            _ => Self::Final(StoreError::Unavailable(why)),
        }
    }
}
