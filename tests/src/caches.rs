//! A double of NFS, over real files, with the least that it promises. A host keeps the length and
//! every page that it has touched until it invalidates or opens the file again. It writes back only
//! at a flush or a close: whole pages, stale bytes and all, unless it is to be exact.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pinc_core::Options;
use pinc_core::internal::{Capabilities, Identity, Storage, Striping};

use crate::layer::{Layer, forward};

/// Shared by all ranks of a test. By default it has neither locks nor exact writes.
#[derive(Clone, Debug, Default)]
pub struct Caches {
    host: u64,
    /// As Linux's client is while pinc has the file open: exact, and with locks.
    is_exact: bool,
    /// The host with pages of 64 KiB, if any.
    large_pages: Option<u64>,
    /// By host and inode.
    files: Arc<Mutex<HashMap<[u64; 2], Shared>>>,
    flushes: Arc<AtomicUsize>,
}

type Shared = Arc<Mutex<Cache>>;

#[derive(Debug, Default)]
struct Cache {
    pages: BTreeMap<u64, Page>,
    len: u64,
}

#[derive(Debug)]
struct Page {
    bytes: Vec<u8>,
    dirty: Vec<Range<usize>>,
}

impl Caches {
    /// With locks, and only the written bytes of a page are written back.
    pub fn exact() -> Self {
        Self { is_exact: true, ..Self::default() }
    }

    /// One host has pages of 64 KiB.
    pub fn with_large_pages(self, host: u64) -> Self {
        Self { large_pages: Some(host), ..self }
    }

    /// Options for a rank on `host`.
    pub fn options(&self, host: u64) -> Options {
        Self { host, ..self.clone() }.into_options()
    }

    /// The flushes and syncs of all ranks since this was last asked.
    pub fn take_flushes(&self) -> usize {
        self.flushes.swap(0, Relaxed)
    }

    fn page(&self) -> u64 {
        if self.large_pages == Some(self.host) { 64 << 10 } else { 4 << 10 }
    }
}

impl Layer for Caches {
    fn wrap(&self, server: Box<dyn Storage>, _: &Path, _: Striping) -> Box<dyn Storage> {
        let key = [self.host, server.identity().unwrap().inode];
        let cache = self.files.lock().unwrap().entry(key).or_default().clone();
        let file = Cached { server, cache, host: self.clone() };
        file.invalidate().unwrap();
        Box::new(file)
    }
}

#[derive(Debug)]
struct Cached {
    server: Box<dyn Storage>,
    cache: Shared,
    host: Caches,
}

impl Cached {
    /// The page of `offset`, and the place of that in it.
    fn page<'a>(&self, cache: &'a mut Cache, offset: u64) -> (&'a mut Page, usize) {
        let start = offset - offset % self.host.page();
        let page = cache.pages.entry(start).or_insert_with(|| {
            let mut page = Page { bytes: vec![0; self.host.page() as usize], dirty: Vec::new() };
            let known = cache.len.saturating_sub(start).min(self.host.page()) as usize;
            self.server.read_at(&mut page.bytes[..known], start).unwrap();
            page
        });
        (page, (offset - start) as usize)
    }

    fn write_back(&self) -> io::Result<()> {
        let Cache { pages, len } = &mut *self.cache.lock().unwrap();
        for (&start, Page { bytes, dirty }) in
            pages.iter_mut().filter(|(_, it)| !it.dirty.is_empty())
        {
            if !self.host.is_exact {
                dirty.splice(.., std::iter::once(0..bytes.len().min((*len - start) as usize)));
            }
            for part in dirty.drain(..) {
                self.server.write_at(&bytes[part.clone()], start + part.start as u64)?;
            }
        }
        Ok(())
    }
}

impl Drop for Cached {
    fn drop(&mut self) {
        let _ = self.write_back();
    }
}

impl Storage for Cached {
    fn capabilities(&self) -> Capabilities {
        let (page, exact_writes, locks) =
            (self.host.page(), self.host.is_exact, self.host.is_exact);
        Capabilities {
            shared: true,
            coherent: false,
            page,
            exact_writes,
            locks,
            ..Capabilities::DISK
        }
    }

    fn identity(&self) -> io::Result<Identity> {
        Ok(Identity { mount: self.host.host, ..self.server.identity()? })
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        let cache = &mut self.cache.lock().unwrap();
        let left = cache.len.saturating_sub(offset) as usize;
        let (page, at) = self.page(cache, offset);
        let len = bytes.len().min(page.bytes.len() - at).min(left);
        bytes[..len].copy_from_slice(&page.bytes[at..][..len]);
        Ok(len)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        let cache = &mut self.cache.lock().unwrap();
        let (page, at) = self.page(cache, offset);
        let len = bytes.len().min(page.bytes.len() - at);
        page.bytes[at..][..len].copy_from_slice(&bytes[..len]);
        page.dirty.push(at..at + len);
        cache.len = cache.len.max(offset + len as u64);
        Ok(len)
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.cache.lock().unwrap().len)
    }

    fn set_length(&self, len: u64) -> io::Result<()> {
        self.write_back()?;
        *self.cache.lock().unwrap() = Cache { pages: BTreeMap::new(), len };
        self.server.set_length(len)
    }

    fn allocate(&self, _: u64, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn next_data(&self, offset: u64) -> io::Result<Option<Range<u64>>> {
        Ok(Some(offset..self.length()?).filter(|rest| !rest.is_empty()))
    }

    fn flush(&self) -> io::Result<()> {
        self.host.flushes.fetch_add(1, Relaxed);
        self.write_back()
    }

    fn sync(&self) -> io::Result<()> {
        self.flush()
    }

    fn invalidate(&self) -> io::Result<()> {
        let Cache { pages, len } = &mut *self.cache.lock().unwrap();
        pages.retain(|_, page| !page.dirty.is_empty());
        *len = self.server.length()?.max(if pages.is_empty() { 0 } else { *len });
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.write_back().and_then(|()| self.server.close())
    }

    forward!(server: is_at, lock, is_locked);
}
