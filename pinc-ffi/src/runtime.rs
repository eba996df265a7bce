//! The one job of this process, which C and every other language in it share.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use pinc_core::World;
use pinc_core::internal::{Global, generation};

use crate::fault::{Result, ensure, fault};

#[derive(Debug)]
struct Job {
    world: Option<Arc<World>>,
    /// Held by the thread that is joining.
    join_lock: Option<Arc<Mutex<()>>>,
    generation: u64,
}

static JOB: Global<Job> = Global::new(Job { world: None, join_lock: None, generation: 0 });
/// For messages, also after the job has been left.
static RANK: AtomicUsize = AtomicUsize::new(usize::MAX);

pub(crate) fn rank() -> Option<usize> {
    Some(RANK.load(Relaxed)).filter(|&rank| rank != usize::MAX)
}

/// Lends the job to `work`. The first call after a fork resets what the child has inherited.
fn with_job<T>(work: impl FnOnce(&mut Job) -> T) -> T {
    let (is_alone, now) = (|world: &mut Arc<World>| world.size() == 1, generation());
    let inherited = JOB.with(|job| {
        if std::mem::replace(&mut job.generation, now) == now {
            return None;
        }
        job.join_lock = None;
        job.world.take_if(is_alone)
    });
    // A thread of the parent may have been using the job at the fork, so a job of one rank is leaked
    // and replaced. A job of several ranks stays, and refuses the child's calls.
    if let Some(world) = inherited {
        std::mem::forget(world);
        let own = World::single().ok().map(Arc::new);
        JOB.with(|job| job.world = job.world.take().or(own.clone()));
    }
    JOB.with(work)
}

/// The job, if it has been joined.
pub(crate) fn joined() -> Result<Arc<World>> {
    let world = with_job(|job| job.world.clone());
    world.ok_or_else(|| fault!(NC_EMPI, "not initialised; call pinc_commux_init first"))
}

/// The job. Calls `join` if this process has not joined it yet.
pub(crate) fn join_with(join: impl FnOnce() -> Result<World>) -> Result<Arc<World>> {
    thread_local!(static IS_JOINING: Cell<bool> = const { Cell::new(false) });
    ensure!(!IS_JOINING.get(), NC_EMPI, "a signal handler cannot use the job while it is joined");
    let lock = with_job(|job| job.join_lock.get_or_insert_default().clone());
    let _joining = lock.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(world) = with_job(|job| job.world.clone()) {
        return Ok(world);
    }
    IS_JOINING.set(true);
    let joined = catch_unwind(AssertUnwindSafe(join));
    IS_JOINING.set(false);
    let world = Arc::new(joined.unwrap_or_else(|panic| resume_unwind(panic))?);
    RANK.store(world.rank(), Relaxed);
    with_job(|job| job.world = Some(world.clone()));
    Ok(world)
}

/// Groups and files that are still in use keep the job's links open.
pub(crate) fn leave() -> Option<Arc<World>> {
    with_job(|job| job.world.take())
}
