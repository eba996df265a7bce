//! The one fence at the C boundary: errors and panics become a code and this thread's last error.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use pinc_core::comm::internal::Escaped;

use crate::constants::*;
use crate::fault::{Fault, Result, fault};
use crate::pointer::Out;
use crate::runtime;

#[derive(Debug, Default)]
struct LastError {
    /// The function, the rank and the cause.
    message: CString,
    /// Where the words after the function's name begin.
    rest: usize,
    os_error: i32,
}

thread_local! {
    static LAST_ERROR: RefCell<LastError> = RefCell::default();
}

/// The last error's message from byte `start` on. It stays valid until this thread's next failure.
fn last_message(start: fn(&LastError) -> usize) -> *const c_char {
    let message = |last: &LastError| last.message.as_ptr().wrapping_add(start(last));
    LAST_ERROR.try_with(|last| message(&last.borrow())).unwrap_or(c"".as_ptr())
}

pub(crate) fn last_error() -> *const c_char {
    last_message(|_| 0)
}

pub(crate) fn inq_last_error(message: Out<*const c_char>, os_error: Out<i32>) -> Result {
    message.set(last_message(|last| last.rest));
    os_error.give(LAST_ERROR.try_with(|last| last.borrow().os_error).unwrap_or(0))
}

pub(crate) fn clear_last_error() {
    let _ = LAST_ERROR.try_with(RefCell::take);
}

/// Runs the body of the export `name`, and gives its code.
pub(crate) fn guard(name: &str, body: &dyn Fn() -> Result) -> i32 {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(fault!(NC_EINTERNAL, "a fault in pinc itself: {text}"))
    });
    let Err(Fault { code, message, os_error, .. }) = result else { return NC_NOERR };
    let (head, rank) = match runtime::rank() {
        Some(rank) => (format!("{name} on "), format!("rank {rank}: ")),
        None => (format!("{name}: "), String::new()),
    };
    // Escaping has left no NUL in it.
    if let Ok(message) = CString::new(format!("{head}{rank}{}", Escaped(message))) {
        let error = LastError { message, rest: head.len(), os_error };
        let _ = LAST_ERROR.try_with(|last| last.replace(error));
    }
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
