//! State of the whole process, which is consistent and unlocked in a forked child.

use std::cell::{RefCell, UnsafeCell};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

/// Guards every [`Global`]. A thread that forks holds it meanwhile.
static LOCK: Mutex<()> = Mutex::new(());
static GENERATION: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static HELD_FOR_FORK: RefCell<Option<MutexGuard<'static, ()>>> = const { RefCell::new(None) };
}

fn lock() -> MutexGuard<'static, ()> {
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before_fork() {
    let _ = HELD_FOR_FORK.try_with(|held| _ = held.borrow_mut().get_or_insert_with(lock));
}

extern "C" fn after_fork() {
    let _ = HELD_FOR_FORK.try_with(RefCell::take);
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    after_fork();
}

/// A number that changes in a forked child. A process must not wait for the threads or locks of
/// another generation.
#[inline]
pub fn generation() -> u64 {
    // A child could inherit a `Once` that is still running. The handlers may be added twice
    // instead.
    static IS_WATCHED: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHED.load(Ordering::Acquire) {
        // SAFETY: the handlers are plain functions that do not unwind.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child)) };
        IS_WATCHED.store(true, Ordering::Release);
    }
    GENERATION.load(Ordering::Relaxed)
}

/// A static value behind a lock that is only held briefly.
pub struct Global<T>(UnsafeCell<T>);

// SAFETY: the value is reached only under `LOCK`.
unsafe impl<T: Send> Sync for Global<T> {}

impl<T> Global<T> {
    /// Wraps `value`.
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// Lends the value. `work` must not wait for anything, nor use a `Global` itself.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        generation();
        let _held = lock();
        // SAFETY: the lock is held.
        work(unsafe { &mut *self.0.get() })
    }

    /// [`with`](Self::with), unless that would have to wait.
    pub fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let held = LOCK.try_lock();
        // SAFETY: the lock is held, poisoned or not.
        (!matches!(held, Err(TryLockError::WouldBlock)))
            .then(|| work(unsafe { &mut *self.0.get() }))
    }
}

impl<T> fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Global")
    }
}
