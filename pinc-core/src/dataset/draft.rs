//! A file that is created atomically, while it still has a name of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::storage::{Access, FileSystem};
use crate::{Error, Result};

/// Dropping it deletes the file. Any rank's does, since rank 0 may be the one that was lost.
#[derive(Debug)]
pub(super) struct Draft {
    file_system: Arc<dyn FileSystem>,
    path: PathBuf,
    /// The name that it is to get, which only rank 0 knows.
    target: PathBuf,
    access: Access,
    /// `None` once it is no longer this process's to delete. A forked child's copy never is.
    owner: Option<u32>,
}

impl Draft {
    pub(super) fn new(
        file_system: Arc<dyn FileSystem>,
        path: PathBuf,
        target: PathBuf,
        access: Access,
    ) -> Self {
        Self { file_system, path, target, access, owner: Some(std::process::id()) }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn keep(&mut self) {
        self.owner = None;
    }

    /// Gives the file, which is whole, its name. Rank 0's part.
    pub(super) fn publish(&self, durable: bool) -> Result<()> {
        let Self { file_system, path, target, .. } = self;
        file_system.rename(path, target, self.access).map_err(|error| {
            Error::from(error).during(match path.exists() {
                true => format!("the file is whole, but keeps the name {}", path.display()),
                false => "its draft is gone; is another job writing it too?".into(),
            })
        })?;
        let doubt = "the file is in place, but its name may not be durable";
        let synced = if durable { file_system.sync_name(target) } else { Ok(()) };
        synced.map_err(|error| Error::from(error).during(doubt))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.owner == Some(std::process::id()) {
            let _ = self.file_system.remove(&self.path);
        }
    }
}
