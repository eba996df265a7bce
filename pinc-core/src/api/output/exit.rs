//! Output in the background is finished before the process exits.
//!
//! `exit` may come from a signal handler that has interrupted the holder of a lock. So nothing here
//! blocks: it polls, and has deadlines.

use std::os::unix::thread::{JoinHandleExt, RawPthread};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pinc_comm::{Error, ErrorKind};

use super::progress::Progress;
use crate::fork::{Global, generation};

/// A lock that stays taken for this long is this thread's own.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
/// Output that takes this long may need ranks which wait for this one in some other call.
const RELEASE_AFTER: Duration = Duration::from_secs(2);
/// One task may always take this long, however short the deadline of a wait for another rank is.
const LEAST_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
struct Watched {
    progress: Weak<Progress>,
    thread: RawPthread,
    generation: u64,
}

static WATCHED: Global<Vec<Watched>> = Global::new(Vec::new());

/// Adds the exit handler. The last one added runs first, and this must run before a backend says
/// goodbye, so it is added again for each new backend.
pub(super) fn install(backend: &str) {
    static BACKENDS: Global<Vec<String>> = Global::new(Vec::new());
    let is_new = BACKENDS.with(|known| {
        let is_new = known.iter().all(|name| name != backend);
        known.extend(is_new.then(|| backend.into()));
        is_new
    });
    if is_new {
        // SAFETY: the handler is a plain function, and does not unwind.
        unsafe { libc::atexit(at_exit) };
    }
}

pub(super) fn watch<T>(progress: &Arc<Progress>, thread: &JoinHandle<T>) {
    let thread = thread.as_pthread_t();
    let new = Watched { progress: Arc::downgrade(progress), thread, generation: generation() };
    WATCHED.with(|all| {
        all.retain(|it| it.progress.strong_count() > 0);
        all.push(new);
    });
}

/// Tries `attempt` until it gives something, or `patience` is used up.
fn poll<T>(patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            None if started.elapsed() < patience => {
                thread::sleep((started.elapsed() / 8).min(Duration::from_millis(20)));
            }
            found => return found,
        }
    }
}

/// The files that other threads of this process have.
fn lent_files() -> Vec<Arc<Progress>> {
    let all = poll(LOCK_PATIENCE, || WATCHED.try_with(|all| all.clone())).unwrap_or_default();
    // `thread::current` may panic once `exit` has begun.
    // SAFETY: this only tells which thread calls it.
    let own = unsafe { libc::pthread_self() } as RawPthread;
    let is_ours = |it: &&Watched| it.generation == generation() && it.thread != own;
    all.iter().filter(is_ours).filter_map(|it| it.progress.upgrade()).collect()
}

/// The steps that the file's thread has still to take. To drop a file is one.
fn steps_left(file: &Progress) -> usize {
    let state = poll(LOCK_PATIENCE, || file.state.try_lock().ok()).filter(|it| !it.has_ended);
    state.map_or(0, |state| state.unfinished + usize::from(state.is_abandoned))
}

/// Tells whether the file's thread has finished, or has made no step for too long.
fn await_file(file: &Progress) -> bool {
    let (patience, mut left) = (file.world.timeout().max(LEAST_PATIENCE), steps_left(file));
    while left > 0 {
        match poll(patience, || Some(steps_left(file)).filter(|&now| now != left)) {
            Some(now) => left = now,
            None => return false,
        }
    }
    true
}

/// Waits for what all files are writing in the background. Their failures stay, for the calls that
/// report them.
pub fn await_background() {
    lent_files().iter().for_each(|file| _ = await_file(file));
}

extern "C" fn at_exit() {
    let files = lent_files();
    let all_done = || files.iter().all(|file| steps_left(file) == 0).then_some(());
    if poll(RELEASE_AFTER, all_done).is_none() {
        let worlds = Vec::from_iter(files.iter().map(|file| &*file.world));
        for world in worlds.iter().filter(|world| world.size() > 1) {
            let message = format!("rank {} is exiting", world.job_rank());
            world.abort_all_but(&worlds, &Error::new(ErrorKind::RankLost, message));
        }
    }
    for file in files {
        if !await_file(&file) {
            file.warn("a write has not ended, and the process exits");
        } else if let Ok(Err(failure)) = file.state.try_lock().map(|mut it| it.take_status()) {
            file.warn(failure);
        }
    }
}
