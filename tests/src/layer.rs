//! The real file system behind a test's own view of it.

use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinc_core::Options;
use pinc_core::internal::{Access, FileSystem, Posix, Replacement, Storage, Striping};

/// A kind of call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Operation {
    Open,
    Read,
    Write,
    Length,
    SetLength,
    Allocate,
    Sync,
    Close,
    Rename,
    SyncName,
}

/// Methods of `Storage` that a double leaves to the file in this field.
macro_rules! forward {
    ($file:tt: $($method:ident),*) => { $($crate::layer::forward!($file, $method);)* };
    ($file:tt, identity) => { $crate::layer::forward!($file, identity() -> pinc_core::internal::Identity); };
    ($file:tt, is_at) => { $crate::layer::forward!($file, is_at(path: &Path) -> bool); };
    ($file:tt, length) => { $crate::layer::forward!($file, length() -> u64); };
    ($file:tt, set_length) => { $crate::layer::forward!($file, set_length(len: u64) -> ()); };
    ($file:tt, allocate) => { $crate::layer::forward!($file, allocate(offset: u64, len: u64) -> ()); };
    ($file:tt, next_data) => { $crate::layer::forward!($file, next_data(offset: u64) -> Option<Range<u64>>); };
    ($file:tt, lock) => { $crate::layer::forward!($file, lock(bytes: Range<u64>, lock: pinc_core::internal::Lock) -> bool); };
    ($file:tt, is_locked) => { $crate::layer::forward!($file, is_locked(bytes: Range<u64>) -> bool); };
    ($file:tt, $method:ident) => { $crate::layer::forward!($file, $method() -> ()); };
    ($file:tt, $method:ident($($name:ident: $type:ty),*) -> $result:ty) => {
        fn $method(&self, $($name: $type),*) -> io::Result<$result> {
            self.$file.$method($($name),*)
        }
    };
}

pub(crate) use forward;

/// One rank's view.
pub(crate) trait Layer: Debug + Send + Sync + Sized + 'static {
    /// Stands between pinc and a file that has just been opened.
    fn wrap(&self, file: Box<dyn Storage>, path: &Path, wished: Striping) -> Box<dyn Storage>;

    /// Comes before a call that takes a name, and may fail it.
    fn before(&self, _: Operation, _: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Where a path leads for this rank.
    fn resolve(&self, path: &Path) -> PathBuf {
        path.into()
    }

    fn into_options(self) -> Options {
        Options::new().file_system(Arc::new(Layered(self)))
    }
}

#[derive(Debug)]
struct Layered<L>(L);

impl<L: Layer> FileSystem for Layered<L> {
    fn open(&self, path: &Path, access: Access, wished: Striping) -> io::Result<Box<dyn Storage>> {
        self.0.before(Operation::Open, path)?;
        Ok(self.0.wrap(Posix.open(&self.0.resolve(path), access, wished)?, path, wished))
    }

    fn forget(&self, path: &Path, made: bool) -> bool {
        Posix.forget(path, made)
    }

    fn prepare_replacement(
        &self,
        path: &Path,
        room: u64,
        wished: Striping,
    ) -> io::Result<Replacement> {
        let new = Posix.prepare_replacement(path, room, wished)?;
        Ok(Replacement { storage: self.0.wrap(new.storage, &new.path, wished), ..new })
    }

    fn remove_leftover(&self, path: &Path, access: Access) {
        Posix.remove_leftover(path, access);
    }

    fn prepare_draft(
        &self,
        path: &Path,
        access: Access,
        wished: Striping,
    ) -> io::Result<Replacement> {
        self.0.before(Operation::Open, path)?;
        let new = Posix.prepare_draft(path, access, wished)?;
        Ok(Replacement { storage: self.0.wrap(new.storage, &new.path, wished), ..new })
    }

    fn rename(&self, from: &Path, to: &Path, access: Access) -> io::Result<()> {
        self.0.before(Operation::Rename, from).and_then(|()| Posix.rename(from, to, access))
    }

    /// Tests need to see a sync, but not to wait for it.
    fn sync_name(&self, path: &Path) -> io::Result<()> {
        self.0.before(Operation::SyncName, path)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        Posix.remove(path)
    }
}

/// A host with a disk of its own: it finds each file in another folder.
#[derive(Debug)]
pub struct Detour(PathBuf);

impl Detour {
    /// Options for a rank of that host.
    pub fn to(folder: &Path) -> Options {
        Self(folder.into()).into_options()
    }
}

impl Layer for Detour {
    fn wrap(&self, file: Box<dyn Storage>, _: &Path, _: Striping) -> Box<dyn Storage> {
        file
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.0.join(path.file_name().unwrap())
    }
}
