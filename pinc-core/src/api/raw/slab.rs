//! Slabs as C gives them, checked against the definitions of a file.

use std::fmt::Display;

use crate::error::{Error, Result, Violation, ensure};
use crate::format::{Header, LARGEST_OFFSET};
use crate::selection::{Pattern, PerAxis, bounds};
use crate::{Decomposition, Extent, Selection};

/// An item of one of C's arrays, at any address.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed)]
pub struct Unaligned<T: Copy>(pub T);

/// Each array has an entry for each axis, or none. Counts and strides are then 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slab<'a> {
    /// The first index.
    pub start: &'a [Unaligned<i64>],
    /// The number of indices.
    pub count: &'a [Unaligned<i64>],
    /// The distance between them.
    pub stride: &'a [Unaligned<i64>],
}

impl Slab<'_> {
    /// The start, the count and the stride.
    #[inline(always)]
    pub fn along(&self, axis: usize) -> [i64; 3] {
        let entry = |list: &[Unaligned<i64>]| list.get(axis).map_or(1, |it| it.0);
        [entry(self.start), entry(self.count), entry(self.stride)]
    }
}

#[derive(Debug)]
pub(super) enum Indices {
    /// Row-major indices that follow each other from this one on.
    Run(u64),
    Any(Box<Selection>),
}

/// Some values of a variable.
#[derive(Debug)]
pub struct Part {
    pub(super) indices: Indices,
    pub(super) len: usize,
}

impl Part {
    /// The number of values.
    pub fn count(&self) -> usize {
        self.len
    }

    /// A decomposition, perhaps at one index of a further, leading dimension.
    pub(super) fn of(decomposition: &Decomposition, index: Option<usize>) -> Self {
        let selection = index.map_or_else(|| decomposition.into(), |index| decomposition.at(index));
        Self { indices: Indices::Any(selection.into()), len: decomposition.len() }
    }
}

/// The lengths that a request for one variable must keep within.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds<'a> {
    header: &'a Header,
    var: usize,
    dims: &'a [usize],
    /// Whether the request may add records.
    grows: bool,
    writes: bool,
}

impl<'a> Bounds<'a> {
    #[inline]
    pub(super) fn new(header: &'a Header, var: usize, writes: bool) -> Self {
        let definition = &header.vars[var];
        Self { header, var, dims: &definition.dims, grows: writes && definition.is_record, writes }
    }

    pub(super) fn axes(&self) -> usize {
        self.dims.len()
    }

    pub(super) fn has_records(&self) -> bool {
        self.header.vars[self.var].is_record
    }

    /// Whether row-major indices change as the variable grows, so that a request cannot keep them.
    #[inline]
    pub(super) fn grows_inside(&self) -> bool {
        self.header.grows_inside(self.var)
    }

    #[inline(always)]
    pub(super) fn len(&self, axis: usize) -> u64 {
        if axis > 0 || !self.grows {
            return self.header.dim_len(self.dims[axis]);
        }
        let (most, size) = (self.header.most_records(), self.header.vars[self.var].size());
        // A variable that has no place yet may be larger than the records are.
        if size > self.header.sections.record_size { most.min(LARGEST_OFFSET / size) } else { most }
    }

    #[cold]
    fn error(&self, slab: &Slab<'_>, axis: usize, violation: Violation) -> Error {
        let (range @ [start, count, stride], len) =
            (slab.along(axis).map(i128::from), self.len(axis));
        let limit = match axis == 0 && self.grows {
            true => format!("the {len} records that the file can have"),
            false => format!("{} (length {len})", self.header.dims[self.dims[axis]].name),
        };
        let message: &dyn Display = match violation {
            Violation::Missing => &"its start is null",
            Violation::Start => &format!("start {start} is outside {limit}"),
            Violation::Count => &format!("the count of axis {axis} is {count}"),
            Violation::End => &format!("index {} is past the end of {limit}", bounds::last(range)),
            Violation::Step => &format!("the stride of axis {axis} is {stride}"),
        };
        Error::of_violation(violation, message)
    }

    /// Gives the row-major indices of a slab. As in PnetCDF, a bad start along any axis is reported
    /// before a bad count, and that before a bad stride.
    pub(super) fn check(&self, slab: &Slab<'_>) -> Result<Pattern> {
        let axes = self.check_against(slab, |axis| self.len(axis))?;
        Ok(Pattern::of_slab(axes.iter().map(|&(range, len)| (range.map(|it| it as u64), len))))
    }

    /// Gives the range and the length of each axis.
    #[inline]
    fn check_against(
        &self,
        slab: &Slab<'_>,
        len: impl Fn(usize) -> u64,
    ) -> Result<PerAxis<([i64; 3], u64)>> {
        if slab.start.len() < self.axes() {
            return Err(self.error(slab, 0, Violation::Missing));
        }
        let axes = PerAxis::from_iter((0..self.axes()).map(|axis| (slab.along(axis), len(axis))));
        let violations = axes.iter().enumerate().filter_map(|(axis, &(range, len))| {
            Some((axis, bounds::check(range.map(i128::from), len).err()?))
        });
        let rank = |&(_, it): &(usize, Violation)| (it != Violation::Start, it == Violation::Step);
        if let Some((axis, violation)) = violations.min_by_key(rank) {
            return Err(self.error(slab, axis, violation));
        }
        Ok(axes)
    }

    fn extents(&self, slab: &Slab<'_>) -> Selection {
        let extent = |axis| {
            let [start, count, step] = slab.along(axis).map(|it| it as usize);
            Extent::new(start, count, step)
        };
        (0..self.axes()).map(extent).collect()
    }

    /// [`len`](Self::len), where a write may make any unlimited axis longer.
    fn room(&self, axis: usize) -> u64 {
        let grows =
            self.writes && self.grows_inside() && self.header.dims[self.dims[axis]].len == 0;
        if grows { LARGEST_OFFSET } else { self.len(axis) }
    }

    /// A decomposition along its `own` axes, and `slab` along the others.
    pub(super) fn among(
        &self,
        (decomposition, own): (&Decomposition, &[usize]),
        slab: &Slab<'_>,
    ) -> Result<Part> {
        let first = own.first().copied().unwrap_or(0);
        let is_marked = !own.is_empty() && own.iter().copied().eq(first..first + own.len());
        ensure!(
            is_marked,
            InvalidArgument,
            "the counts of the decomposition's axes must mark them, all in a row"
        );
        let [start, count, stride] = [(0, 0), (1, 0), (2, 1)].map(|(which, neutral)| {
            let entry = |axis| if own.contains(&axis) { neutral } else { slab.along(axis)[which] };
            PerAxis::from_iter((0..self.axes()).map(entry).map(Unaligned))
        });
        let others = Slab { start: &start, count: &count, stride: &stride };
        let axes = self.check_against(&others, |axis| self.room(axis))?;
        let ranges = Vec::from_iter(axes.iter().map(|(range, _)| range.map(|it| it as usize)));
        let parts = [&ranges[..first], &ranges[first + own.len()..]];
        let len =
            parts.concat().iter().fold(decomposition.len(), |all, it| all.saturating_mul(it[1]));
        ensure!(len < 1 << 59, TooLarge, "over 2^59 values are selected");
        let extent = |&[start, count, step]: &[usize; 3]| Extent::new(start, count, step);
        let [before, after] = parts.map(|part| Vec::from_iter(part.iter().map(extent)));
        Ok(Part { indices: Indices::Any(decomposition.among(&before, &after).into()), len })
    }

    /// Slabs of a variable that [grows inside](Self::grows_inside).
    pub(super) fn unplaced<'s>(&self, slabs: impl Iterator<Item = Slab<'s>>) -> Result<Part> {
        let (mut list, mut len) = (Vec::new(), 0_u64);
        for slab in slabs {
            let axes = self.check_against(&slab, |axis| self.room(axis))?;
            let count =
                axes.iter().fold(1, |all: u64, (range, _)| all.saturating_mul(range[1] as u64));
            len = len.saturating_add(count);
            list.push(self.extents(&slab));
        }
        ensure!(len < 1 << 59, TooLarge, "over 2^59 values are selected");
        let selection = if list.len() == 1 { list.remove(0) } else { Selection::list(list) };
        Ok(Part { indices: Indices::Any(selection.into()), len: len as usize })
    }

    /// The first row-major index and the length of a slab that is valid, not empty, has no strides,
    /// and is all in a row.
    #[inline]
    pub(super) fn run_of(&self, slab: &Slab<'_>) -> Option<(u64, u64)> {
        let (mut first, mut len) = (0, 1);
        if slab.start.len() < self.axes() || !slab.stride.is_empty() || self.grows_inside() {
            return None;
        }
        for axis in 0..self.axes() {
            let ([start, count, _], whole) = (slab.along(axis), self.len(axis));
            bounds::check([start.into(), count.into(), 1], whole).ok()?;
            if count == 0 || (len > 1 && (count as u64) < whole) {
                return None;
            }
            (first, len) = (first * whole + start as u64, len * count as u64);
        }
        Some((first, len))
    }

    pub(super) fn slab(&self, slab: &Slab<'_>) -> Result<Part> {
        if let Some((first, len)) = self.run_of(slab) {
            return Ok(Part { indices: Indices::Run(first), len: len as usize });
        }
        if self.grows_inside() {
            return self.unplaced([*slab].into_iter());
        }
        let pattern = self.check(slab)?;
        let indices = match pattern.run_count() {
            1 => Indices::Run(pattern.at(0)),
            _ => Indices::Any(self.extents(slab).into()),
        };
        Ok(Part { indices, len: pattern.len() as usize })
    }

    pub(super) fn share(&self, decomposition: &Decomposition, index: Option<i64>) -> Result<Part> {
        if let Some(index) = index {
            let len = if self.dims.is_empty() { 0 } else { self.len(0) };
            let missing = |it| Error::of_violation(it, format_args!("there is no record {index}"));
            bounds::check([index.into(), 1, 1], len).map_err(missing)?;
        }
        Ok(Part::of(decomposition, index.map(|index| index as usize)))
    }
}
