//! The program's way to end a long wait, as Python must on Ctrl-C.

use std::cell::Cell;
use std::ffi::c_int;
use std::fmt::Display;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use crate::{Error, ErrorKind, Result};

/// Gives nonzero to end the wait.
pub type WaitHook = extern "C" fn() -> c_int;

/// No wait sleeps for longer at a time.
pub(crate) const INTERVAL: Duration = Duration::from_millis(100);

/// Not a lock, which a forked child could inherit held.
static HOOK: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

/// Has each of the program's threads that waits for other ranks call `hook` ten times a second.
pub fn set_wait_hook(hook: Option<WaitHook>) {
    HOOK.store(hook.map_or(ptr::null_mut(), |hook| hook as *mut ()), Ordering::Release);
}

/// Asks the hook, if it is time to, whether `rank` is to go on with a wait in `call`.
pub(crate) fn check(waited: Duration, rank: usize, call: impl Display) -> Result<()> {
    thread_local!(static ASKED: Cell<Option<Instant>> = const { Cell::new(None) });
    if waited < INTERVAL || ASKED.get().is_some_and(|asked| asked.elapsed() < INTERVAL / 2) {
        return Ok(());
    }
    ASKED.set(Some(Instant::now()));
    // SAFETY: the pointer is null, which is `None`, or was made from a `WaitHook`.
    let hook = unsafe { mem::transmute::<*mut (), Option<WaitHook>>(HOOK.load(Ordering::Acquire)) };
    // The hook may want a lock that the program holds while it waits for a thread of pinc's.
    let is_ours = || thread::current().name().is_some_and(|name| name.starts_with("pinc-"));
    if hook.is_none_or(|hook| is_ours() || hook() == 0) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::RankLost, format!("rank {rank} was interrupted in {call}")))
}
