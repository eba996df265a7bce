//! Owned, pooled bytes: what travels between ranks.

use std::cell::RefCell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::panic::RefUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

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

/// Memory that is not the heap's, such as a segment that ranks share.
pub(crate) trait Lender: Send + Sync + RefUnwindSafe {
    /// The buffer that began at `bytes` has been dropped.
    fn take_back(&self, bytes: NonNull<u8>);

    /// All that it lends from.
    fn memory(&self) -> NonNull<[u8]>;
}

/// Memory that all ranks of a group have mapped, each at an address of its own.
#[derive(Clone)]
pub struct SharedMemory(pub(crate) Arc<dyn Lender>);

impl SharedMemory {
    /// Where a buffer lies in it, if it does.
    pub fn offset_of(&self, buffer: &Buffer) -> Option<usize> {
        let all = self.0.memory();
        Some(buffer.bytes.addr().get().wrapping_sub(all.addr().get())).filter(|&it| it < all.len())
    }

    /// The address of these bytes in this process, for as long as `self` lives.
    pub fn address(&self, offset: usize, len: usize) -> Option<*mut u8> {
        let all = self.0.memory();
        (offset.checked_add(len)? <= all.len())
            .then(|| all.cast::<u8>().as_ptr().wrapping_add(offset))
    }
}

impl fmt::Debug for SharedMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedMemory")
    }
}

enum Owner {
    Heap(Vec<u8>),
    Lender(Arc<dyn Lender>),
}

/// Bytes that a backend owns while they are in flight. Large buffers are page aligned, and
/// are reused once dropped: a transfer's rounds touch the same few pages again and again.
///
/// A backend whose library may still use a buffer after a failure leaks it with
/// [`std::mem::forget`].
pub struct Buffer {
    /// They are initialised, belong to `owner`, and are this buffer's alone.
    bytes: NonNull<[u8]>,
    owner: Owner,
}

// SAFETY: it owns its bytes, as a `Vec` does, and its owner is `Send` and `Sync`.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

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
        let start = block.as_ptr().addr().wrapping_neg() % PAGE;
        Self::within(block, start, len)
    }

    #[inline]
    fn within(mut block: Vec<u8>, start: usize, len: usize) -> Self {
        Self { bytes: NonNull::from(&mut block[start..][..len]), owner: Owner::Heap(block) }
    }

    /// `len` bytes that begin with `first` and go on with zeros.
    #[inline]
    pub(crate) fn padded(first: &[u8], len: usize) -> Self {
        if first.len() == len {
            return first.into();
        }
        let mut block = Vec::with_capacity(len);
        block.extend_from_slice(first);
        block.resize(len, 0);
        block.into()
    }

    /// # Safety
    /// The bytes are valid while `lender` lives, and no one else uses them until it takes them back.
    pub(crate) unsafe fn lent(bytes: NonNull<[u8]>, lender: Arc<dyn Lender>) -> Self {
        Self { bytes, owner: Owner::Lender(lender) }
    }

    /// Ends the buffer without giving its bytes back, as another process now has them.
    pub(crate) fn hand_over(self) {
        drop(std::mem::replace(&mut ManuallyDrop::new(self).owner, Owner::Heap(Vec::new())));
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        match &mut self.owner {
            Owner::Heap(block) if block.len() > SMALLEST_POOLED => return_to_pool(block),
            Owner::Heap(_) => {}
            Owner::Lender(lender) => lender.take_back(self.bytes.cast()),
        }
    }
}

fn return_to_pool(block: &mut Vec<u8>) {
    let size = block.len().saturating_sub(PAGE);
    if !size.is_power_of_two() || !(SMALLEST_POOLED..POOL_BYTES).contains(&size) {
        return;
    }
    let _ = POOL.try_with(|pool| {
        let mut pool = pool.borrow_mut();
        pool.push(std::mem::take(block));
        while pool.len() > POOL_BLOCKS || pool.iter().map(Vec::len).sum::<usize>() > POOL_BYTES {
            pool.remove(0);
        }
    });
}

impl Default for Buffer {
    #[inline]
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<u8>> for Buffer {
    #[inline]
    fn from(block: Vec<u8>) -> Self {
        let len = block.len();
        Self::within(block, 0, len)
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
        // SAFETY: the bytes are this buffer's alone, and do not move with their owner.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { self.bytes.as_mut() }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes)", self.len())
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
