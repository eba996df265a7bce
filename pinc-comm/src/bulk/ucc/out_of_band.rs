//! The allgather over TCP with which UCC's ranks find each other, and part again.
//!
//! Each runs on a thread of its own, as UCC must go on serving other ranks while it waits.

use std::slice;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::sys::*;
use crate::Result;
use crate::start_up::StartUp;

struct Request {
    /// `None` once it has ended with `status`.
    running: Option<JoinHandle<Result<Vec<u8>>>>,
    status: Status,
    all: *mut u8,
}

/// `start_up` must live for as long as UCC may use the result.
pub(super) fn over(start_up: &Arc<StartUp>) -> OutOfBand {
    let call = start_up.call();
    OutOfBand {
        allgather: Some(begin),
        req_test: Some(test),
        req_free: Some(free),
        coll_info: Arc::as_ptr(start_up).cast_mut().cast(),
        n_oob_eps: call.members.len() as u32,
        oob_ep: call.position as u32,
    }
}

unsafe extern "C" fn begin(
    own: *const u8,
    all: *mut u8,
    len: usize,
    start_up: Handle,
    request: *mut Handle,
) -> Status {
    // SAFETY: UCC gives `len` bytes, and the `coll_info` from above, which is still alive.
    let (own, start_up) = unsafe {
        Arc::increment_strong_count(start_up.cast::<StartUp>());
        let own = if len == 0 { &[] } else { slice::from_raw_parts(own, len) };
        (own.to_vec(), Arc::from_raw(start_up.cast::<StartUp>()))
    };
    let Ok(thread) = thread::Builder::new().spawn(move || start_up.begin().allgather(&own)) else {
        return UCC_ERR_NO_MESSAGE;
    };
    let begun = Box::new(Request { running: Some(thread), status: UCC_INPROGRESS, all });
    // SAFETY: UCC gives a place for the request.
    unsafe { *request = Box::into_raw(begun).cast() };
    UCC_OK
}

unsafe extern "C" fn test(request: Handle) -> Status {
    // SAFETY: the request is one of `begin`, and not yet freed.
    let request = unsafe { &mut *request.cast::<Request>() };
    match request.running.take_if(|thread| thread.is_finished()).map(JoinHandle::join) {
        None => thread::yield_now(),
        Some(Ok(Ok(all))) => {
            // SAFETY: UCC keeps room for the bytes of all ranks until the request is done.
            unsafe { request.all.copy_from_nonoverlapping(all.as_ptr(), all.len()) };
            request.status = UCC_OK;
        }
        Some(_) => request.status = UCC_ERR_NO_MESSAGE,
    }
    request.status
}

unsafe extern "C" fn free(request: Handle) -> Status {
    // SAFETY: the request is one of `begin`, and this is its last use.
    drop(unsafe { Box::from_raw(request.cast::<Request>()) });
    UCC_OK
}
