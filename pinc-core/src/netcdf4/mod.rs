//! The container of netCDF-4. pinc-hdf5 knows its bytes, and this module its ranks.
//!
//! A variable that lies in one piece is moved as a classic one is. All others go through [`chunks`].

mod access;
mod blocks;
mod catalog;
mod chunks;
mod commit;
mod container;
mod define;
mod open;
mod place;
mod strings;
mod truncate;
mod view;

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use pinc_hdf5::Cause;

use self::chunks::{Chunked, Store};
use self::commit::Commits;
pub(crate) use self::open::{empty_file, examine, is_hdf5};
use crate::dataset::{Draft, Model};
use crate::storage::FileSystem;
use crate::transfer::Io;
use crate::{Error, ErrorKind};

#[derive(Debug)]
pub(crate) struct Netcdf4 {
    model: Model,
    /// The path as it is safe to use after a change of folder.
    absolute_path: PathBuf,
    /// Where the file really is, if it is created atomically.
    draft: Option<Draft>,
    file_system: Arc<dyn FileSystem>,
    io: Io,
    /// Threads that read share the lock. In a file that is open for reading, only `sync` takes it
    /// exclusively.
    store: RwLock<Store>,
    commits: Commits,
    /// Why an atomic file is given up.
    poisoned: OnceLock<Error>,
    /// Whether a rank may read by itself after any collective call.
    expects_independent: bool,
    /// Whether this rank has written to the file by itself since the ranks last met.
    wrote_alone: AtomicBool,
    /// Whether it has made a dimension longer by itself since they last agreed on the lengths.
    grew_alone: bool,
    /// Collective reads take `&self`; this keeps the steps of two threads' calls apart.
    reading: Mutex<()>,
    /// The process that opened the file. A forked child leaves the file alone.
    process: u32,
    closed: bool,
}

impl Netcdf4 {
    fn store(&self) -> RwLockReadGuard<'_, Store> {
        self.store.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn store_mut(&self) -> RwLockWriteGuard<'_, Store> {
        self.store.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn chunked(&self) -> Chunked<'_> {
        let replicates = self.expects_independent && self.world.size() > 1;
        Chunked { model: &self.model, io: &self.io, replicates }
    }
}

impl Deref for Netcdf4 {
    type Target = Model;

    fn deref(&self) -> &Model {
        &self.model
    }
}

impl DerefMut for Netcdf4 {
    fn deref_mut(&mut self) -> &mut Model {
        &mut self.model
    }
}

impl Drop for Netcdf4 {
    /// Never waits for a rank.
    fn drop(&mut self) {
        if !self.closed {
            self.salvage();
            self.abandon();
        }
    }
}

#[doc(hidden)]
impl From<pinc_hdf5::Error> for Error {
    fn from(pinc_hdf5::Error { cause, message }: pinc_hdf5::Error) -> Self {
        match cause {
            Cause::Damaged => {
                Self::new(ErrorKind::Damaged, format!("the file is damaged: {message}"))
            }
            Cause::Truncated => Self::new(ErrorKind::Truncated, message),
            Cause::Unsupported => Self::new(ErrorKind::Unsupported, message),
            Cause::Filter => Self::new(ErrorKind::UnknownFilter, message),
            Cause::TooLarge => Self::new(ErrorKind::TooLarge, message),
            Cause::Memory => Self::out_of_memory("its chunks or metadata").during(message),
            // The file's own errors travel inside.
            Cause::Io(error) => error.downcast().unwrap_or_else(Self::from),
        }
    }
}
