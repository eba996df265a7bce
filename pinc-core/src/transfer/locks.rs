//! How groups that have opened one file separately find each other, and take turns.
//!
//! Rank 0 of each group that writes holds a lock on a byte of its own, its *writer lock*. One more
//! byte is a mutex. It guards the file's length, its record count and its header, and is shared by
//! ranks that write bytes which they were not given. A group that joins takes its writer lock, and
//! then waits for the mutex once.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{process, thread};

use super::{Io, Status};
use crate::error::{Result, ensure};
use crate::storage::{FOREIGN, Lock, MUTEX, Storage, WRITERS};

/// The writer locks of one process lie in one block of this many.
const BLOCK: u64 = 1 << 20;

/// Whether a group is the only one that writes a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Exclusivity {
    /// Only locks can show it.
    #[default]
    Unknown,
    /// It is believed where locks show nothing: the group has created the file.
    Presumed,
    /// The file has no public name, or the program has said so.
    Certain,
}

/// The lock that shows other groups that this one writes the file.
#[derive(Debug, Default)]
pub(crate) struct WriterLock {
    pub(crate) byte: u64,
    pub(crate) exclusivity: Exclusivity,
    /// The process that holds the lock. A forked child shares it, and must leave it alone.
    holder: Option<u32>,
    /// The process that holds the next byte, which says that a rank has added records.
    marker: OnceLock<u32>,
    /// How many threads of this rank share the mutex.
    sharers: Mutex<usize>,
    /// Whether this rank has the mutex, or knows that rank 0 has it for the group.
    has_mutex: AtomicBool,
}

impl WriterLock {
    /// A byte that no other group locks.
    pub(crate) fn new_byte() -> u64 {
        static KEY: LazyLock<std::hash::RandomState> = LazyLock::new(Default::default);
        static TAKEN: AtomicU64 = AtomicU64::new(0);
        let blocks = (WRITERS.end - WRITERS.start) / BLOCK;
        WRITERS.start
            + KEY.hash_one(process::id()) % blocks * BLOCK
            + TAKEN.fetch_add(2, Relaxed) % BLOCK
    }

    pub(crate) fn new(byte: u64, exclusivity: Exclusivity) -> Self {
        Self { byte, exclusivity, ..Self::default() }
    }

    /// Rank 0's part. Without locks, a group goes unseen.
    pub(crate) fn take(&mut self, storage: &dyn Storage) {
        let taken = storage.lock(self.bytes(), Lock::Shared).unwrap_or(false);
        self.holder = taken.then(process::id);
    }

    /// Releases the locks. Closing the file would not do that, as a forked child may have it open.
    pub(super) fn leave(&mut self, storage: &dyn Storage) {
        if [self.holder.take(), self.marker.take()].contains(&Some(process::id())) {
            let _ = storage.lock(self.with_marker(), Lock::Release);
        }
    }

    pub(crate) fn bytes(&self) -> Range<u64> {
        self.byte..self.byte + 1
    }

    fn with_marker(&self) -> Range<u64> {
        self.byte..self.byte + 2
    }

    /// Whether another group has the file open for writing.
    pub(crate) fn has_other_writers(&self, storage: &dyn Storage) -> bool {
        is_locked_outside(storage, self.with_marker())
    }

    /// Whether such a group has its rank 0 in another process.
    pub(crate) fn has_other_processes(&self, storage: &dyn Storage) -> bool {
        let first = self.byte - (self.byte - WRITERS.start) % BLOCK;
        is_locked_outside(storage, first..first + BLOCK)
    }
}

fn is_locked_outside(storage: &dyn Storage, own: Range<u64>) -> bool {
    let is_locked = |bytes| storage.is_locked(bytes).unwrap_or(false);
    (is_locked(WRITERS.start..own.start) || is_locked(own.end..WRITERS.end)) && !is_locked(FOREIGN)
}

/// The mutex, until this is dropped.
#[derive(Debug)]
pub(crate) struct HeldMutex<'a>(&'a dyn Storage, &'a WriterLock);

impl<'a> HeldMutex<'a> {
    /// Waits for it for at most `patience`. Where no lock can be had, this goes on without.
    pub(crate) fn new(
        storage: &'a dyn Storage,
        writer_lock: &'a WriterLock,
        patience: Duration,
    ) -> Result<Self> {
        let started = Instant::now();
        while storage.lock(MUTEX, Lock::Exclusive).is_ok_and(|taken| !taken)
            && storage.is_locked(FOREIGN).is_ok_and(|is_foreign| !is_foreign)
        {
            let waited = started.elapsed();
            ensure!(
                waited < patience,
                Timeout,
                "another writer has kept it locked for {waited:.0?}"
            );
            thread::sleep(
                (waited / 4).clamp(Duration::from_micros(20), Duration::from_millis(100)),
            );
        }
        writer_lock.has_mutex.store(true, Relaxed);
        Ok(Self(storage, writer_lock))
    }
}

impl Drop for HeldMutex<'_> {
    fn drop(&mut self) {
        self.1.has_mutex.store(false, Relaxed);
        let _ = self.0.lock(MUTEX, Lock::Release);
    }
}

impl Io {
    pub(crate) fn has_other_writers(&self) -> bool {
        self.writer_lock.exclusivity != Exclusivity::Certain
            && self.writer_lock.has_other_writers(&*self.storage)
    }

    /// Under the mutex: true for one rank of the group, the first time that it asks.
    pub(crate) fn is_first_to_add(&self) -> bool {
        let (marker, mut is_first) = (self.writer_lock.byte + 1..self.writer_lock.byte + 2, false);
        self.writer_lock.marker.get_or_init(|| {
            is_first = self.storage.is_locked(marker.clone()).is_ok_and(|is_taken| !is_taken);
            is_first &= self.storage.lock(marker, Lock::Shared).unwrap_or(false);
            process::id()
        });
        is_first
    }

    /// Takes the mutex, and sees all that the last holder has flushed.
    pub(crate) fn hold(&self, patience: Duration) -> Result<HeldMutex<'_>> {
        HeldMutex::new(&*self.storage, &self.writer_lock, patience).inspect(|_| self.invalidate())
    }

    /// Does `work`, which is a step for which rank 0 holds the mutex.
    pub(crate) fn under_roots_mutex<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.writer_lock.has_mutex.swap(true, Relaxed);
        let result = work();
        self.writer_lock.has_mutex.store(before, Relaxed);
        result
    }

    /// Does `work` under the mutex, and lets the next holder see it.
    pub(crate) fn exclusively<T>(
        &self,
        patience: Duration,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.flush()?;
        let _held = self.hold(patience)?;
        let result = work();
        self.flush().and(result)
    }

    /// Does `work` if no other group is writing the file, and keeps any from starting meanwhile.
    pub(super) fn as_only_writer(&self, work: impl FnOnce() -> Status) -> Option<Status> {
        let (site, writer_lock) = (&self.tuning.site, &self.writer_lock);
        match writer_lock.exclusivity {
            Exclusivity::Certain => return Some(work()),
            Exclusivity::Unknown if !site.storage.locks => return None,
            _ => {}
        }
        let sharers = || writer_lock.sharers.lock().unwrap_or_else(PoisonError::into_inner);
        let has_mutex = writer_lock.has_mutex.load(Relaxed);
        if !has_mutex {
            let mut count = sharers();
            if *count == 0
                && !self
                    .storage
                    .lock(MUTEX, Lock::Shared)
                    .unwrap_or(writer_lock.exclusivity == Exclusivity::Presumed)
            {
                return None;
            }
            *count += 1;
        }
        let status = (!self.has_other_writers()).then(|| {
            self.invalidate();
            work().and(self.flush())
        });
        if !has_mutex {
            let mut count = sharers();
            *count -= 1;
            let _ = (*count == 0).then(|| self.storage.lock(MUTEX, Lock::Release));
        }
        status
    }
}
