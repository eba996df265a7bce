//! The error type of this crate.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of a call that may involve other ranks.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or an environment variable is not valid.
    InvalidArgument,
    /// A rank died, exited or gave up while it was still needed.
    RankLost,
    /// Ranks are in different calls, or disagree on the size of a message.
    Mismatch,
    /// A live rank kept this one waiting past the deadline.
    Timeout,
    /// The transport or the operating system failed, or the job refused this rank.
    Transport,
}

/// A failure, with a message that names the ranks and calls involved.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// Whether it comes of a death. Ranks may get it before word of that reaches them.
    pub(crate) follows_death: bool,
}

impl Error {
    /// Makes an error; for implementors of [`Comm`](crate::Comm).
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), follows_death: false }
    }

    /// The cause, for matching.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn transport(doing: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Transport, format!("{doing}: {cause}"))
    }

    pub(crate) fn after_death(self, follows_death: bool) -> Self {
        Self { follows_death: self.follows_death || follows_death, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `main` prints a returned error with `Debug`, so that is a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.message, self.kind)
    }
}

impl std::error::Error for Error {}
