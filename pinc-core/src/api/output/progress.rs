//! How far the thread of one file has come.

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use pinc_comm::World;
use pinc_comm::internal::{Level, log};

use crate::{Error, Result};

/// The first failure, unless only the second is grave.
#[inline]
pub fn worse(first: Result<()>, second: Result<()>) -> Result<()> {
    let is_grave = |result: &Result<()>| result.as_ref().is_err_and(Error::is_grave);
    if is_grave(&second) && !is_grave(&first) { second } else { first.and(second) }
}

#[derive(Debug)]
pub(super) struct Progress {
    pub(super) world: Arc<World>,
    pub(super) path: PathBuf,
    pub(super) state: Mutex<State>,
    pub(super) changed: Condvar,
}

#[derive(Debug, Default)]
pub(super) struct State {
    /// The tasks that are queued or under way.
    pub(super) unfinished: usize,
    /// The worst failure of those that are done.
    pub(super) failure: Option<Error>,
    /// Whether the program has dropped the file, which the thread is then to drop too.
    pub(super) is_abandoned: bool,
    pub(super) has_ended: bool,
}

impl State {
    pub(super) fn take_status(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}

impl Progress {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells the user of a failure that no call is left to report.
    pub(super) fn warn(&self, failure: impl std::fmt::Display) {
        let message = format_args!("output to {} is incomplete: {failure}", self.path.display());
        log(Level::Warn, self.world.job_rank(), message);
    }
}
