//! Signals, put off until a half-written file has been removed.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use nix::sys::signal::{SigHandler, Signal, raise, signal};

static CAUGHT: AtomicI32 = AtomicI32::new(0);

extern "C" fn note(number: c_int) {
    CAUGHT.store(number, Relaxed);
}

fn handle(which: Signal, handler: SigHandler) -> nix::Result<SigHandler> {
    // SAFETY: the only function that is ever given is `note`, which just stores to an atomic.
    unsafe { signal(which, handler) }
}

/// From now on, these signals are only recorded. One that is ignored, as under nohup, stays ignored.
pub(crate) fn defer() {
    for which in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        if matches!(handle(which, SigHandler::Handler(note)), Ok(SigHandler::SigIgn)) {
            let _ = handle(which, SigHandler::SigIgn);
        }
    }
}

pub(crate) fn caught() -> Option<Signal> {
    CAUGHT.load(Relaxed).try_into().ok()
}

/// Dies of the signal that was caught, if any, so that a shell's loop ends too.
pub(crate) fn resume() {
    let _ = caught().map(|which| handle(which, SigHandler::SigDfl).and_then(|_| raise(which)));
}
