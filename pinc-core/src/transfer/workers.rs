//! Spare cores, lent to large transfers.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Status;
use crate::threads;

/// Each thread must get this many bytes to be worth waking.
const BYTES_PER_THREAD: u64 = 2 << 20;
/// More threads than this only queue for the memory bus.
const MOST_THREADS: usize = 8;

/// pinc's own pool: rayon's global one has a thread for every core of the host. The process id
/// tells a forked child that these threads are not its own.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

fn pool(helpers: usize) -> Option<Arc<ThreadPool>> {
    // A forked child may have inherited the lock held; working alone is always right.
    let (mut slot, process) = (POOL.try_lock().ok()?, std::process::id());
    std::mem::forget(slot.take_if(|(owner, _)| *owner != process));
    if slot.as_ref().is_none_or(|(_, pool)| pool.current_num_threads() < helpers) {
        let builder = ThreadPoolBuilder::new().spawn_handler(|worker| {
            let name = format!("worker-{}", worker.index());
            threads::start(name, |thread| thread.spawn(|| worker.run())).map(drop)
        });
        *slot = Some((process, Arc::new(builder.num_threads(helpers).build().ok()?)));
    }
    slot.as_ref().map(|(_, pool)| pool.clone())
}

/// Does `work` for each of `jobs`, which hold `bytes` in all, on up to `threads` threads
/// counting the caller's. It stops at the first failure.
pub(crate) fn for_each<J: Iterator + Send>(
    (threads, bytes): (usize, u64),
    mut jobs: J,
    work: impl Fn(J::Item) -> Status + Sync,
) -> Status {
    let threads = threads.min(MOST_THREADS).min((bytes / BYTES_PER_THREAD) as usize);
    let Some(pool) = (threads > 1).then(|| pool(threads - 1)).flatten() else {
        return jobs.try_for_each(work);
    };
    let state = Mutex::new((jobs, Ok(())));
    let lock = || state.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || {
        let (jobs, status) = &mut *lock();
        if status.is_ok() { jobs.next() } else { None }
    };
    let serve = || {
        if let Err(error) = std::iter::from_fn(next).try_for_each(&work) {
            lock().1 = Err(error);
        }
    };
    pool.in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| serve()));
        serve();
    });
    state.into_inner().unwrap_or_else(PoisonError::into_inner).1
}
