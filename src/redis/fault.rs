//! Why Redis did not do what was asked, sorted by what the caller may assume.

use redis::{ParsingError, ServerError, Value};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command has no result, after any retries.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// Nothing was applied.
    #[error("{0}")]
    Unavailable(String),
    /// A write was sent and no answer came.
    #[error("{0}")]
    Unknown(String),
    #[error("Redis is full")]
    Full,
}

impl From<ParsingError> for Failure {
    fn from(_: ParsingError) -> Self {
        // The error's own text holds the reply, which may be another caller's data.
        Self::Unavailable("Redis gave an answer of an unexpected shape".into())
    }
}

/// A round trip that failed as a whole.
#[derive(Clone, Debug)]
pub struct Fault {
    pub why: String,
    /// The commands may have reached Redis.
    pub sent: bool,
    pub timed_out: bool,
    /// Redis turned down the user name or password.
    pub denied: bool,
}

impl Fault {
    pub fn stopping() -> Self {
        Self { why: "the replica is stopping".into(), sent: true, timed_out: false, denied: false }
    }

    pub fn unsent(&self) -> Self {
        Self { sent: false, ..self.clone() }
    }

    pub fn for_read(self) -> Failure {
        Failure::Unavailable(self.why)
    }

    pub fn for_write(self) -> Failure {
        if self.sent { Failure::Unknown(self.why) } else { Failure::Unavailable(self.why) }
    }
}

/// An error reply to one command.
pub enum Refusal {
    NoScript,
    /// Nothing was applied, and another node, or this one a moment later, will take it.
    Misrouted(String),
    Final(Failure),
}

impl From<&ServerError> for Refusal {
    fn from(error: &ServerError) -> Self {
        let details = error.details().unwrap_or_default();
        let why = format!("Redis answered {} {details}", error.code());
        // EXEC gives the cause of an aborted transaction as the start of its details.
        let cause =
            details.strip_prefix("Transaction discarded because of: ").and_then(|cause| cause.split(' ').next());
        match cause.unwrap_or(error.code()) {
            // Redis does not roll back a script that fails midway.
            _ if details.contains("user_script:") => Self::Final(Failure::Unknown(why)),
            "NOSCRIPT" => Self::NoScript,
            "MOVED" | "ASK" | "TRYAGAIN" | "READONLY" => Self::Misrouted(why),
            "NOREPLICAS" => Self::Final(Failure::Unavailable(
                "Redis refuses writes: it has too few replicas or, if it is the embedded one, its disk is full".into(),
            )),
            "OOM" => Self::Final(Failure::Full),
            _ => Self::Final(Failure::Unavailable(why)),
        }
    }
}

pub fn first_error(replies: &[Value]) -> Option<&ServerError> {
    replies.iter().find_map(|reply| if let Value::ServerError(error) = reply { Some(error) } else { None })
}

pub fn refuse_errors(replies: &[Value]) -> Result<()> {
    first_error(replies).map_or(Ok(()), |error| Err(Failure::Unavailable(format!("Redis answered {error}"))))
}
