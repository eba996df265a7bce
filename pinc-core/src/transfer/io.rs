//! One rank's open file: whole reads and writes, counted and timed.

use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::stats::{Phase, Stats};
use crate::Error;
use crate::error::{Result, ensure};
use crate::plan::{Summary, Tuning};
use crate::storage::{Medium, Storage};

#[derive(Debug)]
pub(crate) struct Io {
    pub(crate) storage: Box<dyn Storage>,
    pub(crate) tuning: Tuning,
    /// The threads that this rank may keep busy.
    pub(crate) threads: usize,
    pub(crate) stats: Stats,
    /// Whether this rank has written since it last synced.
    dirty: AtomicBool,
    /// Why a sync has failed. The kernel has dropped that data, and a second sync would succeed.
    lost: OnceLock<Error>,
}

impl Io {
    pub(crate) fn new(storage: Box<dyn Storage>, tuning: Tuning, threads: usize) -> Self {
        let (stats, dirty, lost) = Default::default();
        Self { storage, tuning, threads, stats, dirty, lost }
    }

    fn call<T>(&self, mut call: impl FnMut(&dyn Storage) -> io::Result<T>) -> io::Result<T> {
        self.stats.time(Phase::Storage, || {
            loop {
                match call(&*self.storage) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    result => return result,
                }
            }
        })
    }

    /// Fills `bytes` as far as the file goes, and with zeros after that. Gives the bytes found.
    pub(crate) fn read_some(&self, bytes: &mut [u8], offset: u64) -> Result<usize> {
        let mut done = 0;
        while done < bytes.len() {
            let at = offset + done as u64;
            match self.call(|storage| storage.read_at(&mut bytes[done..], at)) {
                Ok(0) => break,
                Ok(len) => done += len,
                Err(error) => {
                    return Err(Error::from(error).during(format!("reading at byte {at}")));
                }
            }
        }
        bytes[done..].fill(0);
        self.stats.read.fetch_add(done as u64, Relaxed);
        Ok(done)
    }

    pub(crate) fn read(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        let (found, end) = (self.read_some(bytes, offset)?, offset + bytes.len() as u64);
        ensure!(found == bytes.len(), Truncated, "the file has shrunk, and ends before byte {end}");
        Ok(())
    }

    pub(crate) fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.dirty.store(true, Relaxed);
        let mut done = 0;
        while done < bytes.len() {
            let at = offset + done as u64;
            let written = self.call(|storage| match storage.write_at(&bytes[done..], at)? {
                0 => Err(io::ErrorKind::WriteZero.into()),
                len => Ok(len),
            });
            done += written.map_err(|e| Error::from(e).during(format!("writing at byte {at}")))?;
        }
        self.stats.written.fetch_add(done as u64, Relaxed);
        Ok(())
    }

    pub(crate) fn length(&self) -> Result<u64> {
        Ok(self.call(|storage| storage.length())?)
    }

    /// Makes the file at least `len` bytes long.
    pub(crate) fn extend(&self, len: u64) -> Result<()> {
        if self.length()? < len {
            self.dirty.store(true, Relaxed);
            let extended = self.call(|storage| storage.set_length(len));
            extended.map_err(|e| Error::from(e).during(format!("extending to {len} bytes")))?;
        }
        Ok(())
    }

    /// Reserves the blocks of a large, dense write, so that ranks then write side by side. If
    /// this fails, the write finds out whether that matters.
    pub(crate) fn allocate(&self, writes: &Summary) {
        const WORTHWHILE: u64 = 1 << 20;
        let extent = writes.extent();
        if self.tuning.medium == Medium::Extents && writes.bytes >= WORTHWHILE && writes.is_dense()
        {
            let _ = self.call(|storage| storage.allocate(extent.start, extent.end - extent.start));
        }
    }

    /// Makes sure that these bytes can be written, as far as the file system can promise it.
    pub(crate) fn reserve(&self, bytes: Range<u64>) -> Result<()> {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        match self.call(|storage| storage.allocate(bytes.start, bytes.end - bytes.start)) {
            Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Fails if a sync ever has.
    pub(crate) fn check_kept(&self) -> Result<()> {
        self.lost.get().cloned().map_or(Ok(()), Err)
    }

    /// Makes durable what this rank has written.
    pub(crate) fn sync(&self) -> Result<()> {
        if self.dirty.load(Relaxed) { self.force_sync() } else { self.check_kept() }
    }

    /// Makes durable what any rank on this host has written.
    pub(crate) fn force_sync(&self) -> Result<()> {
        self.dirty.store(false, Relaxed);
        if let Err(error) = self.call(|storage| storage.sync()) {
            self.lost.get_or_init(|| Error::from(error).during("fsync"));
        }
        self.check_kept()
    }

    /// Lets hosts with caches of their own see what this rank has written.
    pub(crate) fn show(&self) -> Result<()> {
        if self.tuning.coherent || !self.dirty.load(Relaxed) { Ok(()) } else { self.force_sync() }
    }

    /// Sees what they have shown.
    pub(crate) fn look_again(&self) {
        if !self.tuning.coherent {
            self.storage.forget();
        }
    }
}
