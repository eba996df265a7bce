//! One rank's open file: whole reads and writes, counted and timed.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::coherence::Coherence;
use super::locks::WriterLock;
use super::stats::Stats;
use super::write_back::WriteBack;
use crate::Error;
use crate::error::{Result, ensure};
use crate::plan::{Summary, Tuning};
use crate::storage::Storage;

#[derive(Debug)]
pub(crate) struct Io {
    pub(crate) storage: Box<dyn Storage>,
    pub(crate) tuning: Tuning,
    /// The threads that this rank may keep busy.
    pub(crate) threads: usize,
    pub(crate) stats: Arc<Stats>,
    pub(crate) writer_lock: WriterLock,
    pub(crate) is_closed: bool,
    pub(super) coherence: Coherence,
    /// Whether this rank has written since it last synced.
    dirty: AtomicBool,
    early: WriteBack,
    /// Why a sync has failed. The kernel has dropped that data, and a second sync would succeed.
    lost: OnceLock<Error>,
}

impl Io {
    pub(crate) fn new(
        storage: Box<dyn Storage>,
        tuning: Tuning,
        threads: usize,
        writer_lock: WriterLock,
    ) -> Self {
        let (stats, is_closed, dirty, early, lost) = Default::default();
        let coherence = Coherence::new(!tuning.coherent || !storage.capabilities().coherent);
        Self {
            storage,
            tuning,
            threads,
            stats,
            writer_lock,
            is_closed,
            coherence,
            dirty,
            early,
            lost,
        }
    }

    /// Makes a call, whatever the host has cached.
    pub(super) fn call_now<T>(
        &self,
        mut call: impl FnMut(&dyn Storage) -> io::Result<T>,
    ) -> io::Result<T> {
        self.stats.storage.time(|| {
            loop {
                match call(&*self.storage) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    result => return result,
                }
            }
        })
    }

    fn call<T>(&self, call: impl FnMut(&dyn Storage) -> io::Result<T>) -> io::Result<T> {
        self.revalidate().and_then(|()| self.call_now(call))
    }

    fn note_change(&self) {
        self.dirty.store(true, Relaxed);
        self.coherence.unflushed.store(true, Relaxed);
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
        self.note_change();
        let mut done = 0;
        while done < bytes.len() {
            let at = offset + done as u64;
            let written = self.call(|storage| match storage.write_at(&bytes[done..], at)? {
                0 => Err(io::ErrorKind::WriteZero.into()),
                len => Ok(len),
            });
            done += written.map_err(|e| Error::from(e).during(format!("writing at byte {at}")))?;
        }
        let written = self.stats.written.fetch_add(done as u64, Relaxed);
        if self.early.is_due(done as u64, written) {
            let bytes = offset..offset + done as u64;
            self.stats.storage.time(|| {
                self.storage.start_write_back(bytes.clone());
                if let Some(old) = self.early.retire(bytes, written) {
                    self.storage.evict(old);
                }
            });
        }
        Ok(())
    }

    pub(crate) fn expect_sync(&self) {
        self.early.expect_sync();
    }

    pub(crate) fn length(&self) -> Result<u64> {
        Ok(self.call(|storage| storage.length())?)
    }

    pub(crate) fn set_length(&self, len: u64) -> Result<()> {
        self.note_change();
        let done = self.call(|storage| storage.set_length(len));
        done.map_err(|e| Error::from(e).during(format!("setting its length to {len} bytes")))
    }

    /// Makes the file at least `len` bytes long.
    pub(crate) fn extend(&self, len: u64) -> Result<()> {
        if self.length()? < len { self.set_length(len) } else { Ok(()) }
    }

    /// The parts of `bytes` that are no holes.
    pub(crate) fn data_in(&self, mut bytes: Range<u64>) -> Result<Vec<Range<u64>>> {
        let mut data = Vec::new();
        while let Some(found) = self.call(|storage| storage.next_data(bytes.start))? {
            let found = found.start.max(bytes.start)..found.end.min(bytes.end);
            if found.is_empty() {
                break;
            }
            bytes.start = found.end;
            data.push(found);
        }
        Ok(data)
    }

    /// Reserves the blocks of a large, dense write, so that ranks then write side by side. If
    /// this fails, the write finds out whether that matters.
    pub(crate) fn allocate(&self, writes: &Summary) {
        const WORTHWHILE: u64 = 1 << 20;
        let extent = writes.extent();
        if self.tuning.site.storage.preallocate
            && writes.bytes >= WORTHWHILE
            && writes.fills_blocks()
        {
            let _ = self.call(|storage| storage.allocate(extent.start, extent.end - extent.start));
        }
    }

    /// Makes sure that these bytes can be written, as far as the file system can promise it.
    pub(crate) fn reserve(&self, bytes: Range<u64>) -> Result<()> {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match self.call(|storage| storage.allocate(bytes.start, bytes.end - bytes.start)) {
            Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) => {
                Err(error.into())
            }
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
        self.expect_sync();
        self.dirty.store(false, Relaxed);
        self.coherence.unflushed.store(false, Relaxed);
        self.write_back("fsync", |storage| storage.sync())
    }

    /// Flushes or syncs. A failure is remembered, and every later sync reports it too.
    pub(super) fn write_back(
        &self,
        doing: &str,
        call: impl FnMut(&dyn Storage) -> io::Result<()>,
    ) -> Result<()> {
        if let Err(error) = self.call_now(call) {
            self.lost.get_or_init(|| Error::from(error).during(doing));
        }
        self.check_kept()
    }

    /// Goes on with the file of `other`, which has nothing pending.
    pub(crate) fn swap_files(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.storage, &mut other.storage);
        std::mem::swap(&mut self.writer_lock, &mut other.writer_lock);
        std::mem::swap(&mut self.dirty, &mut other.dirty);
    }

    /// Lets other hosts and other writers have the file.
    pub(crate) fn close(&mut self) -> Result<()> {
        let flushed = self.flush().and(self.check_kept());
        self.writer_lock.leave(&*self.storage);
        self.is_closed = true;
        flushed.and(self.storage.close().map_err(Error::from))
    }
}

impl Drop for Io {
    fn drop(&mut self) {
        self.writer_lock.leave(&*self.storage);
    }
}
