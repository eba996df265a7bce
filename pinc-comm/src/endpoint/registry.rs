//! All endpoints of this process, for what concerns them together: signs of life, and the end.

use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use super::leave::{self, HASTE, wait_until};
use super::shared::Shared;
use super::state::{BASE, Progress};
use crate::stopwatch::Clock;

/// A thread that makes calls shows that to other ranks this often, in nanoseconds.
const SIGN_INTERVAL: u64 = 50_000_000;

/// Ranks mostly free a group at about the same time, and then leave nothing behind.
const LINGER: Duration = Duration::from_millis(100);

struct Entry {
    shared: Arc<Shared>,
    /// Whether the program is done with it, so that it only waits for its peers' goodbyes.
    is_retiring: bool,
}

static ENDPOINTS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

fn lock() -> MutexGuard<'static, Vec<Entry>> {
    ENDPOINTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A copy of the list, as callbacks may change that. A forked child may have inherited its lock.
fn list(wanted: impl Fn(&Shared) -> bool) -> Vec<(Arc<Shared>, bool)> {
    let Some(all) =
        (0..1000).find_map(|_| ENDPOINTS.try_lock().inspect_err(|_| std::thread::yield_now()).ok())
    else {
        return Vec::new();
    };
    let own = all.iter().filter(|it| !it.shared.is_inherited() && wanted(&it.shared));
    own.map(|it| (it.shared.clone(), it.is_retiring)).collect()
}

/// The process then says goodbye even if it calls `exit` without dropping its `World`.
pub(super) fn add(shared: &Arc<Shared>) {
    static HOOK: Once = Once::new();
    // SAFETY: the handler is a plain function, and does not unwind.
    HOOK.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    lock().push(Entry { shared: shared.clone(), is_retiring: false });
    visit(shared);
}

pub(super) fn remove(shared: &Arc<Shared>) {
    lock().retain(|entry| !Arc::ptr_eq(&entry.shared, shared));
}

/// Ends an endpoint with no service thread. If its peers are late, that is left to later calls.
pub(super) fn retire(shared: &Arc<Shared>) {
    if !shared.is_reentered() && wait_until(LINGER, || leave::retire(&mut shared.lock())) {
        return remove(shared);
    }
    lock()
        .iter_mut()
        .filter(|it| Arc::ptr_eq(&it.shared, shared))
        .for_each(|it| it.is_retiring = true);
}

extern "C" fn at_exit() {
    for (shared, _) in list(|it| it.progress == Progress::Service) {
        // `exit` from a signal handler may have interrupted the holder of the lock.
        if wait_until(HASTE, || shared.try_lock().is_some()) {
            leave::leave(&shared);
        }
    }
}

/// Notes that this thread is making a call on `own`. Ranks that wait for this one, on any endpoint
/// of the process, then see that it is not stuck.
#[inline]
pub(super) fn keep_alive(own: &Shared) {
    thread_local!(static DUE: Cell<u64> = const { Cell::new(0) });
    let now = Clock::Coarse.now();
    if now >= DUE.get() {
        DUE.set(now + SIGN_INTERVAL);
        if own.progress == Progress::Threads
            && let Some(mut state) = own.try_lock()
        {
            state.waits.calls += 1;
            state.drain();
        }
        visit(own);
    }
}

/// Does the work of a service thread for the endpoints that have none, where this thread may.
fn visit(own: &Shared) {
    for (shared, is_retiring) in
        list(|it| it.progress != Progress::OwnCalls || it.library == own.library)
    {
        let Some(mut state) = shared.try_lock() else { continue };
        state.waits.calls += 1;
        if shared.progress == Progress::OwnCalls && !state.waits.is_first_thread() {
            continue;
        }
        if is_retiring && leave::retire(&mut state) {
            remove(&shared);
        } else if !is_retiring && !state.has_service() {
            state.drain();
        }
    }
}

/// Tells all peers over `library` that this rank `how`, as in "has called MPI_Finalize", and gives
/// them a second to say the same. Its groups still work with ranks that have.
pub fn end_library(library: &str, how: &str) {
    let all =
        list(|it| it.progress != Progress::Service && it.library == library && !it.is_reentered());
    let step = |(shared, is_retiring): &(Arc<Shared>, bool)| {
        let mut state = shared.lock();
        if *is_retiring {
            return leave::retire(&mut state).then(|| remove(shared)).is_some();
        }
        state.is_ending = true;
        state.drain();
        let goodbye = state.goodbye_with(how.into());
        state.say_goodbye(&goodbye);
        state.undelivered().is_empty() && !state.is_sending()
    };
    if !wait_until(HASTE, || all.iter().filter(|it| !step(it)).count() == 0) {
        // Some MPIs complain of a message that nobody receives.
        for (shared, _) in &all {
            let mut state = shared.lock();
            state
                .undelivered()
                .into_iter()
                .for_each(|rank| state.wires[BASE].expect_last_words(rank));
        }
    }
}
