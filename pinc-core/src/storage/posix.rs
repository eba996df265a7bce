//! Storage through the operating system.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Advice, AtFlags, CWD, FallocateFlags, OFlags, RenameFlags, StatxFlags};
use rustix::fs::{fadvise, fallocate, fcntl_setfl, fstatfs, renameat_with, statfs, statvfs, statx};
use rustix::io::Errno;

use super::{Access, FileSystem, Medium, Replacement, Storage, Striping, draft, lustre};

/// The real file system.
#[derive(Clone, Copy, Debug)]
pub struct Posix;

/// `None` once closed.
#[derive(Debug)]
struct PosixFile(Option<File>);

fn options(access: Access) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(access != Access::Read).create_new(access == Access::CreateNew);
    options.create(access == Access::Create).truncate(access == Access::Create);
    options
}

fn open_striped(options: &mut OpenOptions, path: &Path, wished: Striping) -> io::Result<File> {
    // Opening a pipe would wait for its other end.
    let flags = OFlags::NONBLOCK.bits() as i32;
    let is_lustre = |folder| statfs(folder).is_ok_and(|it| it.f_type as u32 == lustre::MAGIC);
    if wished != Striping::default() && is_lustre(path.with_file_name(".")) {
        let file = options.custom_flags(flags | lustre::DELAY_LAYOUT).open(path)?;
        if lustre::set_striping(&file, wished).is_ok() {
            return Ok(file);
        }
        // The file has a layout already, or gets the usual one when it is opened again.
        options.create_new(false);
    }
    options.custom_flags(flags).open(path)
}

/// A new file beside `target`, with the owner and mode of the `old` one there.
fn beside(target: PathBuf, old: Option<Metadata>, striping: Striping) -> io::Result<Replacement> {
    let (path, mode) = (draft::name_for(&target)?, if old.is_some() { 0o600 } else { 0o666 });
    let file = open_striped(options(Access::CreateNew).mode(mode), &path, striping)?;
    if let Some(old) = old {
        // Only root can give a file away; the group is worth a second try.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&file, None, Some(old.gid())));
        file.set_permissions(old.permissions()).inspect_err(|_| _ = fs::remove_file(&path))?;
    }
    Ok(Replacement { path, target, storage: Box::new(PosixFile(Some(file))) })
}

impl FileSystem for Posix {
    fn open(&self, path: &Path, access: Access, wished: Striping) -> io::Result<Box<dyn Storage>> {
        let file = open_striped(&mut options(access), path, wished)?;
        match file.metadata()? {
            found if found.is_file() => fcntl_setfl(&file, OFlags::empty())?,
            found if found.is_dir() => return Err(Errno::ISDIR.into()),
            _ => return Err(io::Error::other("not a regular file")),
        }
        Ok(Box::new(PosixFile(Some(file))))
    }

    fn prepare_replacement(&self, path: &Path, more: u64) -> io::Result<Replacement> {
        let target = fs::canonicalize(path)?;
        let old = fs::metadata(&target)?;
        if old.nlink() > 1 {
            return Err(io::Error::other("the file has hard links"));
        }
        let len = (512 * old.blocks()).saturating_add(more);
        if statvfs(&target).is_ok_and(|space| space.f_bavail.saturating_mul(space.f_frsize) < len) {
            return Err(io::Error::other("there is no room for a copy"));
        }
        let striping = File::open(&target).ok().and_then(|old| lustre::striping(&old));
        beside(target, Some(old), striping.unwrap_or_default())
    }

    fn prepare_draft(
        &self,
        path: &Path,
        access: Access,
        wished: Striping,
    ) -> io::Result<Replacement> {
        if access == Access::CreateNew && path.symlink_metadata().is_ok() {
            return Err(Errno::EXIST.into());
        }
        let old = match self.open(path, Access::Write, Striping::default()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened.and_then(|_| path.metadata())?),
        };
        beside(draft::target(path)?, old, wished)
    }

    fn rename(&self, from: &Path, to: &Path, access: Access) -> io::Result<()> {
        if access != Access::CreateNew {
            return fs::rename(from, to);
        }
        match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            // NFS and Lustre lack that flag, but a link does not replace a file either.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                fs::hard_link(from, to).map(|()| _ = fs::remove_file(from))
            }
            renamed => Ok(renamed?),
        }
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
        fs::remove_file(fs::canonicalize(path)?)
    }
}

impl PosixFile {
    fn file(&self) -> io::Result<&File> {
        self.0.as_ref().ok_or_else(|| Errno::BADF.into())
    }
}

impl Storage for PosixFile {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file()?.read_at(bytes, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.file()?.write_at(bytes, offset)
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.file()?.metadata()?.len())
    }

    fn set_length(&self, len: u64) -> io::Result<()> {
        self.file()?.set_len(len)
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        Ok(fallocate(self.file()?, FallocateFlags::KEEP_SIZE, offset, len)?)
    }

    fn sync(&self) -> io::Result<()> {
        self.file()?.sync_data()
    }

    fn forget(&self) {
        if let Ok(file) = self.file() {
            let _ = fadvise(file, 0, None, Advice::DontNeed);
            let _ =
                statx(file, "", AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC, StatxFlags::SIZE);
        }
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        let (own, found) = (self.file()?.metadata()?, fs::metadata(path)?);
        Ok((own.dev(), own.ino()) == (found.dev(), found.ino()))
    }

    fn close(&mut self) -> io::Result<()> {
        let Some(file) = self.0.take() else { return Ok(()) };
        // SAFETY: the descriptor was just given up by its owner, and is not used again.
        match unsafe { rustix::io::try_close(file.into_raw_fd()) } {
            // Linux has closed it all the same.
            Err(Errno::INTR) => Ok(()),
            result => Ok(result?),
        }
    }

    fn medium(&self) -> (Medium, Striping) {
        const EXT4: u32 = 0xef53;
        const XFS: u32 = 0x5846_5342;
        const GPFS: u32 = 0x4750_4653;
        const CEPH: u32 = 0x00c3_6400;
        let Ok(file) = self.file() else { return (Medium::Local, Striping::default()) };
        let medium = match fstatfs(file).map(|system| system.f_type as u32) {
            Ok(EXT4 | XFS) => Medium::Extents,
            Ok(lustre::MAGIC | GPFS | CEPH) => Medium::Parallel,
            // NFS, SMB 2, CIFS, BeeGFS and FUSE.
            Ok(0x6969 | 0xfe53_4d42 | 0xff53_4d42 | 0x1983_0326 | 0x6573_5546) => Medium::Network,
            _ => Medium::Local,
        };
        let blocks = || Striping { size: file.metadata().map_or(0, |it| it.blksize()), count: 0 };
        let stripes = (medium == Medium::Parallel).then(|| lustre::striping(file)).flatten();
        (medium, stripes.unwrap_or_else(blocks))
    }
}
