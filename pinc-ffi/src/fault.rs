//! The one fence at the C boundary: errors and panics become a code and this thread's last error.

use std::cell::RefCell;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pinc_core::comm::internal::Escaped;
use pinc_core::{Error, ErrorKind};

use crate::constants::*;
use crate::pointer::In;

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) code: i32,
    pub(crate) message: String,
}

pub(crate) type Result<T = (), E = Fault> = std::result::Result<T, E>;

/// A [`Fault`] with a code, and a formatted message or else the code's meaning.
macro_rules! fault {
    ($code:ident) => {{
        let (_, meaning) = $crate::constants::describe($crate::constants::$code);
        $crate::fault::fault!($code, "{}", meaning.to_string_lossy())
    }};
    ($code:ident, $($message:tt)*) => {
        $crate::fault::Fault { code: $crate::constants::$code, message: format!($($message)*) }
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
        Self { code, message: error.to_string() }
    }
}

impl From<pinc_core::comm::Error> for Fault {
    fn from(error: pinc_core::comm::Error) -> Self {
        Error::from(error).into()
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Stays valid until this thread's next failure.
pub(crate) fn last_error() -> In<u8> {
    LAST_ERROR.try_with(|last| In::text_of(&last.borrow())).unwrap_or(In::text_of(c""))
}

pub(crate) fn set_last_error(message: &str) {
    let message = CString::new(Escaped(message).to_string()).unwrap_or_default();
    let _ = LAST_ERROR.try_with(|last| last.replace(message));
}

/// Runs the body of the export `name`, and gives its code.
pub(crate) fn guard(name: &str, body: &dyn Fn() -> Result) -> i32 {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(fault!(NC_EINTERNAL, "a fault in pinc itself: {text}"))
    });
    let Err(Fault { code, message }) = result else { return NC_NOERR };
    let rank = crate::runtime::rank().map_or(String::new(), |rank| format!(" on rank {rank}"));
    set_last_error(&format!("{name}{rank}: {message}"));
    code
}

/// The same for the functions of pinc 0.2.0, which have two codes for failure.
pub(crate) fn guard_commux(name: &str, body: &dyn Fn() -> Result) -> i32 {
    match guard(name, body) {
        NC_NOERR => PINC_COMMUX_SUCCESS,
        NC_EINVAL => PINC_COMMUX_ERR_ARG,
        _ => PINC_COMMUX_ERR_RUNTIME,
    }
}
