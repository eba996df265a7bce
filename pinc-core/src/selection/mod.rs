//! Which values a call means, in a file and in memory. All of it is pure.

pub(crate) mod bounds;
mod decomposition;
mod extent;
mod lattice;
mod layout;
mod pattern;
mod places;
mod runs;
mod share;
mod sorted;

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

pub use self::decomposition::Decomposition;
pub use self::extent::Extent;
use self::extent::Span;
use self::lattice::Lattice;
pub use self::layout::Layout;
pub(crate) use self::pattern::{Locations, Pattern, Points, Strip};
pub use self::places::Places;
pub(crate) use self::runs::Runs;
pub use self::share::Selector;
use self::share::Share;
use self::sorted::Sorted;
pub(crate) use self::sorted::{Order, Unsorted};
use crate::error::{Result, ensure, error};
use crate::memory;

/// One item for each axis. A small call should not wait for the allocator.
pub(crate) type PerAxis<T> = SmallVec<[T; 4]>;

/// A part of a variable.
///
/// It is made from one [`Extent`] per dimension, as a tuple, an array or a vector. A lone `..`
/// is the whole variable. In a tuple, a [`Decomposition`] stands for all its dimensions.
///
/// ```
/// # use pinc_core::Selection;
/// # let _: [Selection; 6] = [
/// (3, 10, 20).into(),                     // one element
/// (3, 0..64, 32..).into(),                // a slab
/// (.., (0..64).step_by(2), ..).into(),    // every second row
/// (..).into(),                            // everything
/// Selection::slab(&[3, 0, 32], &[1, 64, 32]),
/// Selection::list([(3, 9, 5..8), (3, 2, 0..4)]),
/// # ];
/// ```
#[derive(Clone, Debug)]
pub struct Selection(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Whole,
    Slab(PerAxis<Extent>),
    List(Vec<Selection>),
    Part(Box<Share>),
    /// Row-major indices that follow each other.
    Run(Range<u64>),
    Invalid(crate::Error),
}

impl Selection {
    /// `count[d]` indices from `start[d]` along each dimension `d`.
    pub fn slab(start: &[usize], count: &[usize]) -> Self {
        if start.len() != count.len() {
            let (starts, counts) = (start.len(), count.len());
            return Self(Kind::Invalid(error!(
                InvalidArgument,
                "{starts} starts, but {counts} counts"
            )));
        }
        start.iter().zip(count).map(|(&start, &count)| Extent::new(start, count, 1)).collect()
    }

    /// Several slabs in any order, with their values one after another in memory. Where they
    /// overlap, the last one is written. For a list that is used again, build a
    /// [`Decomposition`].
    pub fn list<S: Into<Self>>(slabs: impl IntoIterator<Item = S>) -> Self {
        let mut list = Vec::new();
        let listed =
            slabs.into_iter().try_for_each(|it| memory::push(&mut list, it.into(), "slabs"));
        Self(listed.map_or_else(Kind::Invalid, |()| Kind::List(list)))
    }

    pub(crate) fn run(indices: Range<u64>) -> Self {
        Self(Kind::Run(indices))
    }

    /// The decomposition that it is made of, if it is.
    pub(crate) fn decomposition_mut(&mut self) -> Option<&mut Decomposition> {
        if let Kind::Part(share) = &mut self.0 { Some(&mut share.decomposition) } else { None }
    }

    /// The length to use in row-major indices for an unlimited axis that is not the first. The axis
    /// has `later` axes after it, and its length is now `len`. A write may make it longer.
    pub(crate) fn frame_len(&self, later: usize, len: u64, writes: bool) -> u64 {
        let wanted = match &self.0 {
            Kind::Slab(extents) => {
                extents.iter().rev().nth(later).map_or(0, Extent::reach).max(len)
            }
            Kind::List(slabs) => {
                slabs.iter().map(|slab| slab.frame_len(later, len, writes)).max().unwrap_or(len)
            }
            Kind::Part(share) => share.frame_len(later, len),
            _ => len,
        };
        if writes { wanted } else { wanted.min(len) }
    }

    /// One span per axis, for a selection that is a slab.
    fn spans(&self, space: &Space<'_>, supplied: Option<u64>) -> Result<PerAxis<Span>> {
        let (whole, axes) = (Extent::from(..), space.axes.len());
        let extents = match &self.0 {
            Kind::Whole => &smallvec![whole; axes],
            Kind::Slab(extents) => extents,
            Kind::Invalid(error) => return Err(error.clone()),
            _ => return Err(error!(InvalidArgument, "a slab is needed here, not a list")),
        };
        let given = extents.len();
        ensure!(
            given == axes,
            ShapeMismatch,
            "it has {axes} dimensions, but {given} were selected"
        );
        let mut spans = PerAxis::new();
        for (index, (extent, axis)) in extents.iter().zip(&space.axes).enumerate() {
            spans.push(extent.within(axis, space.growth.filter(|_| index == 0))?);
        }
        // Writing to `step..` writes as many records as the data holds.
        if let (Some(most), Some(supplied)) = (space.growth, supplied)
            && extents[0].is_open()
        {
            let record: u64 = spans[1..].iter().map(|span| span.count).product();
            let records = supplied.checked_div(record).unwrap_or(0);
            spans[0] = extents[0].with_count(records).within(&space.axes[0], Some(most))?;
        }
        Ok(spans)
    }

    /// Finds the selected values in a variable. A write tells how many it has `supplied`.
    pub(crate) fn resolve(&self, space: &Space<'_>, supplied: Option<u64>) -> Result<Selected> {
        match &self.0 {
            Kind::List(slabs) => Ok(Sorted::of_slabs(slabs, space)?.select(0)),
            Kind::Part(share) => share.resolve(space, supplied),
            Kind::Run(indices) => {
                let (end, size) = (indices.end, space.size());
                ensure!(end <= size, OutOfBounds, "{end} values are past the {size} that it holds");
                Ok(Selected::flat(Pattern::contiguous(indices.clone())))
            }
            _ => {
                let spans = self.spans(space, supplied)?;
                let pattern = space.pattern(&spans);
                let shape = spans.iter().filter(|span| !span.is_index).map(|span| span.count);
                Ok(Selected {
                    len: pattern.len(),
                    shape: shape.collect(),
                    pattern,
                    order: None,
                    frame: None,
                })
            }
        }
    }
}

/// One dimension of the array that is selected from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) len: u64,
}

/// The array that is selected from. Its size fits 63 bits, grown or not.
#[derive(Debug)]
pub(crate) struct Space<'a> {
    pub(crate) axes: PerAxis<Axis<'a>>,
    /// Whether the first axis is the unlimited one.
    pub(crate) has_records: bool,
    /// The length up to which the first axis may grow.
    pub(crate) growth: Option<u64>,
}

impl Space<'_> {
    fn of_shape(shape: &[u64]) -> Result<Self> {
        let size = shape.iter().fold(1, |size: u64, &len| size.saturating_mul(len.max(1)));
        ensure!(size <= i64::MAX as u64, TooLarge, "the shape {shape:?} has over 2^63 values");
        Ok(Self {
            axes: shape.iter().map(|&len| Axis { name: None, len }).collect(),
            has_records: false,
            growth: None,
        })
    }

    /// The most values that it can have.
    fn size(&self) -> u64 {
        let later = self.axes.iter().skip(self.growth.is_some().into());
        later.fold(self.growth.unwrap_or(1), |size, axis| size.saturating_mul(axis.len))
    }

    fn pattern(&self, spans: &[Span]) -> Pattern {
        let ranges = spans.iter().map(|span| [span.start, span.count, span.step]);
        Pattern::of_slab(ranges.zip(self.axes.iter().map(|axis| axis.len)))
    }
}

/// A selection, found in a variable.
#[derive(Debug)]
pub(crate) struct Selected {
    /// Row-major indices into the variable, ascending and each only once.
    pub(crate) pattern: Pattern,
    /// Where those are among the caller's values, unless in that same order.
    pub(crate) order: Option<Arc<Order>>,
    /// The number of the caller's values, and their shape.
    pub(crate) len: u64,
    pub(crate) shape: PerAxis<u64>,
    pub(crate) frame: Frame,
}

/// The lengths that row-major indices count with, for a variable that can grow along a later axis.
pub(crate) type Frame = Option<Box<PerAxis<u64>>>;

impl Selected {
    /// Values in the file's order, with no shape.
    pub(crate) fn flat(pattern: Pattern) -> Self {
        Self { len: pattern.len(), pattern, order: None, shape: PerAxis::new(), frame: None }
    }
}
