//! A file that is to take another's place, while it still has a name of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinc_comm::internal::Session;

use crate::storage::{Access, FileSystem, keeping_previous};
use crate::transfer::announce_status;
use crate::{Error, Result};

/// Dropping it deletes the file. Any rank's does, since rank 0 may be the one that was lost.
#[derive(Debug)]
pub(crate) struct Draft {
    file_system: Arc<dyn FileSystem>,
    path: PathBuf,
    /// The name that it is to get, which only rank 0 knows.
    target: PathBuf,
    access: Access,
    /// Whether the file that it replaces stays, under another name.
    pub(crate) keeps_previous: bool,
    /// `None` once it is no longer this process's to delete. A forked child's copy never is.
    owner: Option<u32>,
}

impl Draft {
    pub(crate) fn new(
        file_system: Arc<dyn FileSystem>,
        path: PathBuf,
        target: PathBuf,
        access: Access,
    ) -> Self {
        Self {
            file_system,
            path,
            target,
            access,
            keeps_previous: false,
            owner: Some(std::process::id()),
        }
    }

    /// Another rank's view of rank 0's.
    pub(crate) fn of_root(file_system: Arc<dyn FileSystem>, path: PathBuf) -> Self {
        Self::new(file_system, path, PathBuf::new(), Access::Create)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn keep(&mut self) {
        self.owner = None;
    }

    /// Rank 0's part, as are the next two.
    pub(crate) fn take_name(&self) -> Result<()> {
        let rename = || self.file_system.rename(&self.path, &self.target, self.access);
        let keeps = self.keeps_previous && self.access == Access::Create;
        Ok(if keeps { keeping_previous(&self.target, rename) } else { rename() }?)
    }

    pub(crate) fn sync_name(&self) -> Result<()> {
        Ok(self.file_system.sync_name(&self.target)?)
    }

    /// Ends a good `close`: the draft, if there is one, gets its name. Collective.
    pub(crate) fn conclude(
        draft: &mut Option<Self>,
        session: &Session<'_>,
        durable: bool,
    ) -> Result<()> {
        let Some(draft) = draft else { return Ok(()) };
        // It is whole now, and worth keeping whatever happens next.
        draft.keep();
        announce_status(session, || draft.publish(durable))
    }

    fn publish(&self, durable: bool) -> Result<()> {
        self.take_name().map_err(|error: Error| {
            let doing = match self.path.exists() {
                true => format!("the file is whole, but keeps the name {}", self.path.display()),
                false if error.raw_os_error().is_none() && self.keeps_previous => {
                    "the file is in place".into()
                }
                false => "its draft is gone; is another job writing it too?".into(),
            };
            error.during(doing)
        })?;
        let synced = if durable { self.sync_name() } else { Ok(()) };
        synced
            .map_err(|error| error.during("the file is in place, but its name may not be durable"))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.owner == Some(std::process::id()) {
            let _ = self.file_system.remove(&self.path);
        }
    }
}
