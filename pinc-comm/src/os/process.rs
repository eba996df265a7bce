//! Keeps pinc and its libraries from disturbing the program that they are guests in.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::{io, ptr};

use rustix::rand::{GetRandomFlags, getrandom};

/// Bytes from the kernel's generator.
pub fn random() -> io::Result<[u8; 16]> {
    let mut bytes = [0; 16];
    rustix::io::retry_on_intr(|| getrandom(&mut bytes, GetRandomFlags::empty()))?;
    Ok(bytes)
}

/// Runs `work`, and then gives these `signals` and this thread's signal stack back what they had.
pub(crate) fn keeping_signals<T>(signals: &[c_int], work: impl FnOnce() -> T) -> T {
    let mut actions = Vec::from_iter(signals.iter().map(|&it| (it, MaybeUninit::zeroed())));
    let mut stack = MaybeUninit::zeroed();
    // SAFETY: with no new value, these calls only fill in the old one.
    unsafe {
        actions
            .iter_mut()
            .for_each(|(it, old)| _ = libc::sigaction(*it, ptr::null(), old.as_mut_ptr()));
        libc::sigaltstack(ptr::null(), stack.as_mut_ptr());
    }
    let result = work();
    // SAFETY: each value is the one that was in force a moment ago.
    unsafe {
        actions
            .iter()
            .for_each(|(it, old)| _ = libc::sigaction(*it, old.as_ptr(), ptr::null_mut()));
        libc::sigaltstack(stack.as_ptr(), ptr::null_mut());
    }
    result
}

/// Runs `work` with signals blocked, which any thread that it starts inherits. The program's
/// handlers expect to run on the program's threads.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises the first set, and `pthread_sigmask` the second.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work();
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    result
}

/// Keeps a file or a socket from getting the descriptor of a standard stream that the program has
/// closed, and so from getting its messages. What takes their place can be neither read nor written.
pub fn reserve_standard_descriptors() {
    use rustix::fs::{Mode, OFlags, open};
    use std::os::fd::{AsRawFd, IntoRawFd};
    while let Ok(spare) = open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        && spare.as_raw_fd() <= libc::STDERR_FILENO
    {
        let _kept = spare.into_raw_fd();
    }
}
