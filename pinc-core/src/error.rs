//! The one error type.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use pinc_comm::internal::Escaped;
use serde::{Deserialize, Serialize};

/// The result of a call into pinc.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident,)*) => {
        /// Why a call failed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[$doc])* $kind,)*
        }

        const KINDS: &[ErrorKind] = &[$(ErrorKind::$kind),*];
    };
}

kinds! {
    /// An argument, a hint or an environment variable is not valid.
    InvalidArgument,
    /// The file has no such dimension.
    NoSuchDimension,
    /// The file has no such variable.
    NoSuchVariable,
    /// The file or the variable has no such attribute.
    NoSuchAttribute,
    /// A name breaks NetCDF's rules.
    InvalidName,
    /// A name is already taken.
    NameInUse,
    /// A second unlimited dimension, or one that is not a variable's first.
    Unlimited,
    /// The file's format does not have this type.
    UnsupportedType,
    /// Text and numbers do not convert into each other.
    TypeMismatch,
    /// A selection reaches outside its variable.
    OutOfBounds,
    /// The data has another size or shape than the selection.
    ShapeMismatch,
    /// A value does not fit the type it was converted to. All other values were transferred.
    OutOfRange,
    /// A size is beyond the file's format, or beyond memory; [`Error::io_kind`] is then
    /// `OutOfMemory`.
    TooLarge,
    /// The file is open for reading only.
    ReadOnly,
    /// The file is in no NetCDF format.
    NotNetcdf,
    /// The file's header makes no sense.
    Damaged,
    /// The file ends before the bytes that were asked for.
    Truncated,
    /// Another job has redefined or replaced the file since it was opened.
    Stale,
    /// Ranks defined different dimensions, variables or, if `strict`, attributes.
    DefinitionsDiffer,
    /// The file system failed; [`Error::io_kind`] says how.
    Io,
    /// A rank died, exited or gave up while it was still needed.
    RankLost,
    /// Ranks are in different calls, or disagree on an argument that they must share.
    Mismatch,
    /// A live rank kept this one waiting past the deadline.
    Timeout,
    /// The transport failed.
    Transport,
    /// The format cannot do this, or pinc cannot do it with this netCDF-4 file.
    Unsupported,
    /// The variable's values need one of HDF5's filters that pinc lacks.
    UnknownFilter,
}

/// A failure, with a message that says what was being done, and to what.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    os_code: Option<i32>,
    /// The file that the message names. This and `violation` do not travel to other ranks.
    path: Option<PathBuf>,
    violation: Option<Violation>,
    flaw: Option<Flaw>,
}

/// The field that is wrong in a damaged header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flaw {
    /// The number of dimensions.
    Dimensions,
    /// The number of attributes.
    Attributes,
    /// The number of variables.
    Variables,
    /// A variable's dimension.
    Dimension,
    /// A second unlimited dimension.
    Unlimited,
    /// A type.
    Type,
}

/// How a slab breaks the bounds of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    /// It has no start.
    Missing,
    /// Its start is outside.
    Start,
    /// Its count is negative.
    Count,
    /// Its last index is outside.
    End,
    /// Its step is below 1.
    Step,
}

impl Error {
    /// Names and paths are escaped here, once for all messages.
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = Escaped(message).to_string();
        let (os_code, path, violation, flaw) = Default::default();
        Self(Box::new(Details { kind, message, os_code, path, violation, flaw }))
    }

    /// There is no memory for `what`. The error's [`io_kind`](Self::io_kind) distinguishes this
    /// from a format's limit.
    #[cold]
    pub(crate) fn out_of_memory(what: impl fmt::Display) -> Self {
        let mut error = Self::new(ErrorKind::TooLarge, format_args!("memory cannot hold {what}"));
        error.0.os_code = Some(libc::ENOMEM);
        error
    }

    #[cold]
    pub(crate) fn of_violation(violation: Violation, message: impl fmt::Display) -> Self {
        let kind = match violation {
            Violation::Start | Violation::End => ErrorKind::OutOfBounds,
            Violation::Missing | Violation::Count | Violation::Step => ErrorKind::InvalidArgument,
        };
        let mut error = Self::new(kind, message);
        error.0.violation = Some(violation);
        error
    }

    /// The cause, for matching.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The operating system's error number, if it reported the failure on any rank.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.0.os_code
    }

    /// The class of [`raw_os_error`](Self::raw_os_error), such as `NotFound` or `StorageFull`.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.os_code.map(|code| io::Error::from_raw_os_error(code).kind())
    }

    /// The open file that the message names, if it does.
    #[doc(hidden)]
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// What is wrong with a slab, if that is the cause.
    #[doc(hidden)]
    pub fn violation(&self) -> Option<Violation> {
        self.0.violation
    }

    #[doc(hidden)]
    pub fn flaw(&self) -> Option<Flaw> {
        self.0.flaw
    }

    pub(crate) fn with_flaw(mut self, flaw: Flaw) -> Self {
        self.0.flaw = Some(flaw);
        self
    }

    /// Whether storage or the job has failed, and not just one rank's arguments or values.
    #[doc(hidden)]
    pub fn is_grave(&self) -> bool {
        use ErrorKind::{Io, Mismatch, RankLost, Stale, Timeout, Transport, Truncated};
        matches!(self.kind(), Io | Mismatch | RankLost | Stale | Timeout | Transport | Truncated)
    }

    /// Like [`during`](Self::during), and also names the file at `path`.
    #[cold]
    pub(crate) fn during_on(mut self, doing: impl fmt::Display, path: &Path) -> Self {
        self.0.path = Some(path.into());
        self.during(format_args!("{doing} {}", path.display()))
    }

    pub(crate) fn is_storage_full(&self) -> bool {
        matches!(self.io_kind(), Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
    }

    /// Puts what was being done before the cause.
    #[cold]
    pub(crate) fn during(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{}: {}", Escaped(doing), self.0.message);
        self
    }

    /// Encodes the error for another rank.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let Details { kind, message, os_code, flaw, .. } = &*self.0;
        postcard::to_stdvec(&(*kind as usize, message, os_code, flaw)).expect("a vector has room")
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let (kind, message, os_code, flaw): (usize, &str, _, _) =
            postcard::from_bytes(bytes).ok()?;
        let mut error = Self::new(*KINDS.get(kind)?, message);
        (error.0.os_code, error.0.flaw) = (os_code, flaw);
        Some(error)
    }
}

/// An [`Error`] of a kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)*))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return Err($crate::error::error!($($error)*));
        }
    };
}

pub(crate) use {ensure, error};

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, &cause);
        error.0.os_code = cause.raw_os_error();
        error
    }
}

impl From<pinc_comm::Error> for Error {
    fn from(cause: pinc_comm::Error) -> Self {
        let kind = match cause.kind() {
            pinc_comm::ErrorKind::InvalidArgument => ErrorKind::InvalidArgument,
            pinc_comm::ErrorKind::RankLost => ErrorKind::RankLost,
            pinc_comm::ErrorKind::Mismatch => ErrorKind::Mismatch,
            pinc_comm::ErrorKind::Timeout => ErrorKind::Timeout,
            _ => ErrorKind::Transport,
        };
        Self::new(kind, cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `main` prints a returned error with `Debug`, so that is a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.0.message, self.0.kind)
    }
}

impl std::error::Error for Error {}
