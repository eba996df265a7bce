//! Whether others write the file too, or have cut it short.
//!
//! Taking the mutex for each record would double the cost of a tiny call. So a group that has seen
//! no other writer does without, and looks again when its *lease* has run out. One that joins a
//! writer waits for two leases before it writes.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Classic;
use crate::Error;
use crate::error::ensure;
use crate::transfer::{Exclusivity, Status, Writers};

/// How long a check for other writers stays valid. On a `shared` file system, a check costs several
/// round trips.
pub(super) fn lease(shared: bool) -> Duration {
    Duration::from_millis(if shared { 250 } else { 1 })
}

/// After this long, all writers know of one that has joined them.
pub(crate) fn grace_period(shared: bool) -> Duration {
    2 * lease(shared)
}

pub(crate) fn busy(cure: &str) -> Error {
    let error = Error::from(io::Error::from(rustix::io::Errno::BUSY));
    error.during(format_args!("another job or handle has the file open for writing; {cure}"))
}

#[derive(Debug)]
pub(super) struct OtherWriters {
    /// Whether this rank has seen another writer, or its traces.
    pub(super) is_seen: bool,
    /// Whether all ranks have been told so.
    pub(super) is_known: bool,
    /// The longest that this group may have made the file.
    pub(super) reach: u64,
    looked: Option<Instant>,
    /// Whether a writer may have come and gone since the length was last seen.
    is_unsure: bool,
}

impl OtherWriters {
    pub(super) fn new(file_len: u64, is_known: bool) -> Self {
        Self { is_seen: is_known, is_known, reach: file_len, looked: None, is_unsure: false }
    }
}

impl Classic {
    /// Checks, before a write, for other writers and for a file that was cut short. Unless it is
    /// `thorough`, it skips what the lease still covers. Local.
    pub(super) fn poll_file(&mut self, thorough: bool) -> Status {
        let (shared, now) = (self.io.tuning.site.storage.shared, Instant::now());
        let age = self.others.looked.filter(|_| !thorough).map_or(Duration::MAX, |it| now - it);
        if age >= lease(shared) {
            self.others.looked = Some(now);
            self.others.is_seen |= self.io.has_other_writers();
        }
        // Within the grace period, no writer can have come and gone. And while other ranks have not
        // flushed, the length says nothing.
        self.others.is_unsure |= !shared || age >= grace_period(shared);
        if !self.others.is_unsure || self.io.pending() == Some(Writers::Any) {
            return Ok(());
        }
        self.io.invalidate();
        let (len, known) = (self.io.length()?, self.known_len.load(Relaxed));
        ensure!(len >= known, Truncated, "something has cut the file from {known} bytes to {len}");
        // The group's own ranks may be adding records independently.
        self.others.is_seen |= len > self.others.reach && self.is_only_writing_rank();
        self.others.is_unsure = false;
        Ok(())
    }

    /// Whether no other writer can have begun. A wait for a slow rank may outlast the lease.
    pub(super) fn is_surely_alone(&self) -> bool {
        let OtherWriters { is_seen, is_known, is_unsure, looked, .. } = self.others;
        let grace_period = grace_period(self.io.tuning.site.storage.shared);
        self.io.writer_lock.exclusivity == Exclusivity::Certain
            || !(is_seen || is_known || is_unsure)
                && looked.is_some_and(|it| it.elapsed() < grace_period)
    }

    fn is_only_writing_rank(&self) -> bool {
        self.world.size() == 1 || self.world.rank() == 0 && !self.wrote_alone.load(Relaxed)
    }

    /// Whether the lease is too weak for adding records. A `fill` can take any time, and reach the
    /// server long after it was written.
    pub(super) fn grows_under_mutex(&self, fill: bool) -> bool {
        self.io.writer_lock.exclusivity != Exclusivity::Certain && (self.others.is_known || fill)
    }

    /// Whether the mutex keeps this group's own ranks apart.
    pub(super) fn ranks_share_locks(&self) -> bool {
        let site = &self.io.tuning.site;
        site.storage.locks || site.one_mount
    }
}
