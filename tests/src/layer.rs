//! The real file system behind a test's own view of it.

use std::fmt::Debug;
use std::io;
use std::path::Path;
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

/// One rank's view.
pub(crate) trait Layer: Debug + Send + Sync + Sized + 'static {
    /// Stands between pinc and a file that has just been opened.
    fn wrap(&self, file: Box<dyn Storage>, path: &Path, wished: Striping) -> Box<dyn Storage>;

    /// Comes before a call that takes a name, and may fail it.
    fn before(&self, _: Operation, _: &Path) -> io::Result<()> {
        Ok(())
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
        Ok(self.0.wrap(Posix.open(path, access, wished)?, path, wished))
    }

    fn prepare_replacement(&self, path: &Path, more: u64) -> io::Result<Replacement> {
        let new = Posix.prepare_replacement(path, more)?;
        Ok(Replacement { storage: self.0.wrap(new.storage, &new.path, Striping::default()), ..new })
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
