//! Files by name, through the operating system.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::fs::{StatxAttributes, StatxFlags, renameat_with, statvfs, statx, utimensat};
use rustix::io::Errno;

use super::file::PosixFile;
use super::{Access, FileSystem, Replacement, Storage, Striping, WRITERS};
use super::{cache, draft, lustre, metadata, mount};

/// Where locks do not tell whether a draft's job is alive, it is taken for dead after this long
/// without a write.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// The real file system.
#[derive(Clone, Copy, Debug)]
pub struct Posix;

/// A new file gets the `mode`, and Lustre's `layout` if there is one.
fn open(path: &Path, access: Access, mode: u32, layout: Option<&[u8]>) -> io::Result<PosixFile> {
    pinc_comm::internal::reserve_standard_descriptors();
    let (mut options, writable) = (OpenOptions::new(), access != Access::Read);
    options.read(true).write(writable).mode(mode);
    options.create(access == Access::Create).create_new(access == Access::CreateNew);
    if let Some(layout) = layout {
        let file = options.custom_flags(lustre::DELAY_LAYOUT).open(path)?;
        if lustre::set_layout(&file, layout).is_ok() {
            return PosixFile::new(file, writable);
        }
        // The file has a layout already, or gets the folder's when it is opened again.
        options.create_new(false);
    }
    // Opening a pipe would wait for its other end. But a lease on a file is worth waiting for.
    let file = match options.custom_flags(OFlags::NONBLOCK.bits() as i32).open(path) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            options.custom_flags(0).open(path)
        }
        opened => opened,
    };
    PosixFile::new(file?, writable)
}

/// Opens a file, and again if a cached name may have misled this host.
fn open_current(path: &Path, access: Access, wanted: Striping) -> io::Result<PosixFile> {
    let creates = matches!(access, Access::Create | Access::CreateNew);
    let layout = creates.then(|| lustre::layout_for(path, None, wanted)).flatten();
    let attempt = || open(path, access, 0o666, layout.as_deref());
    // Any other failure of the check says nothing about the file.
    let is_lost =
        |kind| matches!(kind, io::ErrorKind::NotFound | io::ErrorKind::StaleNetworkFileHandle);
    let is_current = |file: &PosixFile| {
        access == Access::CreateNew
            || file.capabilities().coherent
            || file.is_at(path).unwrap_or_else(|error| !is_lost(error.kind()))
    };
    match attempt().map_err(|error| (Errno::from_io_error(&error), error)) {
        Ok(file) if is_current(&file) => return Ok(file),
        Err((Some(Errno::NOENT), _)) => cache::revalidate(path, false),
        Ok(_) | Err((Some(Errno::STALE | Errno::EXIST), _)) => cache::revalidate(path, true),
        Err((_, error)) => return Err(error),
    }
    // Until it expires, another process's listing can bring GlusterFS's old name back.
    let started = Instant::now();
    loop {
        let file = attempt()?;
        if is_current(&file) {
            return Ok(file);
        }
        if started.elapsed() > cache::GLUSTER_LIFETIME {
            let why = "this host finds only an earlier file of that name, which has been replaced";
            return Err(io::Error::new(io::ErrorKind::StaleNetworkFileHandle, why));
        }
        thread::sleep(started.elapsed().min(cache::GLUSTER_LIFETIME / 10));
        cache::revalidate(path, true);
    }
}

/// A new file beside `target`, with the metadata of the `old` one there. Unless it must be
/// `exact`, it may have another owner.
fn beside(
    target: PathBuf,
    old: Option<&File>,
    wanted: Striping,
    exact: bool,
) -> io::Result<Replacement> {
    let (path, layout) = (draft::new_name(&target)?, lustre::layout_for(&target, old, wanted));
    let mode = if old.is_some() { 0o600 } else { 0o666 };
    let new = open(&path, Access::CreateNew, mode, layout.as_deref()).and_then(|new| {
        if let Some(old) = old {
            metadata::copy_owner(old, new.file()?)
                .or_else(|it| if exact { Err(it) } else { Ok(()) })?;
            metadata::copy_rights(old, new.file()?)?;
        }
        Ok(new)
    });
    let storage = Box::new(new.inspect_err(|_| draft::remove(&path))?);
    Ok(Replacement { path, target, storage })
}

/// Fails as a rename over `target` would, where that can be foreseen.
fn check_replaceable(target: &Path) -> io::Result<()> {
    let found = statx(CWD, target, AtFlags::empty(), StatxFlags::UID)?;
    let (folder, user) = (target.with_file_name(".").metadata()?, rustix::process::geteuid());
    let is_sticky = Mode::from_raw_mode(folder.mode()).contains(Mode::SVTX);
    let refuse = |errno: Errno, why| Err(io::Error::new(errno.kind(), why));
    if found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) {
        return refuse(Errno::BUSY, "the file is a mount point, so no other can take its name");
    }
    if is_sticky && ![0, found.stx_uid, folder.uid()].contains(&user.as_raw()) {
        return refuse(
            Errno::PERM,
            "the folder is sticky, so only the file's owner can replace it",
        );
    }
    Ok(())
}

impl FileSystem for Posix {
    fn open(&self, path: &Path, access: Access, wanted: Striping) -> io::Result<Box<dyn Storage>> {
        Ok(Box::new(open_current(path, access, wanted)?))
    }

    fn forget(&self, path: &Path, made: bool) -> bool {
        let target = draft::target(path).or_else(|_| std::path::absolute(path)).unwrap_or_default();
        let open = |folder| OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(folder);
        let folder = || target.ancestors().skip(1).find_map(|it| open(it).ok());
        let is_cached = |file: File| mount::describe(&file).is_ok_and(|(_, can)| !can.coherent);
        if !folder().is_some_and(is_cached) {
            return false;
        }
        if made {
            // NFS keeps a folder's names until its time changes, and that clock ticks coarsely.
            let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
            let times = Timestamps { last_access: now, last_modification: now };
            let _ = utimensat(CWD, path.with_file_name("."), &times, AtFlags::empty());
        }
        cache::revalidate(path, true);
        true
    }

    fn prepare_replacement(
        &self,
        path: &Path,
        room: u64,
        wanted: Striping,
    ) -> io::Result<Replacement> {
        let target = fs::canonicalize(path)?;
        let old = File::open(&target)?;
        if old.metadata()?.nlink() > 1 {
            return Err(io::Error::new(io::ErrorKind::TooManyLinks, "the file has hard links"));
        }
        check_replaceable(&target)?;
        draft::find(&target).inspect(|earlier| draft::remove(earlier));
        if statvfs(&target).is_ok_and(|space| space.f_bavail.saturating_mul(space.f_frsize) < room)
        {
            return Err(io::Error::other("there is no room for a copy"));
        }
        beside(target, Some(&old), wanted, true)
    }

    fn prepare_draft(
        &self,
        path: &Path,
        access: Access,
        wanted: Striping,
    ) -> io::Result<Replacement> {
        let old = match open_current(path, Access::Write, Striping::default()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            _ if access == Access::CreateNew => None,
            opened => Some(opened?),
        };
        if access == Access::CreateNew && path.symlink_metadata().is_ok() {
            return Err(Errno::EXIST.into());
        }
        let target = draft::target(path)?;
        old.iter().try_for_each(|_| check_replaceable(&target))?;
        beside(target, old.as_ref().map(PosixFile::file).transpose()?, wanted, false)
    }

    fn remove_leftover(&self, path: &Path, access: Access) {
        let Some(draft) = draft::target(path).ok().and_then(|it| draft::find(&it)) else { return };
        let is_dead = |file: PosixFile| {
            let silence = file.file()?.metadata()?.modified()?.elapsed().unwrap_or_default();
            Ok(!file.is_locked(WRITERS)? && (file.capabilities().locks || silence > ABANDONED))
        };
        let is_gone = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
        if access == Access::Create
            || open(&draft, Access::Read, 0, None).and_then(is_dead).unwrap_or_else(is_gone)
        {
            draft::remove(&draft);
        }
    }

    fn rename(&self, from: &Path, to: &Path, access: Access) -> io::Result<()> {
        let renamed = match access {
            Access::CreateNew => match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
                // NFS and Lustre lack that flag, but a link does not replace a file either.
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                    fs::hard_link(from, to).map(|()| _ = fs::remove_file(from))
                }
                renamed => renamed.map_err(Into::into),
            },
            _ => fs::rename(from, to),
        };
        // A draft that keeps its name is whole, and no leftover.
        draft::release(from);
        renamed
    }

    fn sync_name(&self, path: &Path) -> io::Result<()> {
        use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, Unsupported};
        let sync = |path: PathBuf| File::open(path.with_file_name("."))?.sync_all();
        draft::target(path).and_then(sync).or_else(|error| match error.kind() {
            // The folder has moved or may not be read, or the file system has no such call.
            NotFound | PermissionDenied | InvalidInput | Unsupported => Ok(()),
            _ => Err(error),
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::canonicalize(path).and_then(fs::remove_file).map(|()| draft::release(path))
    }
}
