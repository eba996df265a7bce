//! A reader's watch for a move of the data in place, which would give it other values than it asks for.
//!
//! Such a move first appends its journal, and leaves a longer file. So after each read, a look at the
//! length is enough, and the header is read again only if that has changed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::other_writers::lease;
use super::{Classic, header};
use crate::ErrorKind;
use crate::error::error;
use crate::transfer::Status;

#[derive(Debug)]
pub(super) struct Watch {
    /// The file's length when its variables were last known to be in their places.
    len: AtomicU64,
    /// On a shared file system, the next look is due this many milliseconds after `opened`.
    due: AtomicU64,
    opened: Instant,
}

impl Watch {
    pub(super) fn new(file_len: u64) -> Self {
        Self { len: file_len.into(), due: 0.into(), opened: Instant::now() }
    }

    fn is_due(&self) -> bool {
        let now = self.opened.elapsed();
        let next =
            |due| (now.as_millis() as u64 >= due).then(|| (now + lease(true)).as_millis() as u64);
        self.due.fetch_update(Relaxed, Relaxed, next).is_ok()
    }
}

impl Classic {
    /// Ends a read that has this `status`. No data moves while another handle can write. Local.
    #[inline]
    pub(super) fn check_unmoved(&self, status: Status) -> Status {
        status?;
        if self.writable || (self.io.tuning.site.storage.shared && !self.watch.is_due()) {
            return Ok(());
        }
        let len = self.io.length()?;
        if len == self.watch.len.load(Relaxed) { Ok(()) } else { self.compare_places(len) }
    }

    #[cold]
    fn compare_places(&self, len: u64) -> Status {
        self.io.invalidate();
        let (now, _) = header::read(&self.io).map_err(|error| match error.kind() {
            ErrorKind::Io => error,
            _ => error!(Stale, "the file has changed since it was opened: {error}"),
        })?;
        header::check_extends(&now, &self.header)?;
        self.watch.len.store(len, Relaxed);
        Ok(())
    }
}
