//! An open file, with its modes known at run time. [`Schema`](crate::Schema) and
//! [`File`](crate::File) are thin typed wrappers around it.
//!
//! Its [`Model`] has dimensions, variables and attributes, and its requests select by index. Where
//! and how a value is stored is the business of its [`Container`].
//!
//! No method returns early on one rank alone while others would wait for it: a rank's own error
//! is carried through the collective steps, and returned at the end.

mod container;
mod define;
mod draft;
pub(crate) mod identity;
mod profiled;
mod records;
mod requests;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use pinc_comm::World;
use pinc_comm::internal::{Level, Session, log};

pub use self::container::{Block, Facts};
pub(crate) use self::container::{Container, Strings};
pub(crate) use self::draft::Draft;
pub(crate) use self::profiled::Opener;
pub use self::records::Appended;
use crate::Error;
use crate::error::{Result, ensure};
use crate::format::{Format, Header, Spacing};
use crate::hints::Hints;
use crate::plan::Direction;
use crate::storage::{Access, FileSystem};
use crate::transfer::Io;

pub(crate) type Dataset = dyn Container;

/// What each rank has once all have proven that they have one file.
pub(crate) struct Opened {
    pub(crate) path: PathBuf,
    pub(crate) access: Access,
    pub(crate) file_system: Arc<dyn FileSystem>,
    pub(crate) io: Io,
    /// Where the file really is, if it is created atomically.
    pub(crate) draft: Option<Draft>,
    pub(crate) hints: Hints,
    /// That of a file that is created. Else it tells only which container the file has.
    pub(crate) format: Format,
    pub(crate) fill: Option<bool>,
}

/// What an open file has in any container.
#[derive(Debug)]
pub(crate) struct Model {
    /// The file's ranks, on a channel of its own. A call holds its own handle, so that it can
    /// change the dataset between its steps.
    pub(crate) world: Arc<World>,
    /// As the user gave it, for messages.
    pub(crate) path: PathBuf,
    pub(crate) hints: Hints,
    pub(crate) writable: bool,
    /// Its record count includes this rank's independent writes.
    pub(crate) header: Header,
    /// In define mode, the header that the file has.
    pub(crate) stored: Option<Header>,
}

impl Model {
    pub(crate) fn new(
        session: &Session<'_>,
        path: PathBuf,
        (access, fill): (Access, Option<bool>),
        hints: Hints,
        mut header: Header,
    ) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(1);
        header.owner = OPENED.fetch_add(1, Ordering::Relaxed);
        header.set_fill(fill == Some(true));
        if (fill, access) == (None, Access::Write) {
            header.vars.iter_mut().for_each(|var| var.fill = var.has_fill_value());
        }
        Self {
            world: Arc::new(session.open_channel(&path.to_string_lossy())),
            path,
            hints,
            writable: access != Access::Read,
            stored: matches!(access, Access::Create | Access::CreateNew).then(|| header.clone()),
            header,
        }
    }

    /// The file is dropped unclosed. The ranks that still need this one get an error.
    pub(crate) fn abandon(&self) {
        let how = if std::thread::panicking() { "panicked with" } else { "dropped" };
        let (rank, path) = (self.world.job_rank(), self.path.display());
        // A failure of the job is the likely cause, and the other ranks may not know of it.
        let why = self.world.job_failure().map_or(String::new(), |it| format!(", after: {it}"));
        let cause = crate::error::error!(RankLost, "rank {rank} {how} {path} unclosed{why}");
        self.world.abort(&pinc_comm::Error::new(pinc_comm::ErrorKind::RankLost, cause.to_string()));
    }

    pub(crate) fn spacing(&self) -> Spacing {
        self.hints.spacing.clone()
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        ensure!(self.writable, ReadOnly, "the file is open for reading only");
        Ok(())
    }

    /// The most records that the file can grow to.
    pub(crate) fn most_records(&self) -> u64 {
        self.header.most_records()
    }

    /// Adds to an error what was being done to this file.
    pub(crate) fn context(&self, doing: impl Display) -> impl FnOnce(Error) -> Error {
        move |error| error.during_on(doing, &self.path)
    }

    /// Adds to an error which variable was being read or written.
    pub(crate) fn about(&self, direction: Direction, var: usize) -> impl FnOnce(Error) -> Error {
        move |error| {
            let doing = if direction == Direction::Write { "writing" } else { "reading" };
            self.context(format_args!("{doing} {} in", self.header.vars[var].name))(error)
        }
    }

    pub(crate) fn log(&self, level: Level, message: impl Display) {
        log(level, self.world.job_rank(), format_args!("{}: {message}", self.path.display()));
    }
}
