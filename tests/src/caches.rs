//! A double of NFS, over real files, with the least that it promises. A host keeps every page that
//! it has touched until it is told to forget or opens the file again, and writes back only at a sync
//! or a close: whole pages, stale bytes and all, as Linux may.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use pinc_core::Options;
use pinc_core::internal::{Medium, Storage, Striping};

use crate::layer::Layer;

const PAGE: usize = 4096;

/// Shared by all ranks of a test.
#[derive(Clone, Debug, Default)]
pub struct Caches {
    host: u64,
    /// By host and inode.
    files: Arc<Mutex<HashMap<[u64; 2], Shared>>>,
}

type Shared = Arc<Mutex<Cache>>;

#[derive(Debug, Default)]
struct Cache {
    pages: BTreeMap<u64, Page>,
    len: u64,
}

#[derive(Debug)]
struct Page {
    bytes: [u8; PAGE],
    dirty: bool,
}

impl Caches {
    /// Options for a rank on `host`.
    pub fn options(&self, host: u64) -> Options {
        Self { host, ..self.clone() }.into_options()
    }
}

impl Layer for Caches {
    fn wrap(&self, server: Box<dyn Storage>, path: &Path, _: Striping) -> Box<dyn Storage> {
        let key = [self.host, path.metadata().unwrap().ino()];
        let cache = self.files.lock().unwrap().entry(key).or_default().clone();
        let file = Cached { server, cache };
        file.forget();
        Box::new(file)
    }
}

#[derive(Debug)]
struct Cached {
    server: Box<dyn Storage>,
    cache: Shared,
}

impl Cached {
    /// The page of `offset`, and the place of that in it.
    fn page<'a>(&self, cache: &'a mut Cache, offset: u64) -> (&'a mut Page, usize) {
        let start = offset - offset % PAGE as u64;
        let page = cache.pages.entry(start).or_insert_with(|| {
            let mut page = Page { bytes: [0; PAGE], dirty: false };
            self.server.read_at(&mut page.bytes, start).unwrap();
            page
        });
        (page, (offset - start) as usize)
    }
}

impl Drop for Cached {
    fn drop(&mut self) {
        let _ = self.sync();
    }
}

impl Storage for Cached {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        let cache = &mut self.cache.lock().unwrap();
        let left = cache.len.saturating_sub(offset) as usize;
        let (page, at) = self.page(cache, offset);
        let len = bytes.len().min(PAGE - at).min(left);
        bytes[..len].copy_from_slice(&page.bytes[at..][..len]);
        Ok(len)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        let cache = &mut self.cache.lock().unwrap();
        let (page, at) = self.page(cache, offset);
        let len = bytes.len().min(PAGE - at);
        page.bytes[at..][..len].copy_from_slice(&bytes[..len]);
        page.dirty = true;
        cache.len = cache.len.max(offset + len as u64);
        Ok(len)
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.cache.lock().unwrap().len)
    }

    fn set_length(&self, len: u64) -> io::Result<()> {
        self.cache.lock().unwrap().len = len;
        self.server.set_length(len)
    }

    fn allocate(&self, _: u64, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn sync(&self) -> io::Result<()> {
        let Cache { pages, len } = &mut *self.cache.lock().unwrap();
        for (&start, page) in pages.iter_mut().filter(|(_, page)| page.dirty) {
            self.server.write_at(&page.bytes[..PAGE.min((*len - start) as usize)], start)?;
            page.dirty = false;
        }
        Ok(())
    }

    fn forget(&self) {
        let Cache { pages, len } = &mut *self.cache.lock().unwrap();
        pages.retain(|_, page| page.dirty);
        *len = self.server.length().unwrap_or(*len).max(if pages.is_empty() { 0 } else { *len });
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        self.server.is_at(path)
    }

    fn close(&mut self) -> io::Result<()> {
        self.sync().and_then(|()| self.server.close())
    }

    fn medium(&self) -> (Medium, Striping) {
        (Medium::Network, Striping::default())
    }
}
