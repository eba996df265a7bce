//! The seam between pinc and the file system. Storage says what it can do, and only this module
//! knows a file system by its name. Tests count and fail its calls here.

mod cache;
mod capabilities;
mod draft;
mod file;
mod lock;
mod lustre;
mod metadata;
mod mount;
mod posix;

use std::fmt::Debug;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use self::capabilities::{Capabilities, Identity, Striping};
pub(crate) use self::draft::keeping_previous;
pub use self::lock::Lock;
pub(crate) use self::lock::{FOREIGN, MUTEX, WRITERS};
pub use self::posix::Posix;

/// How a file is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// An existing file, for reading.
    Read,
    /// An existing file, for reading and writing.
    Write,
    /// The same, or else a new one. Nothing is emptied.
    Create,
    /// A file that does not exist yet.
    CreateNew,
}

/// A new, empty file that is to take the place of another.
#[derive(Debug)]
pub struct Replacement {
    /// Where it is for now.
    pub path: PathBuf,
    /// The file that it replaces, with all links followed.
    pub target: PathBuf,
    /// Its contents.
    pub storage: Box<dyn Storage>,
}

/// Files by name. Every method follows symbolic links.
pub trait FileSystem: Debug + Send + Sync {
    /// Opens the regular file that has this name now, whatever this host has cached. A new one
    /// gets the striping that is `wanted`, if that can be done.
    fn open(&self, path: &Path, access: Access, wanted: Striping) -> io::Result<Box<dyn Storage>>;

    /// Tries harder to forget what this host has cached about the names in `path`. If this host has
    /// `made` the file, it also prompts the other hosts to forget. Returns whether that file system
    /// caches names.
    fn forget(&self, path: &Path, made: bool) -> bool;

    /// Makes a file beside `path` with all its metadata. It fails if the file has hard links, if
    /// its name cannot be replaced, or if fewer than `room` bytes are free.
    fn prepare_replacement(
        &self,
        path: &Path,
        room: u64,
        wanted: Striping,
    ) -> io::Result<Replacement>;

    /// Makes a file beside `path` that can later be renamed to it. It fails where
    /// [`open`](Self::open) would fail to create `path`.
    fn prepare_draft(
        &self,
        path: &Path,
        access: Access,
        wanted: Striping,
    ) -> io::Result<Replacement>;

    /// Deletes the draft or replacement of `path` that a job has left. If that job is alive, only
    /// `Create` does so.
    fn remove_leftover(&self, path: &Path, access: Access);

    /// Renames a file atomically, and over another unless `access` is `CreateNew`.
    fn rename(&self, from: &Path, to: &Path, access: Access) -> io::Result<()>;

    /// Makes a file's name durable.
    fn sync_name(&self, path: &Path) -> io::Result<()>;

    /// Deletes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
}

/// An open file. Reads and writes may be short or interrupted, as the system calls are.
pub trait Storage: Debug + Send + Sync {
    /// What it can do.
    fn capabilities(&self) -> Capabilities;

    /// What tells it from other files.
    fn identity(&self) -> io::Result<Identity>;

    /// Whether `path` leads to this file still, or to another. It fails if it leads to none.
    fn is_at(&self, path: &Path) -> io::Result<bool>;

    /// Reads some bytes at `offset`; none at the end of the file.
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Writes some bytes at `offset`.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize>;

    /// The length of the file.
    fn length(&self) -> io::Result<u64>;

    /// Sets the length of the file, and frees the blocks beyond it.
    fn set_length(&self, len: u64) -> io::Result<()>;

    /// Reserves blocks, and leaves the length as it is.
    fn allocate(&self, offset: u64, len: u64) -> io::Result<()>;

    /// The first bytes from `offset` on that are no hole. Without holes, that is all the rest.
    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>>;

    /// Brings this host's writes to the server, where other hosts can see them.
    fn flush(&self) -> io::Result<()>;

    /// Drops this host's cached length and bytes, so that it sees what others have flushed.
    fn invalidate(&self) -> io::Result<()>;

    /// Lets the disk begin on these bytes, and does not wait. A later sync reports any failure.
    fn start_write_back(&self, _bytes: Range<u64>) {}

    /// Lets the page cache drop those of these bytes that have reached the disk.
    fn evict(&self, _bytes: Range<u64>) {}

    /// Makes all that was written durable.
    fn sync(&self) -> io::Result<()>;

    /// Takes or gives up an advisory lock. It never waits: `false` means that another open file
    /// holds the lock.
    fn lock(&self, bytes: Range<u64>, lock: Lock) -> io::Result<bool>;

    /// Whether another open file has a lock on any of these bytes.
    fn is_locked(&self, bytes: Range<u64>) -> io::Result<bool>;

    /// Closes the file; some file systems report a failed write only now.
    fn close(&mut self) -> io::Result<()>;
}
