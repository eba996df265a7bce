//! Which bytes of a window have been written: a flag for each *unit* of 1, 2, 4 or 8 of them.

use std::ops::Range;

use pinc_comm::Buffer;

use crate::region::Region;
use crate::selection::{Locations, Points, Strip};

#[derive(Debug)]
pub(crate) struct Coverage {
    flags: Buffer,
    /// A unit is `1 << shift` bytes.
    shift: u32,
}

impl Coverage {
    /// For `len` bytes. A power of two that divides `alignment` divides all that is asked later.
    pub(crate) fn new(len: usize, alignment: u64) -> Self {
        let shift = (alignment | 8).trailing_zeros();
        let mut flags = Buffer::new(len >> shift);
        flags.fill(0);
        Self { flags, shift }
    }

    /// The units that lie wholly within `bytes`.
    #[inline]
    fn units(&self, bytes: Range<u64>) -> Range<usize> {
        let start = bytes.start.div_ceil(1 << self.shift) as usize;
        start..start.max((bytes.end >> self.shift) as usize)
    }

    /// Marks or clears a range of bytes.
    #[inline]
    pub(crate) fn set(&mut self, bytes: Range<u64>, covered: bool) {
        let units = self.units(bytes);
        self.flags.get_mut(units).unwrap_or_default().fill(covered.into());
    }

    #[inline]
    pub(crate) fn mark(&mut self, locations: Locations<'_>) {
        let scale = |bytes: u64| (bytes as i64 >> self.shift) as u64;
        let units = match locations {
            Locations::Strip(Strip { start, len, stride, count }) => Locations::Strip(Strip {
                start: scale(start),
                len: scale(len),
                stride: scale(stride),
                count,
            }),
            Locations::Points(Points { origin, size, indices }) => {
                Locations::Points(Points { origin: scale(origin), size: scale(size), indices })
            }
        };
        Region::flag(&mut self.flags, units);
    }

    /// From the first covered byte within `bytes` to the last.
    pub(crate) fn span(&self, bytes: Range<u64>) -> Option<Range<u64>> {
        let units = self.units(bytes);
        let flags = self.flags.get(units.clone())?;
        let offset = |unit: usize| ((units.start + unit) as u64) << self.shift;
        Some(offset(memchr::memchr(1, flags)?)..offset(memchr::memrchr(1, flags)? + 1))
    }

    /// The covered stretches within `bytes`.
    pub(crate) fn stretches(&self, bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let Range { start: mut at, end } = self.units(bytes);
        std::iter::from_fn(move || {
            let start = at + memchr::memchr(1, &self.flags[at..end])?;
            at = memchr::memchr(0, &self.flags[start..end]).map_or(end, |len| start + len);
            Some((start as u64) << self.shift..(at as u64) << self.shift)
        })
    }

    /// Copies what is not covered, of the bytes from `start` on, from `old` to `new`.
    pub(crate) fn patch(&self, start: u64, new: &mut [u8], old: &[u8]) {
        fn blend<const UNIT: usize>(flags: &[u8], new: &mut [u8], old: &[u8]) {
            let units = new.as_chunks_mut::<UNIT>().0.iter_mut().zip(old.as_chunks().0);
            for ((new, old), &flag) in units.zip(flags) {
                *new = std::hint::select_unpredictable(flag == 0, *old, *new);
            }
        }
        let blend = [blend::<1>, blend::<2>, blend::<4>, blend::<8>][self.shift as usize];
        blend(&self.flags[(start >> self.shift) as usize..], new, old);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_and_fills_holes() {
        let mut coverage = Coverage::new(32, 2 | 4);
        coverage.mark(Locations::Strip(Strip { start: 2, len: 2, stride: 6, count: 2 }));
        let origin = 6_u64.wrapping_neg();
        coverage.mark(Locations::Points(Points { origin, size: 4, indices: &[4, 7, 8] }));
        coverage.set(23..27, false);
        assert_eq!(coverage.span(4..32), Some(8..30));
        assert_eq!(Vec::from_iter(coverage.stretches(0..28)), [2..4, 8..14, 22..24, 26..28]);
        let mut new = [1; 8];
        coverage.patch(2, &mut new, &[7; 8]);
        assert_eq!(new, [1, 1, 7, 7, 7, 7, 1, 1]);
    }
}
