//! Why the store did not do what was asked, sorted by what the caller may assume.

use redis::ParsingError;

use crate::redis::fault::Failure;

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
    /// `feature` relies on Curfew's own records staying in Redis, which the present policy may evict.
    #[error("Redis may evict the records that {feature} need; set its maxmemory-policy to {safer_policy}")]
    EvictionUnsafe { feature: &'static str, safer_policy: String },
    /// There are as many sweeps or schedules as there may be.
    #[error("{0}")]
    TooMany(String),
    #[error("the value is over {limit} bytes")]
    ValueTooLarge { limit: usize },
}

impl StoreError {
    pub(super) fn newer_format() -> Self {
        Self::Unreadable("this data was stored in a newer format; upgrade Curfew to read it")
    }

    pub(super) fn damaged() -> Self {
        Self::Unreadable("a key in Curfew's namespace holds something that Curfew did not write")
    }

    /// The error for work that stopped midway. Its earlier steps were applied, so "nothing was applied" is untrue.
    pub(super) fn interrupted(self) -> Self {
        match self {
            Self::Unavailable(why) => Self::Unknown(why),
            Self::Unreadable(why) => Self::Unknown(why.into()),
            other => other,
        }
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        match failure {
            // This is how `lua/lib/entry.lua` refuses an entry that it cannot read.
            Failure::Unavailable(why) | Failure::Unknown(why) if why.contains("NEWERFORMAT") => Self::newer_format(),
            Failure::Unavailable(why) => Self::Unavailable(why),
            Failure::Unknown(why) => Self::Unknown(why),
            Failure::Full => Self::Full,
        }
    }
}

impl From<ParsingError> for StoreError {
    fn from(error: ParsingError) -> Self {
        Failure::from(error).into()
    }
}
