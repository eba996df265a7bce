//! Memory whose axes are in another order than the file's.
//!
//! In the file's order, each value is then on a cache line of its own, and that line's other values
//! belong to later slices of some outer axis, often in other windows. So such slices are transposed
//! together, a *band* at a time, and the band is kept until all its values have been moved.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use pinc_comm::Buffer;

use crate::region::Region;
use crate::selection::Pattern;

const LINE: u64 = 64;
/// A slice with fewer values stays in the cache until the next.
const LEAST_SLICE: u64 = 256;
/// The bytes of a band: at least, if the axis has them, and at most.
const BAND: Range<u64> = 64 << 10..16 << 20;
/// What the bands of the process may hold. Beyond it, values are moved one by one.
const BUDGET: usize = 64 << 20;

static HELD: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
struct Band {
    /// Its values, in the file's order and in the type of memory. `None` once it is not in use.
    bytes: Option<Buffer>,
    is_new: bool,
    /// The values that are still to be moved.
    left: u64,
}

impl Band {
    fn release(&mut self) {
        HELD.fetch_sub(self.bytes.take().map_or(0, |bytes| bytes.len()), Relaxed);
    }
}

impl Drop for Band {
    fn drop(&mut self) {
        self.release();
    }
}

#[derive(Debug)]
pub(super) struct Transposition {
    /// The bytes of a value.
    size: u64,
    /// The values of a slice, the slices of the axis and of a band, and their distance in bytes.
    slice: u64,
    slices: u64,
    depth: u64,
    stride: u64,
    /// By their first values.
    bands: Mutex<HashMap<u64, Arc<Mutex<Band>>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Transposition {
    /// `None` unless it pays for values of `size` bytes at these `positions`.
    pub(super) fn of(positions: &Pattern, size: u64) -> Option<Box<Self>> {
        let Pattern::Lattice(lattice) = positions else { return None };
        let distance = |stride: u64| (stride as i64).unsigned_abs().saturating_mul(size);
        let mut steps = lattice.steps();
        let (_, (mut slice, inner)) = (steps.next().filter(|(run, _)| *run == 1)?, steps.next()?);
        let (slices, stride) = steps.find(|&(count, stride)| {
            let is_near = (1..=LINE / 4).contains(&distance(stride));
            slice *= if is_near { 1 } else { count };
            is_near
        })?;
        let bytes = slice.checked_mul(size)?;
        let depth =
            (LINE / distance(stride)).max(BAND.start / bytes).min(BAND.end / bytes).min(slices);
        let pays = slice >= LEAST_SLICE && depth > 1 && distance(inner) >= LINE / 2;
        let (stride, bands) = (stride.wrapping_mul(size), Mutex::default());
        pays.then(|| Box::new(Self { size, slice, slices, depth, stride, bands }))
    }

    /// Calls `visit` with each band that has some of `values`: the band's range, the part of
    /// `values` in it, and the band.
    fn each_band(
        &self,
        mut values: Range<u64>,
        mut visit: impl FnMut(Range<u64>, Range<u64>, &mut Band),
    ) {
        while !values.is_empty() {
            let (slice, within) =
                (values.start / self.slice, values.start / self.slice % self.slices);
            let first = slice - within % self.depth;
            let depth = self.depth.min(self.slices - (within - within % self.depth));
            let all = first * self.slice..(first + depth) * self.slice;
            let open = || {
                let len = (depth * self.slice * self.size) as usize;
                let fits = |held| Some(held + len).filter(|&total| total <= BUDGET);
                let bytes =
                    HELD.fetch_update(Relaxed, Relaxed, fits).ok().map(|_| Buffer::new(len));
                Arc::new(Mutex::new(Band { bytes, is_new: true, left: all.end - all.start }))
            };
            let band = lock(&self.bands).entry(all.start).or_insert_with(open).clone();
            let (mut band, part) = (lock(&band), values.start..values.end.min(all.end));
            band.left = band.left.saturating_sub(part.end - part.start);
            values.start = part.end;
            visit(all, part, &mut band);
            if band.left == 0 {
                band.release();
            }
        }
    }

    fn bytes_of(&self, part: &Range<u64>, all: &Range<u64>) -> Range<usize> {
        ((part.start - all.start) * self.size) as usize
            ..((part.end - all.start) * self.size) as usize
    }

    /// Copies all values of a band from memory, or else to it.
    ///
    /// # Safety
    /// If it `scatters`, nothing else uses those values in memory.
    unsafe fn copy(
        &self,
        (region, positions): (&Region<'_>, &Pattern),
        all: Range<u64>,
        band: &mut [u8],
        scatters: bool,
    ) {
        let (across, mut done) = ((self.stride, (all.end - all.start) / self.slice), 0);
        positions.walk(all.start..all.start + self.slice, |strip| {
            let rows =
                (&mut band[(done * self.size) as usize..], (self.slice * self.size) as usize);
            // SAFETY: as the caller promises.
            unsafe { region.transpose(strip.in_bytes(self.size, 0), across, rows, scatters) };
            done += strip.count;
        });
    }

    /// Gives `take` each part of `values`: with its bytes in a row, unless there is no room for that.
    pub(super) fn gather(
        &self,
        memory: (&Region<'_>, &Pattern),
        values: Range<u64>,
        mut take: impl FnMut(Range<u64>, Option<&[u8]>),
    ) {
        self.each_band(values, |all, part, Band { bytes, is_new, .. }| {
            if let Some(bytes) = bytes.as_mut().filter(|_| std::mem::take(is_new)) {
                // SAFETY: it only reads.
                unsafe { self.copy(memory, all.clone(), bytes, false) };
            }
            let within = self.bytes_of(&part, &all);
            take(part, bytes.as_ref().map(|bytes| &bytes[within]));
        });
    }

    /// Has `give` fill in each part of `values` likewise. They reach memory once their band has had as
    /// many values as it holds. A value may be given again, and the last one counts.
    ///
    /// # Safety
    /// Nothing but this transposition uses the request's values in memory.
    pub(super) unsafe fn scatter(
        &self,
        memory: (&Region<'_>, &Pattern),
        values: Range<u64>,
        mut give: impl FnMut(Range<u64>, Option<&mut [u8]>),
    ) {
        self.each_band(values, |all, part, Band { bytes, left, .. }| {
            let within = self.bytes_of(&part, &all);
            give(part, bytes.as_mut().map(|bytes| &mut bytes[within]));
            if let Some(bytes) = bytes.as_mut().filter(|_| *left == 0) {
                // SAFETY: as the caller promises, and the band is locked.
                unsafe { self.copy(memory, all, bytes, true) };
            }
        });
    }
}
