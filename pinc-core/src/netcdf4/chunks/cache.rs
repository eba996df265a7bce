//! What threads share without waiting for each other: inflated chunks, and spare memory.
//!
//! A forked child may have inherited a lock that is held. It then works without.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use pinc_hdf5::Codec;

use super::Key;
use crate::{Result, memory};

/// The locks are held for a moment only.
pub(super) fn briefly<T>(lock: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    (0..100).find_map(|_| lock.try_lock().inspect_err(|_| std::thread::yield_now()).ok())
}

/// The chunks that were used last. The very last stays, whatever its size.
#[derive(Debug)]
pub(super) struct Cache {
    capacity: u64,
    recent: Mutex<Recent>,
}

#[derive(Debug, Default)]
struct Recent {
    /// Each with the time of its last use.
    chunks: foldhash::HashMap<Key, (u64, Arc<Vec<u8>>)>,
    by_time: BTreeMap<u64, Key>,
    time: u64,
    bytes: u64,
}

impl Recent {
    fn cost(chunk: &Vec<u8>) -> u64 {
        chunk.capacity() as u64 + 128
    }

    fn remove(&mut self, key: Key) -> Option<Arc<Vec<u8>>> {
        let (time, chunk) = self.chunks.remove(&key)?;
        self.by_time.remove(&time);
        self.bytes -= Self::cost(&chunk);
        Some(chunk)
    }

    fn insert(&mut self, key: Key, chunk: Arc<Vec<u8>>) {
        self.remove(key);
        (self.time, self.bytes) = (self.time + 1, self.bytes + Self::cost(&chunk));
        self.by_time.insert(self.time, key);
        self.chunks.insert(key, (self.time, chunk));
    }
}

impl Cache {
    pub(super) fn new(capacity: u64) -> Self {
        Self { capacity, recent: Mutex::default() }
    }

    pub(super) fn get(&self, key: Key) -> Option<Arc<Vec<u8>>> {
        let mut recent = briefly(&self.recent)?;
        recent.remove(key).inspect(|chunk| recent.insert(key, chunk.clone()))
    }

    pub(super) fn insert(&self, key: Key, chunk: &Arc<Vec<u8>>, spares: &Spares) {
        let Some(mut recent) = briefly(&self.recent).filter(|_| self.capacity > 0) else { return };
        while recent.bytes + Recent::cost(chunk) > self.capacity
            && let Some((_, &oldest)) = recent.by_time.first_key_value()
        {
            recent
                .remove(oldest)
                .and_then(Arc::into_inner)
                .into_iter()
                .for_each(|it| spares.give(it));
        }
        recent.insert(key, chunk.clone());
    }

    pub(super) fn clear(&mut self) {
        self.recent = Mutex::default();
    }

    pub(super) fn forget(&mut self, key: Key) {
        let _ = self.recent.get_mut().map(|recent| recent.remove(key));
    }
}

/// Buffers and codecs that have been used. New ones would cost a page fault for every page.
#[derive(Debug, Default)]
pub(super) struct Spares {
    buffers: Mutex<Vec<Vec<u8>>>,
    codecs: Mutex<Vec<Codec>>,
}

impl Spares {
    const BYTES: usize = 24 << 20;
    const SMALLEST: usize = 64 << 10;

    /// `len` bytes with any values, and room for `capacity`.
    pub(super) fn take(&self, len: usize, capacity: usize) -> Result<Vec<u8>> {
        let spare = || briefly(&self.buffers)?.pop();
        let mut buffer = (capacity >= Self::SMALLEST).then(spare).flatten().unwrap_or_default();
        let more = len.saturating_sub(buffer.len());
        memory::reserve(&mut buffer, more, "bytes of a chunk")?;
        buffer.resize(len, 0);
        Ok(buffer)
    }

    pub(super) fn give(&self, buffer: Vec<u8>) {
        if buffer.capacity() >= Self::SMALLEST
            && let Some(mut buffers) = briefly(&self.buffers)
            && buffers.iter().chain([&buffer]).map(Vec::capacity).sum::<usize>() <= Self::BYTES
        {
            buffers.push(buffer);
        }
    }

    pub(super) fn with_codec<T>(&self, work: impl FnOnce(&mut Codec) -> T) -> T {
        let mut codec = briefly(&self.codecs).and_then(|mut it| it.pop()).unwrap_or_default();
        let result = work(&mut codec);
        briefly(&self.codecs).into_iter().zip([codec]).for_each(|(mut all, it)| all.push(it));
        result
    }
}
