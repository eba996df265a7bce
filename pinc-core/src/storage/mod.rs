//! The seam between pinc and the file system, so that tests can count and fail its calls.

mod draft;
mod lustre;
mod posix;

use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};

pub use self::posix::Posix;

/// How a file is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// An existing file, for reading.
    Read,
    /// An existing file, for reading and writing.
    Write,
    /// A new file, or an existing one that is emptied.
    Create,
    /// A file that does not exist yet.
    CreateNew,
}

/// What a file lies on, as far as it changes how best to use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// A disk whose writers run side by side once their blocks are allocated: ext4 and XFS.
    Extents,
    /// Any other disk, or memory.
    Local,
    /// Servers whose clients may cache stale bytes, as with NFS.
    Network,
    /// Striped servers whose clients see each other's writes, as with Lustre.
    Parallel,
}

impl Medium {
    pub(crate) const ALL: [Self; 4] = [Self::Extents, Self::Local, Self::Network, Self::Parallel];
}

/// How a file is spread over servers. A 0 is unknown, or is left to the file system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Striping {
    /// The bytes of a stripe, or else of a block.
    pub size: u64,
    /// The servers that take turns.
    pub count: u64,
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
    /// Opens a regular file. A new one gets the striping that is `wished`, if that can be done.
    fn open(&self, path: &Path, access: Access, wished: Striping) -> io::Result<Box<dyn Storage>>;

    /// Makes a file beside `path` with the same owner, mode and striping. It fails if that cannot stand
    /// in for the file: for hard links, or for want of room for its data and `more` bytes.
    fn prepare_replacement(&self, path: &Path, more: u64) -> io::Result<Replacement>;

    /// Makes a file beside `path` that can become what [`open`](Self::open) would create there.
    /// It fails where that would.
    fn prepare_draft(
        &self,
        path: &Path,
        access: Access,
        wished: Striping,
    ) -> io::Result<Replacement>;

    /// Renames a file atomically, and over another unless `access` is `CreateNew`.
    fn rename(&self, from: &Path, to: &Path, access: Access) -> io::Result<()>;

    /// Makes a file's name durable.
    fn sync_name(&self, path: &Path) -> io::Result<()>;

    /// Deletes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
}

/// An open file. Reads and writes may be short or interrupted, as the system calls are.
pub trait Storage: Debug + Send + Sync {
    /// Reads some bytes at `offset`; none at the end of the file.
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Writes some bytes at `offset`.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize>;

    /// The length of the file.
    fn length(&self) -> io::Result<u64>;

    /// Sets the length of the file.
    fn set_length(&self, len: u64) -> io::Result<()>;

    /// Reserves blocks, and leaves the length as it is.
    fn allocate(&self, offset: u64, len: u64) -> io::Result<()>;

    /// Makes all that was written durable.
    fn sync(&self) -> io::Result<()>;

    /// Forgets what this host has cached, so that it sees what others have synced.
    fn forget(&self) {}

    /// Whether `path` leads to this file still, or to another. It fails if it leads to none.
    fn is_at(&self, path: &Path) -> io::Result<bool>;

    /// Closes the file; some file systems report a failed write only now.
    fn close(&mut self) -> io::Result<()>;

    /// What the file lies on, and how.
    fn medium(&self) -> (Medium, Striping);
}
