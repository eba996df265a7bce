//! A sequence of positions, kept as a rule or as a list of runs rather than one by one.

use std::ops::Range;
use std::sync::Arc;

use pinc_comm::internal::{Reader, Writer};
use smallvec::smallvec;

use super::{Lattice, PerAxis, Runs};
use crate::Result;

/// `count` runs of `len` positions, `stride` apart. Arithmetic wraps, so that a stride in memory
/// can be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Strip {
    pub(crate) start: u64,
    pub(crate) len: u64,
    pub(crate) stride: u64,
    pub(crate) count: u64,
}

impl Strip {
    #[inline]
    pub(crate) fn run(start: u64, len: u64) -> Self {
        Self { start, len, stride: 0, count: 1 }
    }

    /// The same in bytes, for values of `size` bytes whose position 0 is at `origin`.
    #[inline]
    pub(crate) fn in_bytes(self, size: u64, origin: u64) -> Self {
        let start = self.start.wrapping_mul(size).wrapping_add(origin);
        Self { start, len: self.len * size, stride: self.stride.wrapping_mul(size), ..self }
    }

    #[inline]
    pub(crate) fn runs(self) -> impl Iterator<Item = Range<u64>> {
        (0..self.count).map(move |index| {
            let start = self.start.wrapping_add(index.wrapping_mul(self.stride));
            start..start + self.len
        })
    }
}

/// Single values of `size` bytes, each at `origin + size * index`. Arithmetic wraps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Points<'a> {
    pub(crate) origin: u64,
    pub(crate) size: u64,
    pub(crate) indices: &'a [u32],
}

/// Some bytes of memory or of a file, in either form that copies well.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Locations<'a> {
    Strip(Strip),
    Points(Points<'a>),
}

impl Locations<'_> {
    /// Their bytes.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Strip(strip) => strip.len as usize * strip.count as usize,
            Self::Points(points) => points.size as usize * points.indices.len(),
        }
    }
}

/// The `k`-th item of a pattern is at position [`at(k)`](Self::at). Patterns in a file ascend.
#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Lattice(Lattice),
    /// Runs that many variables and records can share, moved up by an offset.
    List(Arc<Runs>, u64),
}

impl Pattern {
    pub(crate) fn contiguous(positions: Range<u64>) -> Self {
        Self::Lattice(Lattice::new(positions.start, [(positions.end - positions.start, 1)]))
    }

    /// The row-major indices of a slab, from its start, count and step along each axis, and the
    /// length of that.
    pub(crate) fn of_slab(axes: impl DoubleEndedIterator<Item = ([u64; 3], u64)>) -> Self {
        let (mut first, mut stride, mut steps) = (0_u64, 1_u64, PerAxis::new());
        for ([start, count, step], len) in axes.rev() {
            // Only an empty slab can wrap, by starting at the end of many axes.
            first = first.wrapping_add(start.wrapping_mul(stride));
            steps.push((count, step.wrapping_mul(stride)));
            stride = stride.wrapping_mul(len);
        }
        // The other counts of an empty slab may be too large to multiply.
        if steps.iter().any(|&(count, _)| count == 0) {
            steps = smallvec![(0, 1)];
        }
        Self::Lattice(Lattice::new(first, steps))
    }

    /// The bytes of memory that it holds beyond a few words.
    pub(super) fn size(&self) -> usize {
        if let Self::List(runs, _) = self { runs.size() } else { 0 }
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Lattice(lattice) => lattice.len(),
            Self::List(runs, _) => runs.len(),
        }
    }

    /// The number of contiguous stretches.
    pub(crate) fn run_count(&self) -> u64 {
        match self {
            Self::Lattice(lattice) => lattice.run_count(),
            Self::List(runs, _) => runs.run_count(),
        }
    }

    /// See [`Lattice::sieved`]. `None` for a list.
    pub(crate) fn sieved(&self, gap: u64) -> Option<u64> {
        match self {
            Self::Lattice(lattice) => Some(lattice.sieved(gap)),
            Self::List(..) => None,
        }
    }

    pub(crate) fn at(&self, item: u64) -> u64 {
        match self {
            Self::Lattice(lattice) => lattice.at(item),
            Self::List(runs, offset) => runs.at(item) + offset,
        }
    }

    /// How many items of an ascending pattern lie before `position`.
    pub(crate) fn before(&self, position: u64) -> u64 {
        match self {
            Self::Lattice(lattice) => lattice.before(position),
            Self::List(runs, offset) => runs.before(position.saturating_sub(*offset)),
        }
    }

    /// Visits the positions of these items, in order.
    #[inline]
    pub(crate) fn walk(&self, items: Range<u64>, mut visit: impl FnMut(Strip)) {
        match self {
            Self::Lattice(lattice) => lattice.walk(items, visit),
            Self::List(runs, offset) => {
                runs.walk(items, |start, len| visit(Strip::run(start + offset, len)));
            }
        }
    }

    /// Visits the start and the length of every run, up to the first failure.
    #[inline]
    pub(crate) fn each_run(&self, mut visit: impl FnMut(u64, u64) -> Result<()>) -> Result<()> {
        let mut status = Ok(());
        self.walk(0..self.len(), |strip| {
            if status.is_ok() {
                status = strip.runs().try_for_each(|run| visit(run.start, strip.len));
            }
        });
        status
    }

    /// Visits the bytes of these items, in order, if each has `size` and position 0 is at `origin`.
    #[inline]
    pub(crate) fn locations(
        &self,
        items: Range<u64>,
        size: u64,
        origin: u64,
        mut visit: impl FnMut(Locations<'_>),
    ) {
        if let Self::List(runs, offset) = self
            && let Some(all) = runs.expanded()
        {
            let origin = origin.wrapping_add(offset * size);
            let indices = &all[items.start as usize..items.end as usize];
            return visit(Locations::Points(Points { origin, size, indices }));
        }
        self.walk(items, |strip| visit(Locations::Strip(strip.in_bytes(size, origin))));
    }

    /// A list travels apart from its patterns, which name it by the number that `list` gives.
    pub(crate) fn encode(&self, out: &mut Writer, list: impl FnOnce(&Arc<Runs>) -> usize) {
        match self {
            Self::Lattice(lattice) => lattice.encode(out.index(0)),
            Self::List(runs, offset) => _ = out.index(1 + list(runs)).number(*offset),
        }
    }

    pub(crate) fn decode(input: &mut Reader<'_>, lists: &[Arc<Runs>]) -> Option<Self> {
        Some(match input.index()?.checked_sub(1) {
            None => Self::Lattice(Lattice::decode(input)?),
            Some(list) => Self::List(lists.get(list)?.clone(), input.number()?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(pattern: &Pattern, positions: &[u64]) {
        let len = positions.len();
        assert_eq!(pattern.len(), len as u64);
        for position in 0..positions[len - 1] + 3 {
            let before = positions.partition_point(|&it| it < position);
            assert_eq!(pattern.before(position), before as u64, "{position}");
        }
        for start in 0..len {
            assert_eq!(pattern.at(start as u64), positions[start]);
            for end in start..=len {
                let mut walked = Vec::new();
                pattern
                    .walk(start as u64..end as u64, |strip| walked.extend(strip.runs().flatten()));
                assert_eq!(walked, positions[start..end]);
            }
        }
    }

    #[test]
    fn both_forms_match_the_positions_spelled_out() {
        for steps in
            [[(2, 1), (3, 5), (2, 20)], [(3, 2), (2, 6), (2, 30)], [(4, 1), (1, 9), (3, 4)]]
        {
            let positions = steps.iter().fold(vec![7], |inner, &(count, stride)| {
                (0..count).flat_map(|i| inner.iter().map(move |it| it + i * stride)).collect()
            });
            check(&Pattern::Lattice(Lattice::new(7, steps)), &positions);
            let mut runs = Runs::default();
            positions.iter().for_each(|position| runs.push(position - 5, 1));
            check(&Pattern::List(Arc::new(runs), 5), &positions);
        }
    }

    #[test]
    fn a_sieve_crosses_short_gaps_only() {
        let tile = Lattice::new(0, [(4, 1), (3, 8), (2, 100)]);
        assert_eq!([0, 4, 80].map(|gap| tile.sieved(gap)), [24, 44, 120]);
    }

    #[test]
    fn whole_rows_merge_into_one_run() {
        assert_eq!(Lattice::new(0, [(4, 1), (1, 9), (3, 4)]).run_count(), 1);
    }
}
