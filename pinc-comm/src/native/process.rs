//! Keeps a native library from disturbing the program that it is a guest in.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// Runs `work` as if the environment also had those of `defaults` that the user has not set.
///
/// Some libraries take settings in no other way. `setenv` could free the list of variables under
/// another thread's `getenv`, so a longer list stands in for a while, and is never freed.
pub(crate) fn with_defaults<T>(defaults: &[(&str, &str)], work: impl FnOnce() -> T) -> T {
    // Leak checkers can reach what is kept here.
    static KEPT: Mutex<Vec<AtomicPtr<c_char>>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: `environ` is an aligned pointer that lives for ever. Only `setenv` writes it
    // otherwise, and a program with threads may not call that while another reads a variable.
    let current = unsafe { AtomicPtr::from_ptr(&raw mut environ) };
    let original = current.load(SeqCst);

    // SAFETY: the list, if there is one, ends with a null.
    let entry = |index| unsafe { original.as_ref().map(|_| *original.add(index)) };
    let mut list: Vec<_> = (0..).map_while(entry).take_while(|it| !it.is_null()).collect();
    let inherited = list.len();
    let unset: Vec<_> =
        defaults.iter().filter(|(name, _)| std::env::var_os(name).is_none()).collect();
    let settings =
        unset.iter().filter_map(|(name, value)| CString::new(format!("{name}={value}")).ok());
    list.extend(settings.map(CString::into_raw).chain([ptr::null_mut()]));
    let before = list[..inherited].to_vec();
    let longer = list.leak().as_mut_ptr();
    kept.push(longer.cast::<c_char>().into());

    current.store(longer, SeqCst);
    let result = work();
    // SAFETY: the list still has at least these entries, null or not.
    let is_same = unsafe { std::slice::from_raw_parts(longer, inherited) } == before;
    if !is_same || current.compare_exchange(longer, original, SeqCst, SeqCst).is_err() {
        // SAFETY: someone has changed a variable meanwhile, which is sound only where this is.
        unset.iter().for_each(|(name, _)| unsafe { std::env::remove_var(name) });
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
