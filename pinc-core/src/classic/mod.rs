//! The container of CDF-1, CDF-2 and CDF-5: one header, then the fixed variables, then the records.

mod access;
mod amend;
mod close;
mod commit;
mod container;
mod define;
mod gaps;
mod header;
mod journal;
mod last_record;
mod open;
mod other_writers;
mod place;
mod records;
mod relocate;
mod store;
mod truncate;
mod watch;

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use pinc_comm::internal::Level;

use self::commit::Commit;
pub(crate) use self::journal::{Journal, MARK};
pub(crate) use self::open::empty_file;
use self::other_writers::OtherWriters;
pub(crate) use self::other_writers::{busy, grace_period};
pub use self::place::MOST_MADE_UP;
use crate::dataset::{Draft, Model};
use crate::storage::FileSystem;
use crate::transfer::Io;

#[derive(Debug)]
pub(crate) struct Classic {
    model: Model,
    /// The path as it is safe to use after a change of folder.
    absolute_path: PathBuf,
    /// Where the file really is, if it is created atomically.
    draft: Option<Draft>,
    /// Whether this job has made the name, and not yet made it durable.
    name_is_fresh: bool,
    file_system: Arc<dyn FileSystem>,
    io: Io,
    /// Whether this job made the file, and has not yet left define mode.
    is_new: bool,
    /// Whether it has contents that must survive a power cut: it was there before, or was synced.
    is_durable: bool,
    /// Whether the next definitions may leave their fill to a write, and the variables that wait.
    may_defer_fill: bool,
    unfilled_vars: Vec<usize>,
    commit: Commit,
    others: OtherWriters,
    watch: watch::Watch,
    /// Whether collective writes may stay in their hosts' caches until another needs them.
    defers_flush: bool,
    /// Whether this rank has written independently since the last collective call.
    wrote_alone: AtomicBool,
    /// The file is at least this long.
    known_len: AtomicU64,
    /// Collective reads take `&self`; this keeps the steps of two threads' calls apart.
    reading: Mutex<()>,
    /// The process that opened the file. A forked child leaves the file alone.
    process: u32,
    closed: bool,
}

impl Classic {
    /// Where the file is now. An atomic file has its draft's name until it is closed.
    fn current_path(&self) -> &Path {
        self.draft.as_ref().map_or(&self.absolute_path, Draft::path)
    }
}

impl Deref for Classic {
    type Target = Model;

    #[inline]
    fn deref(&self) -> &Model {
        &self.model
    }
}

impl DerefMut for Classic {
    #[inline]
    fn deref_mut(&mut self) -> &mut Model {
        &mut self.model
    }
}

impl Drop for Classic {
    /// Never waits for a rank. Those that still need this one get an error.
    fn drop(&mut self) {
        if !self.closed {
            self.abandon();
        }
        self.salvage();
        let is_uncounted = self.header.records > self.commit.own_count && self.world.rank() == 0;
        if !self.closed && is_uncounted && self.draft.is_none() && self.commit.status().is_ok() {
            self.log(Level::Warn, "dropped without `close`, so its last records are not counted");
        }
    }
}
