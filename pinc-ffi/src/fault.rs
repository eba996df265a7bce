//! A failure, and the code that C gets for it.

use std::fmt::Display;

use pinc_core::internal::Violation;
use pinc_core::{Error, ErrorKind};

use crate::constants::*;

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) code: i32,
    pub(crate) message: String,
    /// The `errno` that caused it, or 0.
    pub(crate) os_error: i32,
    /// Whether the message says which file it is about.
    pub(crate) names_file: bool,
}

impl Fault {
    #[cold]
    pub(crate) fn new(code: i32, message: String) -> Self {
        Self { code, message, os_error: 0, names_file: false }
    }

    /// Prefixes the message with `subject`.
    #[cold]
    pub(crate) fn about(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

pub(crate) type Result<T = (), E = Fault> = std::result::Result<T, E>;

/// A [`Fault`] with a code, and a formatted message or else the code's meaning.
macro_rules! fault {
    ($code:ident) => {{
        let (_, meaning) = $crate::constants::describe($crate::constants::$code);
        $crate::fault::fault!($code, "{}", meaning.to_string_lossy())
    }};
    ($code:ident, $($message:tt)*) => {
        $crate::fault::Fault::new($crate::constants::$code, format!($($message)*))
    };
}

/// Returns a [`Fault`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($fault:tt)*) => {
        if !$condition {
            return Err($crate::fault::fault!($($fault)*));
        }
    };
}

pub(crate) use {ensure, fault};

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let violated = error.violation().map(|violation| match violation {
            Violation::Missing => NC_ENULLSTART,
            Violation::Start => NC_EINVALCOORDS,
            Violation::Count => NC_ENEGATIVECNT,
            Violation::End => NC_EEDGE,
            Violation::Step => NC_ESTRIDE,
        });
        let code = match error.kind() {
            ErrorKind::InvalidArgument => NC_EINVAL,
            ErrorKind::NoSuchDimension => NC_EBADDIM,
            ErrorKind::NoSuchVariable => NC_ENOTVAR,
            ErrorKind::NoSuchAttribute => NC_ENOTATT,
            ErrorKind::InvalidName => NC_EBADNAME,
            ErrorKind::NameInUse => NC_ENAMEINUSE,
            ErrorKind::Unlimited => NC_EUNLIMPOS,
            ErrorKind::UnsupportedType => NC_ESTRICTCDF2,
            ErrorKind::TypeMismatch => NC_ECHAR,
            ErrorKind::OutOfBounds => NC_EINVALCOORDS,
            ErrorKind::ShapeMismatch => NC_EIOMISMATCH,
            ErrorKind::OutOfRange => NC_ERANGE,
            ErrorKind::TooLarge if error.raw_os_error() == Some(libc::ENOMEM) => NC_ENOMEM,
            ErrorKind::TooLarge => NC_EVARSIZE,
            ErrorKind::ReadOnly => NC_EPERM,
            ErrorKind::NotNetcdf | ErrorKind::Damaged => NC_ENOTNC,
            ErrorKind::Truncated => NC_ETRUNC,
            ErrorKind::Unsupported => NC_ENOTBUILT,
            ErrorKind::UnknownFilter => NC_ENOFILTER,
            ErrorKind::Stale => NC_EFILE,
            ErrorKind::DefinitionsDiffer => NC_EMULTIDEFINE,
            ErrorKind::Mismatch => NC_EMULTIDEFINE_FNC_ARGS,
            ErrorKind::Io => match error.raw_os_error() {
                Some(libc::ENOENT | libc::ENOTDIR) => NC_ENOENT,
                Some(libc::EEXIST) => NC_EEXIST,
                Some(libc::EACCES | libc::EPERM) => NC_EACCESS,
                Some(libc::EROFS) => NC_EPERM,
                Some(libc::EISDIR | libc::ENAMETOOLONG | libc::ELOOP) => NC_EBAD_FILE,
                Some(libc::EMFILE | libc::ENFILE) => NC_ENFILE,
                Some(libc::ENOSPC) => NC_ENO_SPACE,
                Some(libc::EDQUOT) => NC_EQUOTA,
                _ => NC_EFILE,
            },
            _ => NC_EMPI,
        };
        Self {
            code: violated.unwrap_or(code),
            message: error.to_string(),
            os_error: error.raw_os_error().unwrap_or(0),
            names_file: error.path().is_some(),
        }
    }
}

impl From<pinc_core::comm::Error> for Fault {
    fn from(error: pinc_core::comm::Error) -> Self {
        Error::from(error).into()
    }
}
