//! Makes hosts that cache a file on their own see one file.
//!
//! A host's writes reach the others once it has *flushed* and they have *invalidated*. Both are
//! expensive, so they wait until they are needed. All ranks keep the same record of what is
//! *pending*: written, but not yet flushed. They flush when a rank is about to read, or to write
//! where another has. A rank invalidates when it next uses the file.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pinc_comm::internal::Session;

use super::{Io, Status, agree};
use crate::Result;

/// Who writes in a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Writers {
    Root,
    Any,
}

#[derive(Debug)]
pub(super) struct Coherence {
    /// Whether this host has a cache that others cannot see, be they of this job or not.
    caches: bool,
    pub(super) unflushed: AtomicBool,
    is_stale: AtomicBool,
    invalidating: Mutex<()>,
    pending: Mutex<Option<(Range<u64>, Writers)>>,
}

impl Coherence {
    pub(super) fn new(caches: bool) -> Self {
        let (unflushed, is_stale, invalidating, pending) = Default::default();
        Self { caches, unflushed, is_stale, invalidating, pending }
    }

    fn pending(&self) -> MutexGuard<'_, Option<(Range<u64>, Writers)>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What one rank does by itself.
impl Io {
    pub(crate) fn caches(&self) -> bool {
        self.coherence.caches
    }

    /// Lets other hosts see what this rank has written.
    pub(crate) fn flush(&self) -> Status {
        if !self.caches() || !self.coherence.unflushed.swap(false, Relaxed) {
            return Ok(());
        }
        self.write_back("flushing to the server", |storage| storage.flush())
    }

    /// Sees, from the next call on, what other hosts have flushed.
    pub(crate) fn invalidate(&self) {
        self.coherence.is_stale.store(self.caches(), Relaxed);
    }

    #[inline]
    pub(super) fn revalidate(&self) -> io::Result<()> {
        let Coherence { is_stale, invalidating, .. } = &self.coherence;
        if is_stale.load(Acquire) {
            // No thread may use the cache until it has been dropped.
            let _turn = invalidating.lock().unwrap_or_else(PoisonError::into_inner);
            if is_stale.load(Acquire) {
                self.call_now(|storage| storage.invalidate())?;
                is_stale.store(false, Release);
            }
        }
        Ok(())
    }
}

/// What all ranks do alike.
impl Io {
    /// Who has written what the other ranks cannot see yet.
    pub(crate) fn pending(&self) -> Option<Writers> {
        if self.tuning.coherent { None } else { Some(self.coherence.pending().as_ref()?.1) }
    }

    /// Comes before a step in which `writers` write within `bytes`. Collective.
    pub(crate) fn begin_write(
        &self,
        session: &Session<'_>,
        bytes: Range<u64>,
        writers: Writers,
    ) -> Result<()> {
        if self.tuning.coherent || bytes.is_empty() {
            return Ok(());
        }
        let unit = self.tuning.write_unit;
        let new = bytes.start - bytes.start % unit..bytes.end.next_multiple_of(unit);
        let clashes = |(old, by): &(Range<u64>, Writers)| {
            old.start < new.end && new.start < old.end && writers.max(*by) == Writers::Any
        };
        if self.coherence.pending().as_ref().is_some_and(clashes) {
            self.flush_all(session)?;
        }
        let mut pending = self.coherence.pending();
        let (old, by) = pending.take().unwrap_or((new.clone(), writers));
        *pending = Some((old.start.min(new.start)..old.end.max(new.end), writers.max(by)));
        Ok(())
    }

    /// Lets all ranks see all that is pending. Collective.
    pub(crate) fn flush_all(&self, session: &Session<'_>) -> Result<()> {
        if self.pending().is_some() { self.agree_flushed(session, Ok(())) } else { Ok(()) }
    }

    /// Ends a step: all ranks get the first failure, and then see what has been written.
    pub(crate) fn agree_flushed(&self, session: &Session<'_>, status: Status) -> Result<()> {
        if self.tuning.coherent {
            return agree(session, status);
        }
        let agreed = agree(session, status.and(self.flush()));
        self.note_flushed(session);
        agreed
    }

    /// Each rank that had anything pending is known to have flushed it.
    fn note_flushed(&self, session: &Session<'_>) {
        if self.tuning.coherent {
            return;
        }
        let writers = self.coherence.pending().take().map(|(_, writers)| writers);
        if (writers, session.world().rank()) != (Some(Writers::Root), 0) {
            self.invalidate();
        }
    }
}
