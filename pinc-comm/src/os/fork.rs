//! Keeps a forked child out of its parent's job.
//!
//! A socket that stays open in a child would hide the parent's death from its peers. So every
//! descriptor of the backend is marked here, and a child closes them all as it is born.

use std::ffi::c_int;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A bit for each descriptor below 2^20, the kernel's default ceiling. No lock guards it, as
/// the child of a threaded process may take none.
static MARKED: [AtomicU64; 1 << 14] = [const { AtomicU64::new(0) }; 1 << 14];
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Changes in a forked child.
pub(crate) fn generation() -> u64 {
    static HOOK: Once = Once::new();
    // SAFETY: the handler is a plain function that makes only async-signal-safe calls.
    HOOK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    GENERATION.load(Relaxed)
}

/// Points each marked descriptor at /dev/null. The number stays taken, so its owner can still
/// close it without hitting a file that the child has opened since.
extern "C" fn in_child() {
    GENERATION.fetch_add(1, Relaxed);
    // SAFETY: the path is a valid C string.
    let null = unsafe { libc::open(c"/dev/null".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC) };
    for (index, word) in MARKED.iter().enumerate() {
        let mut bits = word.load(Relaxed);
        while bits != 0 {
            let fd = (index * 64) as c_int + bits.trailing_zeros() as c_int;
            // SAFETY: `fd` belongs to a `Descriptor`, and stays open.
            unsafe { libc::dup3(null, fd, libc::O_CLOEXEC) };
            bits &= bits - 1;
        }
    }
    // SAFETY: `null` was opened above, or is -1.
    unsafe { libc::close(null) };
}

/// A descriptor that no child inherits.
#[derive(Debug)]
pub(crate) struct Descriptor(OwnedFd);

impl Descriptor {
    pub(crate) fn new(fd: OwnedFd) -> Self {
        generation();
        let this = Self(fd);
        this.mark(true);
        this
    }

    fn mark(&self, marked: bool) {
        let fd = self.0.as_raw_fd() as usize;
        let (Some(word), bit) = (MARKED.get(fd / 64), 1 << (fd % 64)) else { return };
        _ = if marked { word.fetch_or(bit, Relaxed) } else { word.fetch_and(!bit, Relaxed) };
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        self.mark(false);
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
