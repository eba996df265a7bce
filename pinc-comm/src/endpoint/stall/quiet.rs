//! Whether another thread of this process might still end a wait.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, ThreadId};

/// The program's living threads that have communicated.
static CALLERS: AtomicUsize = AtomicUsize::new(0);

struct CallingThread;

impl Drop for CallingThread {
    fn drop(&mut self) {
        CALLERS.fetch_sub(1, Relaxed);
    }
}

/// Counts this thread among those that communicate, until it ends.
pub(super) fn enlist() -> ThreadId {
    thread_local! {
        static THIS_THREAD: CallingThread = {
            CALLERS.fetch_add(1, Relaxed);
            CallingThread
        };
        static ID: ThreadId = {
            if !thread::current().name().is_some_and(|name| name.starts_with("pinc-")) {
                let _ = THIS_THREAD.try_with(|_| ());
            }
            thread::current().id()
        };
    }
    ID.with(|id| *id)
}

/// Whether this is the main thread, and all others that have communicated have ended.
pub(super) fn is_last_caller() -> bool {
    let is_main = || {
        fs::read_link("/proc/thread-self")
            .is_ok_and(|it| it.ends_with(std::process::id().to_string()))
    };
    CALLERS.load(Relaxed) == 1 && is_main()
}

/// Whether a thread can go on only if another wakes it, or is one that never makes a call.
fn is_dormant(task: &Path, may_call: bool) -> Option<bool> {
    let name = fs::read_to_string(task.join("comm")).ok()?;
    let is_helper = name.starts_with("pinc-") && !name.starts_with("pinc-background");
    // Gloo's loop wakes every 10 ms, so on a busy host it is seldom seen asleep.
    if is_helper || name.starts_with("gloo_tcp_loop") {
        return Some(true);
    }
    // The number of the system call that it is in, and the arguments; or "running".
    let call = fs::read_to_string(task.join("syscall")).ok()?;
    let words = Vec::from_iter(call.split_whitespace());
    Some(match words.first()?.parse() {
        Ok(libc::SYS_futex) => words.get(4) == Some(&"0x0"),
        // The progress threads of UCX, MPI, CUDA and Gloo, but also a program's own event loop.
        #[cfg(target_arch = "x86_64")]
        Ok(libc::SYS_epoll_wait | libc::SYS_poll) => !may_call,
        Ok(libc::SYS_epoll_pwait | libc::SYS_ppoll) => !may_call,
        _ => false,
    })
}

/// Whether all other threads are dormant; `None` if that cannot be told. `may_call` says that some
/// of them have communicated.
pub(super) fn is_quiet(may_call: bool) -> Option<bool> {
    let own = fs::read_link("/proc/thread-self").ok()?;
    let tasks = fs::read_dir("/proc/self/task").ok()?.flatten();
    let mut others = tasks.filter(|task| Some(&*task.file_name()) != own.file_name());
    others.try_fold(true, |all, task| Some(all && is_dormant(&task.path(), may_call)?))
}
