//! Indices along one dimension, and the Rust expressions that make selections of them.

use std::iter::StepBy;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::{Axis, Kind, Selection, bounds};
use crate::error::{Error, Result, Violation};

/// Indices along one dimension: `3`, any kind of range, or `(a..b).step_by(n)`.
///
/// A range without an end runs to the end of the dimension. When writing records, it runs to
/// the end of the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    start: u64,
    count: Option<u64>,
    step: u64,
    is_index: bool,
}

/// An extent that lies within its dimension.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub(super) start: u64,
    pub(super) count: u64,
    pub(super) step: u64,
    pub(super) is_index: bool,
}

impl Extent {
    /// `count` indices, from `start` and `step` apart.
    pub fn new(start: usize, count: usize, step: usize) -> Self {
        Self { start: start as u64, count: Some(count as u64), step: step as u64, is_index: false }
    }

    pub(super) fn is_open(&self) -> bool {
        self.count.is_none()
    }

    /// One past its last index; 0 if it is empty or has no end.
    pub(super) fn reach(&self) -> u64 {
        let last = self.count.and_then(|count| count.checked_sub(1));
        last.map_or(0, |last| {
            last.saturating_mul(self.step).saturating_add(self.start).saturating_add(1)
        })
    }

    pub(super) fn with_count(self, count: u64) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Checks the extent against an axis, which perhaps may grow to a greater length.
    pub(super) fn within(&self, axis: &Axis<'_>, growth: Option<u64>) -> Result<Span> {
        let Self { start, count, step, is_index } = *self;
        let limit = || match (axis.name, growth) {
            (_, Some(most)) => format!("the {most} records that the file's format holds"),
            (Some(name), None) => format!("the end of `{name}` (length {})", axis.len),
            (None, None) => format!("the end of a dimension of length {}", axis.len),
        };
        let count = count.unwrap_or_else(|| axis.len.saturating_sub(start).div_ceil(step.max(1)));
        let range = [start, count, step].map(i128::from);
        let Err(violation) = bounds::check(range, growth.unwrap_or(axis.len)) else {
            return Ok(Span { start, count, step, is_index });
        };
        let message = match violation {
            Violation::Start if is_index => format!("index {start} is past {}", limit()),
            Violation::Start => format!("start {start} is past {}", limit()),
            Violation::End => format!("index {} is past {}", bounds::last(range), limit()),
            _ => "a step must be at least 1".into(),
        };
        Err(Error::of_violation(violation, message))
    }

    fn stepping(mut indices: impl Iterator<Item = usize>, empty_at: usize) -> Self {
        let count = indices.size_hint().0;
        let start = indices.next().unwrap_or(empty_at);
        Self::new(start, count, indices.next().map_or(1, |second| second - start))
    }
}

macro_rules! extents {
    ($($type:ty => |$it:pat_param| $extent:expr;)*) => {$(
        impl From<$type> for Extent {
            fn from($it: $type) -> Self {
                $extent
            }
        }
    )*};
}

extents! {
    usize => |index| Self { is_index: true, ..Self::new(index, 1, 1) };
    Range<usize> => |range| Self::new(range.start, range.len(), 1);
    RangeTo<usize> => |range| (0..range.end).into();
    RangeInclusive<usize> => |range| Self::stepping(range.clone(), *range.start());
    RangeToInclusive<usize> => |range| (0..=range.end).into();
    RangeFrom<usize> => |range| Self { count: None, ..Self::new(range.start, 0, 1) };
    RangeFull => |_| (0..).into();
    StepBy<Range<usize>> => |indices| Self::stepping(indices, 0);
    StepBy<RangeInclusive<usize>> => |indices| Self::stepping(indices, 0);
}

impl From<RangeFull> for Selection {
    fn from(_: RangeFull) -> Self {
        Self(Kind::Whole)
    }
}

impl From<&Selection> for Selection {
    fn from(selection: &Selection) -> Self {
        selection.clone()
    }
}

impl<E: Into<Extent>> FromIterator<E> for Selection {
    fn from_iter<I: IntoIterator<Item = E>>(extents: I) -> Self {
        Self(Kind::Slab(extents.into_iter().map(Into::into).collect()))
    }
}

impl<E: Into<Extent>> From<Vec<E>> for Selection {
    fn from(extents: Vec<E>) -> Self {
        Self::from_iter(extents)
    }
}

impl<E: Into<Extent>, const N: usize> From<[E; N]> for Selection {
    fn from(extents: [E; N]) -> Self {
        Self::from_iter(extents)
    }
}

/// A scalar has no dimensions to select from.
impl From<()> for Selection {
    fn from((): ()) -> Self {
        Self(Kind::Slab(Default::default()))
    }
}

impl<E: Into<Extent> + Clone> From<&Vec<E>> for Selection {
    fn from(extents: &Vec<E>) -> Self {
        extents.as_slice().into()
    }
}

impl<E: Into<Extent> + Clone> From<&[E]> for Selection {
    fn from(extents: &[E]) -> Self {
        extents.iter().cloned().collect()
    }
}

/// A lone extent selects from a variable of one dimension.
macro_rules! lone_extents {
    ($($type:ty),*) => {$(
        impl From<$type> for Selection {
            fn from(extent: $type) -> Self {
                [extent].into()
            }
        }
    )*};
}

lone_extents!(Extent, usize, Range<usize>, RangeTo<usize>, RangeFrom<usize>);
lone_extents!(RangeInclusive<usize>, RangeToInclusive<usize>);
lone_extents!(StepBy<Range<usize>>, StepBy<RangeInclusive<usize>>);
