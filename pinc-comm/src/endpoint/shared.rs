//! An endpoint's state behind its lock, as the program's threads share it with the service thread.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use super::state::{BASE, Progress, State};
use crate::os::{Waker, fork};
use crate::{Channel, Error};

#[derive(Debug)]
pub(super) struct Shared {
    /// That of its base wire's library.
    pub(super) library: String,
    pub(super) progress: Progress,
    state: Mutex<State>,
    /// Wakes the service thread, if there is one.
    pub(super) service: Option<Waker>,
    generation: u64,
    /// The thread that has the lock. A callback may run a destructor that comes back here.
    holder: AtomicUsize,
    /// The aborts of such destructors, and whether there are any.
    deferred: Mutex<Vec<(Channel, Error)>>,
    has_deferred: AtomicBool,
}

fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl Shared {
    pub(super) fn new(library: &str, state: State, service: Option<Waker>) -> Self {
        let (holder, deferred, has_deferred) = Default::default();
        let (library, progress, generation) = (library.into(), state.progress, fork::generation());
        Self {
            library,
            progress,
            state: state.into(),
            service,
            generation,
            holder,
            deferred,
            has_deferred,
        }
    }

    #[inline]
    fn guard<'a>(&'a self, state: MutexGuard<'a, State>) -> Guard<'a> {
        self.holder.store(this_thread(), Relaxed);
        Guard { state, shared: self }
    }

    #[inline]
    pub(super) fn lock(&self) -> Guard<'_> {
        self.guard(self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) fn try_lock(&self) -> Option<Guard<'_>> {
        match self.state.try_lock() {
            Ok(state) => Some(self.guard(state)),
            Err(TryLockError::Poisoned(poisoned)) => Some(self.guard(poisoned.into_inner())),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Whether this thread has the lock already, and so is within a callback or a signal handler.
    #[inline]
    pub(super) fn is_reentered(&self) -> bool {
        self.holder.load(Relaxed) == this_thread()
    }

    /// Whether this is a forked child's copy, with no sockets and no service thread.
    #[inline]
    pub(super) fn is_inherited(&self) -> bool {
        self.generation != fork::generation() && self.progress != Progress::Threads
    }

    pub(super) fn abort(&self, channel: Channel, cause: &Error) {
        if self.is_inherited() {
            return;
        }
        if !self.is_reentered() {
            return self.lock().abort(channel, cause);
        }
        self.deferred.lock().unwrap_or_else(PoisonError::into_inner).push((channel, cause.clone()));
        self.has_deferred.store(true, Relaxed);
    }
}

/// The locked state. Letting go wakes the threads that have something new to do.
pub(super) struct Guard<'a> {
    state: MutexGuard<'a, State>,
    shared: &'a Shared,
}

impl Drop for Guard<'_> {
    #[inline]
    fn drop(&mut self) {
        let Self { state, shared } = self;
        while shared.has_deferred.load(Relaxed) {
            shared.has_deferred.store(false, Relaxed);
            let aborts = std::mem::take(
                &mut *shared.deferred.lock().unwrap_or_else(PoisonError::into_inner),
            );
            aborts.iter().for_each(|(channel, cause)| state.abort(*channel, cause));
        }
        state.wake_sleepers();
        if let Some(service) = &shared.service
            && std::mem::take(&mut state.needs_service)
                | state.wires.get_mut(BASE).is_some_and(|it| it.take_service_request())
        {
            service.wake();
        }
        shared.holder.store(0, Relaxed);
    }
}

impl Deref for Guard<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Guard<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}
