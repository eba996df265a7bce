//! An open file, with its modes known at run time. [`Schema`](crate::Schema) and
//! [`File`](crate::File) are thin typed faces on it.
//!
//! No method returns early on one rank alone while others would wait for it: a rank's own error
//! is carried through the collective steps, and returned at the end.

mod access;
mod amend;
mod close;
mod commit;
mod company;
mod define;
mod draft;
mod header;
mod identity;
mod journal;
mod open;
mod records;
mod relocate;
mod requests;
mod signals;
mod store;
mod tally;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use pinc_comm::World;
use pinc_comm::internal::{Level, log};

use self::commit::Commit;
use self::company::Company;
use self::draft::Draft;
pub(crate) use self::journal::{Journal, MARK};
pub(crate) use self::open::Settings;
pub use self::requests::MOST_MADE_UP;
use crate::Error;
use crate::format::{Header, Spacing};
use crate::hints::Hints;
use crate::storage::{Capabilities, FileSystem};
use crate::transfer::Io;

#[derive(Debug)]
pub(crate) struct Dataset {
    /// The file's ranks, on a channel of its own. A call holds its own handle, so that it can
    /// change the dataset between its steps.
    world: Arc<World>,
    /// As the user gave it, for messages, and as it is safe to use after a change of folder.
    pub(crate) path: PathBuf,
    absolute_path: PathBuf,
    /// Where the file really is, if it is created atomically.
    draft: Option<Draft>,
    /// Whether this job has made the name, and not yet made it durable.
    name_is_fresh: bool,
    file_system: Arc<dyn FileSystem>,
    io: Io,
    hints: Hints,
    writable: bool,
    /// Its record count includes this rank's independent writes.
    pub(crate) header: Header,
    /// In define mode, the header that the file has.
    stored: Option<Header>,
    /// Whether this job made the file, and has not yet left define mode.
    is_new: bool,
    /// Whether it has contents that must survive a power cut: it was there before, or was synced.
    is_durable: bool,
    commit: Commit,
    company: Company,
    /// Whether collective writes may stay in their hosts' caches until another needs them.
    defers_flush: bool,
    /// Whether this rank has written independently since the last collective call.
    wrote_alone: AtomicBool,
    /// The file is at least this long.
    known_len: AtomicU64,
    /// Collective reads take `&self`; this keeps the steps of two threads' calls apart.
    reading: Mutex<()>,
    /// The one that opened it. A forked child leaves the file alone.
    process: u32,
    closed: bool,
}

/// Sizes, counts and settings of an open file, in bytes where nothing else is said.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// The header, as last written.
    pub header_size: u64,
    /// Where the data starts.
    pub header_extent: u64,
    /// One record of all variables.
    pub record_size: u64,
    /// What this rank has written to the file system.
    pub written: u64,
    /// What this rank has read from it.
    pub read: u64,
    /// What storage can do for all ranks.
    pub storage: Capabilities,
    /// Whether the ranks see each other's writes with no flush.
    pub coherent: bool,
    /// The hint `stripe_size`, as it is in use.
    pub stripe_size: u64,
    /// The servers that the file is striped over; 0 if that is not known.
    pub stripe_count: u64,
    /// The hint `background`, or 0 if the backend serves only one thread.
    pub background: u64,
    /// The hint `round_size`, as it is in use.
    pub round_size: u64,
    /// The number of aggregators.
    pub aggregators: usize,
    /// Whether the file gets its name only at a good close.
    pub is_atomic: bool,
}

impl Dataset {
    pub(crate) fn facts(&self) -> Facts {
        let (sections, tuning) = (&self.header.sections, &self.io.tuning);
        let (written, read) = self.io.stats.bytes();
        Facts {
            header_size: sections.header_len,
            header_extent: sections.fixed.start,
            record_size: sections.record_size,
            written,
            read,
            storage: tuning.site.storage,
            coherent: tuning.coherent,
            stripe_size: tuning.stripe,
            stripe_count: tuning.site.storage.striping.count,
            background: if self.is_concurrent() { self.hints.background } else { 0 },
            round_size: tuning.window,
            aggregators: tuning.aggregators.len(),
            is_atomic: self.draft.is_some(),
        }
    }

    /// Whether another thread may use this file while the program makes other calls.
    pub(crate) fn is_concurrent(&self) -> bool {
        self.world.is_concurrent()
    }

    pub(crate) fn world(&self) -> &Arc<World> {
        &self.world
    }

    pub(crate) fn stored(&self) -> Option<&Header> {
        self.stored.as_ref()
    }

    pub(crate) fn spacing(&self) -> Spacing {
        self.hints.spacing.clone()
    }

    /// Says of an error what was being done to this file.
    pub(crate) fn context(&self, doing: impl Display) -> impl FnOnce(Error) -> Error {
        move |error| error.during_on(doing, &self.path)
    }

    fn log(&self, level: Level, message: impl Display) {
        log(level, self.world.job_rank(), format_args!("{}: {message}", self.path.display()));
    }
}

impl Drop for Dataset {
    /// Never waits for a rank. Those that still need this one get an error.
    fn drop(&mut self) {
        if !self.closed {
            let how = if std::thread::panicking() { "panicked with" } else { "dropped" };
            let (rank, path) = (self.world.job_rank(), self.path.display());
            // That is likely why, and the others may not have heard of it.
            let why = self.world.job_failure().map_or(String::new(), |it| format!(", after: {it}"));
            let cause = crate::error::error!(RankLost, "rank {rank} {how} {path} unclosed{why}");
            self.world
                .abort(&pinc_comm::Error::new(pinc_comm::ErrorKind::RankLost, cause.to_string()));
        }
        self.salvage();
        let is_uncounted = self.header.records > self.commit.own_count && self.world.rank() == 0;
        if !self.closed && is_uncounted && self.draft.is_none() && self.commit.status().is_ok() {
            self.log(Level::Warn, "dropped without `close`, so its last records are not counted");
        }
    }
}
