//! Has the report written when the process exits, or when SIGTERM is about to end it.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use crate::{signals, threads};

/// A signal handler may post to it, and may do little else.
struct Semaphore(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: it is used only through the functions of POSIX, which are made for several threads.
unsafe impl Sync for Semaphore {}

static SIGNALLED: Semaphore = Semaphore(UnsafeCell::new(MaybeUninit::uninit()));
static IS_TERMINATED: AtomicBool = AtomicBool::new(false);
/// How many reports have been written after a signal.
static WRITTEN: AtomicU32 = AtomicU32::new(0);
static HOOK: OnceLock<Hook> = OnceLock::new();

struct Hook {
    /// It is told whether there has been a signal.
    write: fn(bool),
    process: u32,
    /// The program's own handler, if it had one.
    next: Option<libc::sigaction>,
}

fn semaphore() -> *mut libc::sem_t {
    SIGNALLED.0.get().cast()
}

fn handler() -> libc::sighandler_t {
    on_signal as *const () as libc::sighandler_t
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(hook) = HOOK.get() else { return };
    // SAFETY: the semaphore was made before this handler was set, and all calls are async-signal-safe.
    // `next` has a function of the type that its flags say.
    unsafe {
        let (errno, before) = (*libc::__errno_location(), WRITTEN.load(SeqCst));
        let is_own = hook.process == std::process::id();
        if is_own {
            IS_TERMINATED.store(true, SeqCst);
            libc::sem_post(semaphore());
        } else if hook.next.is_none() {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        // The program's handler may end the process. But this thread may hold what the report needs.
        let is_pending = |_: &_| is_own && hook.next.is_some() && WRITTEN.load(SeqCst) == before;
        (0..2000).take_while(is_pending).for_each(|_| std::thread::sleep(Duration::from_millis(1)));
        *libc::__errno_location() = errno;
        type Detailed = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
        match hook.next.map(|next| (next.sa_sigaction, next.sa_flags & libc::SA_SIGINFO)) {
            Some((next, 0)) => transmute::<usize, extern "C" fn(c_int)>(next)(signal),
            Some((next, _)) => transmute::<usize, Detailed>(next)(signal, info, context),
            None => {}
        }
    }
}

fn write_and_go_on(hook: &Hook) {
    let is_terminated = IS_TERMINATED.load(SeqCst);
    let _ = std::panic::catch_unwind(|| (hook.write)(is_terminated));
    WRITTEN.fetch_add(1, SeqCst);
    if is_terminated && hook.next.is_none() && signals::is_handled_by(libc::SIGTERM, handler()) {
        signals::end_by(libc::SIGTERM, handler());
    }
}

extern "C" fn at_exit() {
    HOOK.get()
        .filter(|hook| hook.process == std::process::id())
        .into_iter()
        .for_each(write_and_go_on);
}

/// It is called once. A SIGTERM that is ignored stays so.
pub(super) fn watch(write: fn(bool)) {
    let serve = || loop {
        // SAFETY: the semaphore was made before this thread.
        if unsafe { libc::sem_wait(semaphore()) } == 0 {
            HOOK.get().into_iter().for_each(write_and_go_on);
        }
    };
    // SAFETY: nothing uses the semaphore yet, and `at_exit` does not unwind.
    unsafe {
        libc::sem_init(semaphore(), 0, 0);
        libc::atexit(at_exit);
    }
    let has_thread = threads::start("profile", |thread| thread.spawn(serve)).is_ok();
    let next = signals::own_action(libc::SIGTERM);
    HOOK.get_or_init(|| Hook { write, process: std::process::id(), next });
    if has_thread && next.is_none_or(|it| it.sa_sigaction != libc::SIG_IGN) {
        // SAFETY: `on_signal` is safe in a signal handler, and zeros are a valid action.
        unsafe {
            let mut action = next
                .unwrap_or(libc::sigaction { sa_flags: libc::SA_RESTART, ..std::mem::zeroed() });
            (action.sa_sigaction, action.sa_flags) =
                (handler(), action.sa_flags | libc::SA_SIGINFO);
            libc::sigaction(libc::SIGTERM, &action, std::ptr::null_mut());
        }
    }
}
