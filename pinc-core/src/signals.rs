//! Lets a few writes finish before a signal ends the process.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use pinc_comm::internal::without_signals;

/// What users and batch systems end a job with.
const ENDING: [c_int; 5] =
    [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2];

static POSTPONED: AtomicI32 = AtomicI32::new(0);
/// How many threads are postponing, and in which process.
static USERS: Mutex<(usize, u32)> = Mutex::new((0, 0));

extern "C" fn note(signal: c_int) {
    POSTPONED.store(signal, SeqCst);
}

/// Replaces the handler `from` by `to`, for each signal of [`ENDING`] that has it.
fn exchange(from: libc::sighandler_t, to: libc::sighandler_t) {
    for signal in ENDING {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed();
        // SAFETY: zeros are a valid action, which the first call replaces by the present one.
        // `note` is safe in a signal handler.
        unsafe {
            libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
            let action = action.assume_init_mut();
            if action.sa_sigaction == from {
                (action.sa_sigaction, action.sa_flags) = (to, libc::SA_RESTART);
                libc::sigaction(signal, action, ptr::null_mut());
            }
        }
    }
}

fn noting() -> libc::sighandler_t {
    note as *const () as libc::sighandler_t
}

/// The program's own action for a signal; `None` if that is the default.
pub(crate) fn own_action(signal: c_int) -> Option<libc::sigaction> {
    // SAFETY: zeros are a valid action, which the call replaces by the present one.
    let action = unsafe {
        let mut action = std::mem::zeroed::<libc::sigaction>();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    };
    (![libc::SIG_DFL, noting()].contains(&action.sa_sigaction)).then_some(action)
}

pub(crate) fn is_handled_by(signal: c_int, handler: libc::sighandler_t) -> bool {
    own_action(signal).is_some_and(|action| action.sa_sigaction == handler)
}

/// Removes pinc's `handler`, and lets the signal end the process once no write postpones it.
pub(crate) fn end_by(signal: c_int, handler: libc::sighandler_t) {
    let users = USERS.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    exchange(handler, if users.0 > 0 { noting() } else { libc::SIG_DFL });
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(std::process::id() as i32, signal) };
}

/// Runs `work`, and only then raises the ending signals that came meanwhile. Signals that the
/// program handles itself are not postponed. Blocking would not be enough, since any other thread
/// could take a signal that ends the process.
pub(crate) fn postponed<T>(work: impl FnOnce() -> T) -> T {
    let (handler, process) = (noting(), std::process::id());
    let count = |change: isize| {
        // A forked child may have inherited the lock held.
        let mut users = (0..1000)
            .find_map(|_| USERS.try_lock().inspect_err(|_| std::thread::yield_now()).ok())?;
        let before = if users.1 == process { users.0 } else { 0 };
        *users = (before.saturating_add_signed(change), process);
        match (before, users.0) {
            (0, _) => exchange(libc::SIG_DFL, handler),
            (_, 0) => exchange(handler, libc::SIG_DFL),
            _ => {}
        }
        Some(users.0)
    };
    without_signals(|| {
        let is_counted = count(1).is_some();
        let result = work();
        while is_counted && count(-1).is_none() {}
        let signal = POSTPONED.swap(0, SeqCst);
        // If another thread is still postponing, this only notes the signal again.
        // SAFETY: `kill` takes no pointers.
        (signal != 0).then(|| unsafe { libc::kill(process as i32, signal) });
        result
    })
}
