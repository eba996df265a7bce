//! Flushes and invalidates a host's caches of names, lengths and bytes.
//!
//! The kernel's caches obey `fadvise` and a forced `statx`. GlusterFS's client has its own behind
//! them, which obey neither, and hold for a second:
//!
//! | It caches | Until |
//! |---|---|
//! | writes, even past `close` | it is asked for the file's attributes |
//! | attributes | a read or an `fsync` reaches the server |
//! | all bytes of a file of up to 64 KiB | this host changes the file, or lists its folder |
//! | names | this host lists the folder |

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{Advice, AtFlags, CWD, FallocateFlags, StatxFlags, fadvise, fallocate, statx};
use rustix::io::Errno;

use super::mount::{self, Kind};

const GLUSTER_SMALL_FILE: u64 = 64 << 10;
/// By then, both GlusterFS and the kernel have let go of what they had cached.
pub(super) const GLUSTER_LIFETIME: Duration = Duration::from_secs(2);
/// No cache is wrong about a file that has not changed for this many seconds. Most of it allows
/// for the hosts' clocks.
const SETTLED: i64 = 60;

pub(super) fn fetch_attributes(file: &File) -> io::Result<()> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC;
    Ok(statx(file, "", flags, StatxFlags::BASIC_STATS).map(drop)?)
}

fn drop_pages(file: &File) {
    let _ = fadvise(file, 0, None, Advice::DontNeed);
}

pub(super) fn flush(file: &File, kind: Kind) -> io::Result<()> {
    if kind != Kind::Gluster {
        return file.sync_data();
    }
    // This waits for the server, but not for its disk. A failed write shows at any `close`.
    fetch_attributes(file)?;
    close(file.try_clone()?)
}

/// Drops the cached bytes and attributes. On GlusterFS, that is cheaper if this host `may_change`
/// the file.
pub(super) fn invalidate(file: &File, kind: Kind, may_change: bool) -> io::Result<()> {
    drop_pages(file);
    if kind != Kind::Gluster {
        return fetch_attributes(file);
    }
    if may_change {
        let _ = fallocate(file, FallocateFlags::KEEP_SIZE, 0, 1);
    }
    if file.metadata()?.len() > if may_change { 0 } else { GLUSTER_SMALL_FILE } {
        file.read_at(&mut [0], 0)?;
    } else {
        file.sync_data()?;
    }
    fetch_attributes(file)?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    if !may_change && now - file.metadata()?.ctime() < SETTLED {
        list_up_to(&fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?);
        fetch_attributes(file)?;
    }
    drop_pages(file);
    Ok(())
}

/// Lists a folder as far as this name in it, or until GlusterFS's caches have expired anyway.
fn list_up_to(path: &Path) {
    let (started, mut entries) = (Instant::now(), fs::read_dir(path.with_file_name(".")));
    let _found = entries.iter_mut().flatten().flatten().any(|entry| {
        Some(&*entry.file_name()) == path.file_name() || started.elapsed() > GLUSTER_LIFETIME
    });
    // After a race with a rename, the server goes on listing the old file under this name. This call
    // reaches the server, which has lost that file, and so the kernel looks the name up anew.
    let _ = rustix::fs::statfs(path);
}

/// Has the kernel check the folders of `path`. It then drops the names of those that have changed.
/// On GlusterFS that does not suffice, and they are listed if this is to be `thorough`.
pub(super) fn revalidate(path: &Path, thorough: bool) {
    let given = std::path::absolute(path).ok();
    let resolved = fs::canonicalize(path).ok().filter(|it| Some(it) != given.as_ref());
    for path in given.iter().chain(&resolved) {
        for name in Vec::from_iter(path.ancestors()).into_iter().rev() {
            let Some(folder) = name.parent() else { continue };
            let _ = statx(CWD, folder, AtFlags::STATX_FORCE_SYNC, StatxFlags::BASIC_STATS);
            let kind = || File::open(folder).and_then(|folder| mount::describe(&folder));
            if thorough && kind().is_ok_and(|(kind, _)| kind == Kind::Gluster) {
                list_up_to(name);
            }
        }
    }
}

/// A close flushes too, and may fail for that.
pub(super) fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor was just given up by its owner, and is not used again.
    match unsafe { rustix::io::try_close(file.into_raw_fd()) } {
        // Linux has closed it all the same.
        Err(Errno::INTR) => Ok(()),
        result => Ok(result?),
    }
}
