//! The one job of this process, which C and every other language in it share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pinc_core::World;

use crate::fault::{Result, fault};
use crate::handle::lock;

static WORLD: Mutex<Option<Arc<World>>> = Mutex::new(None);
/// For messages, which must not wait while another thread joins the job.
static RANK: AtomicUsize = AtomicUsize::new(usize::MAX);

pub(crate) fn rank() -> Option<usize> {
    Some(RANK.load(Relaxed)).filter(|&rank| rank != usize::MAX)
}

/// The job, if it has been joined.
pub(crate) fn joined() -> Result<Arc<World>> {
    lock(&WORLD)
        .clone()
        .ok_or_else(|| fault!(NC_EMPI, "not initialised; call pinc_commux_init first"))
}

/// The job, which `join` joins unless that has been done.
pub(crate) fn join_with(join: impl FnOnce() -> Result<World>) -> Result<Arc<World>> {
    let mut slot = lock(&WORLD);
    let world = slot.clone().map_or_else(|| join().map(Arc::new), Ok)?;
    RANK.store(world.rank(), Relaxed);
    Ok(slot.insert(world).clone())
}

/// Groups and files that are still in use keep the job's links open.
pub(crate) fn leave() -> Option<Arc<World>> {
    lock(&WORLD).take()
}
