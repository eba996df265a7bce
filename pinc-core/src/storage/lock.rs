//! Advisory locks that belong to an open file. They lie far beyond any data, so they never meet
//! those of MPI-IO.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

const FIRST: u64 = 1 << 62;
/// pinc never locks this byte, so a lock on it is another program's, on the whole file.
pub(crate) const FOREIGN: Range<u64> = FIRST..FIRST + 1;
/// Held while a writer does what another must not disturb.
pub(crate) const MUTEX: Range<u64> = FIRST + 2..FIRST + 3;
/// Shared by all that write over NFS.
pub(super) const EXACT: Range<u64> = FIRST + 4..FIRST + 5;
/// Each group that has the file open for writing holds one of these bytes.
pub(crate) const WRITERS: Range<u64> = FIRST + 6..FIRST + (1 << 60);

/// The kind of lock to take on a range of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// A lock that others may hold too.
    Shared,
    /// A lock that no one else may hold.
    Exclusive,
    /// No lock.
    Release,
}

/// Gives the type of lock that the call has left in its argument.
fn fcntl(file: &File, command: i32, bytes: Range<u64>, kind: i32) -> io::Result<i32> {
    let mut lock = libc::flock {
        l_type: kind as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: bytes.start as i64,
        l_len: (bytes.end - bytes.start) as i64,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and these commands take a pointer to a `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock.l_type.into()),
    }
}

pub(super) fn set(file: &File, bytes: Range<u64>, lock: Lock) -> io::Result<bool> {
    let kind = match lock {
        Lock::Shared => libc::F_RDLCK,
        Lock::Exclusive => libc::F_WRLCK,
        Lock::Release => libc::F_UNLCK,
    };
    match fcntl(file, libc::F_OFD_SETLK, bytes, kind) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
            Ok(false)
        }
        result => result.map(|_| true),
    }
}

pub(super) fn is_held(file: &File, bytes: Range<u64>) -> io::Result<bool> {
    // A length of 0 would mean all the rest of the file.
    Ok(!bytes.is_empty() && fcntl(file, libc::F_OFD_GETLK, bytes, libc::F_WRLCK)? != libc::F_UNLCK)
}
