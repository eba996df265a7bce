//! Owned, pooled bytes: what travels between ranks.

use std::cell::RefCell;
use std::fmt;
use std::ops::{Deref, DerefMut};

const PAGE: usize = 4096;
/// Below this, the allocator is as quick as the pool.
const SMALLEST_POOLED: usize = 16 << 10;
/// What one thread keeps for reuse, at most.
const POOL_BYTES: usize = 64 << 20;
const POOL_BLOCKS: usize = 64;

thread_local! {
    // One pool per thread needs no lock, so a forked child cannot inherit a held one.
    static POOL: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Bytes that a backend owns while they are in flight. Large buffers are page aligned, and
/// are reused once dropped: a transfer's rounds touch the same few pages again and again.
///
/// A backend whose library may still use a buffer after a failure leaks it with
/// [`std::mem::forget`].
#[derive(Default)]
pub struct Buffer {
    block: Vec<u8>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// `len` bytes with arbitrary values.
    pub fn new(len: usize) -> Self {
        if len < SMALLEST_POOLED {
            // Zeros would come from `calloc`, which passes by the allocator's quick lists.
            return vec![0xa5; len].into();
        }
        // Few distinct sizes make reuse likely; pages that are never touched cost nothing.
        let size = if len < POOL_BYTES { len.next_power_of_two() } else { len } + PAGE;
        let pooled = POOL.try_with(|pool| {
            let mut pool = pool.borrow_mut();
            let found = pool.iter().rposition(|block| block.len() == size)?;
            Some(pool.remove(found))
        });
        let block = pooled.ok().flatten().unwrap_or_else(|| vec![0; size]);
        Self { start: block.as_ptr().addr().wrapping_neg() % PAGE, block, len }
    }

    /// `len` bytes from `start` on, with zeros for those that it lacks.
    pub(crate) fn part(mut self, start: usize, len: usize) -> Self {
        if start + len > self.len {
            self.block.truncate(self.start + self.len);
            self.block.resize(self.start + start + len, 0);
        }
        (self.start, self.len) = (self.start + start, len);
        self
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if self.block.len() > SMALLEST_POOLED {
            self.return_to_pool();
        }
    }
}

impl Buffer {
    fn return_to_pool(&mut self) {
        let size = self.block.len().saturating_sub(PAGE);
        if !size.is_power_of_two() || !(SMALLEST_POOLED..POOL_BYTES).contains(&size) {
            return;
        }
        let _ = POOL.try_with(|pool| {
            let mut pool = pool.borrow_mut();
            pool.push(std::mem::take(&mut self.block));
            while pool.len() > POOL_BLOCKS || pool.iter().map(Vec::len).sum::<usize>() > POOL_BYTES
            {
                pool.remove(0);
            }
        });
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(block: Vec<u8>) -> Self {
        Self { start: 0, len: block.len(), block }
    }
}

impl From<&[u8]> for Buffer {
    fn from(bytes: &[u8]) -> Self {
        if bytes.len() < SMALLEST_POOLED {
            return bytes.to_vec().into();
        }
        let mut buffer = Self::new(bytes.len());
        buffer.copy_from_slice(bytes);
        buffer
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.block[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.block[self.start..][..self.len]
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_buffers_are_aligned_and_reused() {
        let mut first = Buffer::new(100_000);
        assert_eq!(first.as_ptr().addr() % PAGE, 0);
        first[7] = 42;
        drop(first);
        let second = Buffer::new(90_000);
        assert_eq!((second.len(), second[7]), (90_000, 42));
    }
}
