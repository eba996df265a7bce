//! What all groups of one job share.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use crate::{Channel, Comm, Error, Result};

pub(crate) struct Job {
    pub(crate) comm: Box<dyn Comm>,
    /// During a call on a backend that is not concurrent, the aborts that must wait for its end.
    turn: Mutex<Option<Vec<(Channel, Error)>>>,
    pub(crate) placement: OnceLock<Placement>,
    /// The first call that has failed on this rank, in any group.
    pub(crate) failure: OnceLock<Error>,
    /// Those of the groups and files that are open.
    pub(crate) channels: Mutex<Vec<Weak<Channel>>>,
}

pub(crate) struct Placement {
    /// Each rank's.
    pub(crate) hosts: Vec<u64>,
    /// This rank's.
    pub(crate) cores: usize,
    pub(crate) is_crowded: bool,
}

/// Ends a call on a backend that is not concurrent, even by a panic.
struct Turn<'a>(&'a Job);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut turn = self.0.turn();
        turn.take()
            .iter()
            .flatten()
            .for_each(|(channel, cause)| self.0.comm.abort(*channel, cause));
    }
}

impl Job {
    pub(crate) fn new(comm: Box<dyn Comm>) -> Self {
        let (turn, placement, failure, channels) = Default::default();
        Self { comm, turn, placement, failure, channels }
    }

    /// Lists a channel as open, for as long as the result lives.
    pub(crate) fn open(&self, channel: Channel) -> Arc<Channel> {
        let listed = Arc::new(channel);
        let mut channels = self.channels.lock().unwrap_or_else(PoisonError::into_inner);
        if channels.len() == channels.capacity() {
            channels.retain(|it| it.strong_count() > 0);
            let open = channels.len();
            channels.reserve(open);
        }
        channels.push(Arc::downgrade(&listed));
        listed
    }

    fn turn(&self) -> MutexGuard<'_, Option<Vec<(Channel, Error)>>> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `step` on the backend, unless that serves one thread and is serving another.
    pub(crate) fn run<T>(&self, step: impl FnOnce(&dyn Comm) -> Result<T>) -> Result<T> {
        if self.comm.is_concurrent() {
            return step(&*self.comm);
        }
        match &mut *self.turn() {
            free @ None => *free = Some(Vec::new()),
            Some(_) => {
                let backend = self.comm.name();
                return Err(Error::invalid(format!(
                    "the {backend} backend serves one thread at a time"
                )));
            }
        }
        let _turn = Turn(self);
        step(&*self.comm)
    }

    pub(crate) fn abort(&self, channel: Channel, cause: &Error) {
        match &mut *self.turn() {
            Some(waiting) => waiting.push((channel, cause.clone())),
            None => self.comm.abort(channel, cause),
        }
    }
}
