//! Why a file cannot be used.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, io};

use rust_hdf5::format::FormatError;

/// The result of anything here.
pub type Result<T> = std::result::Result<T, Error>;

/// The kinds of [`Error`].
#[derive(Debug)]
pub enum Cause {
    /// The bytes break the format's rules.
    Damaged,
    /// The file ends too early.
    Truncated,
    /// HDF5 has this feature, and pinc has not.
    Unsupported,
    /// The values need a filter that pinc has not.
    Filter,
    /// A limit is passed.
    TooLarge,
    /// Memory is short.
    Memory,
    /// Storage failed.
    Io(io::Error),
}

/// A cause, and a sentence that says where and what.
#[derive(Debug)]
pub struct Error {
    /// Its kind.
    pub cause: Cause,
    /// For the user.
    pub message: String,
}

macro_rules! error {
    ($cause:ident, $($message:tt)*) => {
        $crate::Error { cause: $crate::Cause::$cause, message: format!($($message)*) }
    };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return Err($crate::error::error!($($error)*));
        }
    };
}

pub(crate) use {ensure, error};

impl Error {
    /// Says in which structure it was found.
    pub fn within(mut self, structure: &str, offset: u64) -> Self {
        self.message = format!("{structure} at byte {offset}: {}", self.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self { message: error.to_string(), cause: Cause::Io(error) }
    }
}

#[doc(hidden)]
impl From<FormatError> for Error {
    fn from(error: FormatError) -> Self {
        match error {
            FormatError::UnsupportedFeature(what) => error!(Unsupported, "pinc lacks {what}"),
            FormatError::ChecksumMismatch { .. } => error!(Damaged, "its checksum is wrong"),
            FormatError::BufferTooShort { .. } => error!(Damaged, "it ends too early"),
            other => error!(Damaged, "{other}"),
        }
    }
}

/// Runs decoders on bytes from a file, and turns a panic of theirs into an error.
pub(crate) fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode))
        .unwrap_or_else(|_| Err(error!(Damaged, "its values contradict each other")))
}

/// Gives `bytes` this length, with zeros for what is new.
pub(crate) fn resize(bytes: &mut Vec<u8>, len: usize) -> Result<()> {
    let reserved = bytes.try_reserve_exact(len.saturating_sub(bytes.len()));
    reserved.map_err(|_| error!(Memory, "there is no memory for {len} bytes"))?;
    bytes.resize(len, 0);
    Ok(())
}
