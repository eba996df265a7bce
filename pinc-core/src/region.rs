//! Strided copies into and out of memory: all of pinc-core's pointer arithmetic.
//!
//! The memory is not held as a slice, because the gaps of a strided array may be borrowed by
//! someone else.

use std::marker::PhantomData;
use std::{ptr, slice};

use crate::selection::{Locations, Points, Strip};

/// Scattered values are prefetched this many groups of four ahead.
const PREFETCH_DISTANCE: usize = 32;

#[inline(always)]
fn prefetch(address: *const u8) {
    // SAFETY: a prefetch reads nothing, and takes any address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

const fn size_at<T>(_: *mut T) -> usize {
    size_of::<T>()
}

/// [`Region::each_point`], compiled for each size.
macro_rules! each_point {
    ($region:expr, $points:ident, $copy:expr) => {
        match $points.size {
            1 => $region.each_point::<1>($points, $copy),
            2 => $region.each_point::<2>($points, $copy),
            4 => $region.each_point::<4>($points, $copy),
            8 => $region.each_point::<8>($points, $copy),
            size => unreachable!("no type has {size} bytes"),
        }
    };
}

/// Borrowed bytes. Strips are in bytes here, and are checked against the length.
#[derive(Debug)]
pub(crate) struct Region<'a> {
    start: *mut u8,
    len: usize,
    writable: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: a region is a borrow of plain bytes, and the methods that write through a shared
// reference are unsafe, leaving it to their callers to rule out races.
unsafe impl Send for Region<'_> {}
// SAFETY: as above.
unsafe impl Sync for Region<'_> {}

impl<'a> Region<'a> {
    pub(crate) fn shared(bytes: &'a [u8]) -> Self {
        // SAFETY: all the bytes are borrowed for `'a`, and are not to be written.
        unsafe { Self::from_raw(bytes.as_ptr().cast_mut(), bytes.len(), false) }
    }

    pub(crate) fn exclusive(bytes: &'a mut [u8]) -> Self {
        // SAFETY: all the bytes are borrowed exclusively for `'a`.
        unsafe { Self::from_raw(bytes.as_mut_ptr(), bytes.len(), true) }
    }

    /// # Safety
    /// The `len` bytes at `start` lie in one allocation. Those that will be visited are borrowed
    /// for `'a`, exclusively if `writable`.
    pub(crate) unsafe fn from_raw(start: *mut u8, len: usize, writable: bool) -> Self {
        Self { start, len, writable, borrow: PhantomData }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The address of a strip whose first and last runs, and so all, lie within the region.
    #[inline(always)]
    fn locate(&self, strip: Strip) -> *mut u8 {
        let reach = i128::from(strip.stride as i64) * i128::from(strip.count - 1);
        let room = self.len as i128 - i128::from(strip.len);
        let first = i128::from(strip.start);
        assert!(first <= room && (0..=room).contains(&(first + reach)), "a strip left its region");
        self.start.wrapping_add(strip.start as usize)
    }

    #[inline]
    pub(crate) fn run(&self, start: u64, len: u64) -> &[u8] {
        // SAFETY: the run is in bounds, and nobody writes what is being read.
        unsafe { slice::from_raw_parts(self.locate(Strip::run(start, len)), len as usize) }
    }

    /// # Safety
    /// Nothing else uses these bytes while the result lives.
    #[inline]
    #[expect(clippy::mut_from_ref)]
    pub(crate) unsafe fn run_mut(&self, start: u64, len: u64) -> &mut [u8] {
        assert!(self.writable);
        // SAFETY: the run is in bounds and writable, and the caller has it alone.
        unsafe { slice::from_raw_parts_mut(self.locate(Strip::run(start, len)), len as usize) }
    }

    /// Calls `copy` with the address of each point, which has `SIZE` bytes, and its number.
    #[inline(never)]
    fn each_point<const SIZE: usize>(
        &self,
        points: Points<'_>,
        copy: impl Fn(*mut [u8; SIZE], usize),
    ) {
        let (start, limit) = (self.start, (self.len + 1).saturating_sub(SIZE));
        let offset = |index: u32| (points.origin as usize).wrapping_add(index as usize * SIZE);
        let visit = |number: usize, index: u32| {
            assert!(offset(index) < limit, "a point left its region");
            copy(start.wrapping_add(offset(index)).cast(), number);
        };
        let (fours, rest) = points.indices.as_chunks::<4>();
        for (at, four) in fours.iter().enumerate() {
            if let Some(later) = fours.get(at + PREFETCH_DISTANCE) {
                prefetch(start.wrapping_add(offset(later[0])));
            }
            (0..4).for_each(|within| visit(4 * at + within, four[within]));
        }
        rest.iter().zip(4 * fours.len()..).for_each(|(&index, number)| visit(number, index));
    }

    /// Copies `locations` to the front of `output`, and advances that.
    #[inline(always)]
    pub(crate) fn gather(&self, locations: Locations<'_>, output: &mut &mut [u8]) {
        let (front, rest) = std::mem::take(output).split_at_mut(locations.len());
        *output = rest;
        let to = front.as_mut_ptr();
        // SAFETY: both sides are in bounds, and `front` is exclusive, so they do not overlap.
        unsafe {
            match locations {
                Locations::Strip(strip @ Strip { len, stride, count, .. }) => {
                    copy(
                        (self.locate(strip), stride as isize),
                        (to, len as isize),
                        len as usize,
                        count as usize,
                    );
                }
                Locations::Points(points) => each_point!(self, points, move |from, number| {
                    from.copy_to_nonoverlapping(to.add(number * size_at(from)).cast(), 1);
                }),
            }
        }
    }

    /// Copies the front of `input` to `locations`, and advances it.
    ///
    /// # Safety
    /// Nothing else uses those bytes during the call.
    #[inline(always)]
    pub(crate) unsafe fn scatter(&self, locations: Locations<'_>, input: &mut &[u8]) {
        assert!(self.writable);
        let (front, rest) = input.split_at(locations.len());
        *input = rest;
        let from = front.as_ptr();
        // SAFETY: both sides are in bounds, and the caller has the locations alone.
        unsafe {
            match locations {
                Locations::Strip(strip @ Strip { len, stride, count, .. }) => {
                    copy(
                        (from, len as isize),
                        (self.locate(strip), stride as isize),
                        len as usize,
                        count as usize,
                    );
                }
                Locations::Points(points) => each_point!(self, points, move |to, number| {
                    to.copy_from_nonoverlapping(from.add(number * size_at(to)).cast(), 1);
                }),
            }
        }
    }

    /// Copies `count` strips of single values into `rows`. The first is `strip`, and each next one
    /// starts `across` bytes further. The rows are `pitch` bytes apart. If `scatters` is set, the
    /// copy goes from the rows to the strips.
    ///
    /// # Safety
    /// If it `scatters`, nothing else uses those bytes during the call.
    pub(crate) unsafe fn transpose(
        &self,
        strip: Strip,
        (across, count): (u64, u64),
        (rows, pitch): (&mut [u8], usize),
        scatters: bool,
    ) {
        let last = strip.start.wrapping_add(across.wrapping_mul(count - 1));
        self.locate(Strip { start: last, ..strip });
        assert!(self.writable || !scatters);
        assert!((count as usize - 1) * pitch + (strip.count * strip.len) as usize <= rows.len());
        let copy = match strip.len {
            1 => transpose::<1>,
            2 => transpose::<2>,
            4 => transpose::<4>,
            8 => transpose::<8>,
            size => unreachable!("no type has {size} bytes"),
        };
        let own = (self.locate(strip), [across as isize, strip.stride as isize]);
        let other = (rows.as_mut_ptr(), [pitch as isize, strip.len as isize]);
        let [count, len] = [count, strip.count].map(|it| it as usize);
        let turned = |(start, [a, b]): (*mut u8, [isize; 2])| (start, [b, a]);
        // SAFETY: the corners of both sides are in bounds, and `rows` is exclusive.
        unsafe {
            if scatters {
                copy(turned(other), turned(own), [len, count])
            } else {
                copy(own, other, [count, len])
            }
        }
    }

    /// Sets all bytes of `locations` to 1.
    #[inline(always)]
    pub(crate) fn flag(bytes: &mut [u8], locations: Locations<'_>) {
        const ONES: [u8; 32] = [1; 32];
        let region = Region::exclusive(bytes);
        // SAFETY: the locations are in bounds, and no copy is longer than `ONES`.
        unsafe {
            match locations {
                Locations::Strip(strip @ Strip { len: len @ ..=32, stride, count, .. }) => {
                    copy(
                        (ONES.as_ptr(), 0),
                        (region.locate(strip), stride as isize),
                        len as usize,
                        count as usize,
                    );
                }
                Locations::Strip(strip) => {
                    strip.runs().for_each(|run| region.run_mut(run.start, strip.len).fill(1))
                }
                Locations::Points(points) => {
                    each_point!(region, points, |to, _| to.write_bytes(1, 1))
                }
            }
        }
    }
}

/// Copies a matrix of this `shape` between two `(address, strides)`, of which `from` is dense along
/// the first axis and `to` along the second. It goes by tiles, and uses up each cache line at once:
/// lines that are a power of two apart would push each other out.
///
/// # Safety
/// Each value is valid on both sides, and the sides do not overlap.
unsafe fn transpose<const SIZE: usize>(
    from: (*mut u8, [isize; 2]),
    to: (*mut u8, [isize; 2]),
    shape: [usize; 2],
) {
    const EDGE: usize = 16;
    let at = |(start, [down, right]): (*mut u8, [isize; 2]), row: usize, column: usize| {
        start.wrapping_offset(row as isize * down + column as isize * right).cast::<[u8; SIZE]>()
    };
    let mut tile = [[[0; SIZE]; EDGE]; EDGE];
    let is_dense = from.1[0] == SIZE as isize && to.1[1] == SIZE as isize;
    for left in (0..shape[1]).step_by(EDGE) {
        for top in (0..shape[0]).step_by(EDGE) {
            let (rows, columns) = (EDGE.min(shape[0] - top), EDGE.min(shape[1] - left));
            // SAFETY: each value is within the shape.
            unsafe {
                if is_dense && rows == EDGE && columns == EDGE {
                    (0..EDGE)
                        .for_each(|column| tile[column] = *at(from, top, left + column).cast());
                    for row in 0..EDGE {
                        *at(to, top + row, left).cast() = tile.each_ref().map(|column| column[row]);
                    }
                    continue;
                }
                for (column, values) in tile.iter_mut().enumerate().take(columns) {
                    (0..rows).for_each(|row| values[row] = *at(from, top + row, left + column));
                }
                for row in 0..rows {
                    for (column, values) in tile[..columns].iter().enumerate() {
                        *at(to, top + row, left + column) = values[row];
                    }
                }
            }
        }
    }
}

/// Copies `count` runs of `len` bytes between two `(address, stride)`. Short runs are moved
/// inline, as two words that may overlap: a call to `memcpy` would cost more than the copy.
///
/// # Safety
/// Each run is valid on both sides, and the sides do not overlap.
#[inline(always)]
unsafe fn copy(from: (*const u8, isize), to: (*mut u8, isize), len: usize, count: usize) {
    macro_rules! each_run {
        ($($at:expr => $bytes:expr),*) => {
            for run in 0..count as isize {
                // SAFETY: each part lies within its run, which the caller vouches for.
                unsafe {
                    let (from, to) = (from.0.offset(run * from.1), to.0.offset(run * to.1));
                    $(ptr::copy_nonoverlapping(from.add($at), to.add($at), $bytes);)*
                }
            }
        };
    }
    match len {
        1 => each_run!(0 => 1),
        2 => each_run!(0 => 2),
        3 => each_run!(0 => 3),
        4 => each_run!(0 => 4),
        5..=7 => each_run!(0 => 4, len - 4 => 4),
        8 => each_run!(0 => 8),
        9..=15 => each_run!(0 => 8, len - 8 => 8),
        16..=32 => each_run!(0 => 16, len - 16 => 16),
        _ => each_run!(0 => len),
    }
}
