//! The memory that the ranks of a host share. It is a memfd, so it has no name, and goes with the
//! last process that has it.
//!
//! ```text
//! a header for each rank | a ring for each ordered pair | an arena for each rank
//! ```
//!
//! Only the pages that are used take memory. They are reserved first, so that no access can fault.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Release};

use rustix::fs::{FallocateFlags, MemfdFlags, Mode, fallocate, fchmod, ftruncate, memfd_create};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
use rustix::process::{Resource, getrlimit};

use crate::buffer::Lender;
use crate::os::fork::{self, Descriptor};

/// More ranks on a host form several groups.
pub(crate) const MOST_RANKS: usize = 256;
pub(super) const RING: usize = 32 << 10;
pub(super) const ARENA: usize = 64 << 20;
/// Arenas are handed out in multiples of this.
pub(super) const UNIT: usize = 16 << 10;
/// The largest page of any machine.
const PAGE: usize = 64 << 10;

/// Keeps a value away from its neighbours' cache lines.
#[derive(Debug)]
#[repr(align(128))]
pub(super) struct Apart<T>(pub(super) T);

#[derive(Debug)]
#[repr(C)]
pub(super) struct Header {
    /// What the rank sleeps for, if it does.
    pub(super) sleep: Apart<AtomicU8>,
    /// A bit for each rank that has ever sent to it.
    pub(super) senders: [AtomicU64; MOST_RANKS / 64],
    /// For each unit of its arena, whether a block that begins there is in use.
    pub(super) is_busy: Apart<[AtomicBool; ARENA / UNIT]>,
}

#[derive(Debug)]
pub(crate) struct Segment {
    file: Descriptor,
    base: NonNull<u8>,
    ranks: usize,
    generation: u64,
}

// SAFETY: all access is through atomics, or to bytes that those have given to one rank.
unsafe impl Send for Segment {}
// SAFETY: as above.
unsafe impl Sync for Segment {}

fn rings(ranks: usize) -> usize {
    (ranks * size_of::<Header>()).next_multiple_of(PAGE)
}

fn arenas(ranks: usize) -> usize {
    (rings(ranks) + ranks * ranks * RING).next_multiple_of(PAGE)
}

fn len(ranks: usize) -> usize {
    arenas(ranks) + ranks * ARENA
}

/// Beyond its limit on files the process would get SIGXFSZ, and its address space is the program's.
fn check_limits(ranks: usize) -> io::Result<()> {
    let is_below = |limit, len: usize| getrlimit(limit).current.is_some_and(|it| it < len as u64);
    if is_below(Resource::Fsize, len(ranks)) || is_below(Resource::As, 8 * len(ranks)) {
        return Err(io::Error::other("`ulimit -f` or `ulimit -v` leaves no room for it"));
    }
    Ok(())
}

impl Segment {
    pub(crate) fn create(ranks: usize) -> io::Result<Self> {
        check_limits(ranks)?;
        let file = memfd_create("pinc", MemfdFlags::CLOEXEC)?;
        fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        ftruncate(&file, len(ranks) as u64)?;
        let this = Self::map(file, ranks)?;
        this.reserve(0, rings(ranks)).map(|()| this)
    }

    /// `file` is that of a segment of as many ranks.
    pub(crate) fn map(file: OwnedFd, ranks: usize) -> io::Result<Self> {
        check_limits(ranks)?;
        if rustix::fs::fstat(&file)?.st_size as usize != len(ranks) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the mapping is new, and the advice concerns only core dumps.
        let base = unsafe {
            let base = mmap(null_mut(), len(ranks), access, MapFlags::SHARED, &file, 0)?;
            let _ = madvise(base, len(ranks), Advice::LinuxDontDump);
            base
        };
        let base = NonNull::new(base.cast()).ok_or(io::ErrorKind::OutOfMemory)?;
        Ok(Self { file: Descriptor::new(file), base, ranks, generation: fork::generation() })
    }

    pub(super) fn reserve(&self, offset: usize, len: usize) -> io::Result<()> {
        let reserve = || fallocate(&self.file, FallocateFlags::empty(), offset as u64, len as u64);
        Ok(rustix::io::retry_on_intr(reserve)?)
    }

    pub(super) fn at(&self, offset: usize) -> NonNull<u8> {
        assert!(offset < len(self.ranks));
        // SAFETY: that is within the mapping.
        unsafe { self.base.add(offset) }
    }

    pub(super) fn header(&self, rank: usize) -> &Header {
        assert!(rank < self.ranks);
        // SAFETY: the headers are reserved and aligned. They begin as zeros, and hold only atomics.
        unsafe { self.base.cast::<Header>().add(rank).as_ref() }
    }

    /// The offset of a ring.
    pub(super) fn ring(&self, from: usize, to: usize) -> usize {
        rings(self.ranks) + (to * self.ranks + from) * RING
    }

    /// The offset of an arena.
    pub(super) fn arena(&self, rank: usize) -> usize {
        arenas(self.ranks) + rank * ARENA
    }

    /// The offset of an address in any arena.
    pub(super) fn offset_of(&self, address: *const u8) -> Option<usize> {
        Some(address.addr().wrapping_sub(self.base.addr().get())).filter(|&it| self.holds(it, 1))
    }

    /// Whether these bytes lie in the arenas.
    pub(super) fn holds(&self, offset: usize, bytes: usize) -> bool {
        offset >= arenas(self.ranks) && offset.saturating_add(bytes) <= len(self.ranks)
    }
}

impl Lender for Segment {
    fn take_back(&self, bytes: NonNull<u8>) {
        // A forked child has only a copy of its parent's buffer.
        let is_own = self.generation == fork::generation();
        if let Some(offset) = self.offset_of(bytes.as_ptr()).filter(|_| is_own) {
            let within = offset - arenas(self.ranks);
            self.header(within / ARENA).is_busy.0[within % ARENA / UNIT].store(false, Release);
        }
    }

    fn memory(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.at(self.arena(0)), self.ranks * ARENA)
    }
}

impl AsFd for Segment {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: every ring and buffer holds the segment, so none is left.
        let _ = unsafe { munmap(self.base.as_ptr().cast(), len(self.ranks)) };
    }
}
