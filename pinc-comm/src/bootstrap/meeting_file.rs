//! The file in which rank 0 notes where it listens.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use crate::os::random;

/// Its first line. A secret, the port and rank 0's names follow, one a line.
pub(super) const TITLE: &str = "pinc meeting point";
const LONGEST_FILE: u64 = 1 << 16;

/// A meeting file, which is locked while it is in use and removed afterwards.
#[derive(Debug)]
pub(super) struct MeetingFile {
    path: PathBuf,
    file: File,
}

impl MeetingFile {
    /// Replaces what an earlier job has left, but nothing else.
    pub(super) fn post(path: &Path, text: &str) -> io::Result<Self> {
        let lock = |file: &File| flock(file, FlockOperation::NonBlockingLockExclusive);
        match read(path) {
            Ok((_, old)) if !old.is_empty() && !old.starts_with(TITLE) => {
                return Err(io::Error::other("the file exists, and is not a meeting point"));
            }
            Ok((old, _)) if lock(&old) == Err(Errno::WOULDBLOCK) => {
                return Err(io::Error::other("another job is meeting there"));
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let draft = path.with_file_name(format!(".pinc-{:x}", u128::from_ne_bytes(random()?)));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        let mut this = Self { path: draft, file };
        // Not every file system has locks.
        let _ = lock(&this.file);
        this.file.write_all(text.as_bytes())?;
        // Closing a copy pushes the text to an NFS server, without the wait of an fsync.
        drop(this.file.try_clone()?);
        fs::rename(&this.path, path)?;
        this.path = path.into();
        Ok(this)
    }
}

impl Drop for MeetingFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Only this user's own files say where to go.
pub(super) fn read(path: &Path) -> io::Result<(File, String)> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let facts = file.metadata()?;
    if !facts.is_file() || facts.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("it is not a plain file of this user"));
    }
    let mut bytes = Vec::new();
    (&file).take(LONGEST_FILE).read_to_end(&mut bytes)?;
    Ok((file, String::from_utf8_lossy(&bytes).into()))
}
