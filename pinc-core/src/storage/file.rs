//! A file that the operating system has open.

use std::fs::{self, File};
use std::io;
use std::num::NonZeroU64;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::UNIX_EPOCH;

use rustix::fs::{
    Advice, FallocateFlags, OFlags, SeekFrom, fadvise, fallocate, fcntl_setfl, fstatvfs, seek,
};
use rustix::io::Errno;

use super::mount::{self, Kind};
use super::{Capabilities, Identity, Lock, Storage, cache, lock};

const LENGTH_FETCHES: usize = 2;

#[derive(Debug)]
pub(super) struct PosixFile {
    /// `None` once closed.
    file: Option<File>,
    kind: Kind,
    capabilities: Capabilities,
    writable: bool,
}

impl PosixFile {
    pub(super) fn new(file: File, writable: bool) -> io::Result<Self> {
        match file.metadata()? {
            found if found.is_file() => fcntl_setfl(&file, OFlags::empty())?,
            found if found.is_dir() => return Err(Errno::ISDIR.into()),
            _ => return Err(io::Error::other("not a regular file")),
        }
        let (kind, capabilities) = mount::describe(&file)?;
        // Linux widens a write over NFS to its whole page, with whatever stale bytes that holds,
        // unless a part of the file is locked. Where no lock can be had, the cache is bypassed.
        let is_locked = || lock::set(&file, lock::EXACT, Lock::Shared).unwrap_or(false);
        if kind == Kind::Nfs && writable && !is_locked() {
            fcntl_setfl(&file, OFlags::DIRECT)?;
        }
        Ok(Self { file: Some(file), kind, capabilities, writable })
    }

    pub(super) fn file(&self) -> io::Result<&File> {
        self.file.as_ref().ok_or_else(|| Errno::BADF.into())
    }

    /// Fails if GlusterFS's server has lost the file. No cache answers this call.
    fn check_known(&self) -> io::Result<()> {
        if self.kind == Kind::Gluster {
            fstatvfs(self.file()?)?;
        }
        Ok(())
    }

    /// GlusterFS may give a replaced file the length of its successor, so that it seems cut short.
    fn check_end(&self) -> io::Result<()> {
        if self.writable { Ok(()) } else { self.check_known() }
    }
}

impl Storage for PosixFile {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn identity(&self) -> io::Result<Identity> {
        let found = self.file()?.metadata()?;
        let modified = found.mtime().wrapping_mul(1_000_000_000).wrapping_add(found.mtime_nsec());
        let birth = found.created().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        Ok(Identity {
            birth: birth.map_or(0, |it| it.as_nanos() as u64),
            mount: mount::fingerprint(found.dev()),
            inode: found.ino(),
            version: [found.len(), modified as u64],
            is_linked: found.nlink() > 0,
        })
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        if !self.capabilities.coherent {
            cache::revalidate(path, false);
            cache::invalidate(self.file()?, self.kind, false)?;
        }
        let (own, found) = (self.file()?.metadata()?, fs::metadata(path)?);
        let is_same = (own.dev(), own.ino()) == (found.dev(), found.ino());
        Ok(is_same && self.check_known().is_ok())
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        let (file, mut len) = (self.file()?, self.file()?.read_at(bytes, offset)?);
        // FUSE keeps the old length if another process uses the file while the new one is fetched.
        for _ in 0..LENGTH_FETCHES {
            if len == 0 && !bytes.is_empty() && self.kind == Kind::Gluster {
                self.check_end().and_then(|()| cache::fetch_attributes(file))?;
                len = file.read_at(bytes, offset)?;
            }
        }
        Ok(len)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        self.file()?.write_at(bytes, offset)
    }

    fn length(&self) -> io::Result<u64> {
        let len = seek(self.file()?, SeekFrom::End(0))?;
        self.check_end().map(|()| len)
    }

    fn set_length(&self, len: u64) -> io::Result<()> {
        self.file()?.set_len(len)
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        // Asked for too much, ext4 takes every free block before it fails.
        let (file, space) = (self.file()?, fstatvfs(self.file()?)?);
        let free = space.f_bfree.saturating_mul(space.f_frsize);
        if space.f_blocks > 0 && len > free && len - free > 512 * file.metadata()?.blocks() {
            return Err(Errno::NOSPC.into());
        }
        Ok(fallocate(file, FallocateFlags::KEEP_SIZE, offset, len)?)
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        let file = self.file()?;
        let found = |start| Ok(start..seek(file, SeekFrom::Hole(start))?);
        // GlusterFS answers for a sharded file as if it had only its first shard.
        let seeks = if self.kind == Kind::Gluster { Err(Errno::NOTSUP) } else { Ok(offset) };
        match seeks.and_then(|from| seek(file, SeekFrom::Data(from))).and_then(found) {
            Ok(data) => Ok(Some(data)),
            Err(Errno::NXIO) => Ok(None),
            Err(_) => Ok(Some(offset..self.length()?).filter(|rest| !rest.is_empty())),
        }
    }

    fn flush(&self) -> io::Result<()> {
        cache::flush(self.file()?, self.kind)
    }

    fn invalidate(&self) -> io::Result<()> {
        cache::invalidate(self.file()?, self.kind, self.writable)
    }

    fn start_write_back(&self, bytes: Range<u64>) {
        // A page at an edge is still to be written by a neighbour.
        let page = self.capabilities.page;
        let (start, end) = (bytes.start.next_multiple_of(page), bytes.end - bytes.end % page);
        if let Some(file) = self.file.as_ref().filter(|_| start < end && !self.capabilities.shared)
        {
            let (start, len) = (start as i64, (end - start) as i64);
            // SAFETY: the call takes no pointers.
            unsafe {
                libc::sync_file_range(file.as_raw_fd(), start, len, libc::SYNC_FILE_RANGE_WRITE)
            };
        }
    }

    fn evict(&self, bytes: Range<u64>) {
        let file = self.file.as_ref().filter(|_| !self.capabilities.shared);
        if let Some((file, len)) = file.zip(NonZeroU64::new(bytes.end - bytes.start)) {
            let _ = fadvise(file, bytes.start, Some(len), Advice::DontNeed);
        }
    }

    fn sync(&self) -> io::Result<()> {
        self.file()?.sync_data()
    }

    fn lock(&self, bytes: Range<u64>, lock: Lock) -> io::Result<bool> {
        lock::set(self.file()?, bytes, lock)
    }

    fn is_locked(&self, bytes: Range<u64>) -> io::Result<bool> {
        lock::is_held(self.file()?, bytes)
    }

    fn close(&mut self) -> io::Result<()> {
        self.file.take().map_or(Ok(()), cache::close)
    }
}
