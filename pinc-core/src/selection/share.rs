//! A decomposition among other axes, as in `(time, level, cell)` or `(cell, xyz)`.

use super::decomposition::Slab;
use super::extent::Span;
use super::{Axis, Decomposition, Extent, Kind, Pattern, PerAxis, Selected, Selection, Space};
use crate::error::{Result, ensure, error};

/// What a tuple selects with: an [`Extent`] for one dimension, or a reference to a
/// [`Decomposition`] for all of its own.
pub trait Selector: sealed::Selector {}

mod sealed {
    pub trait Selector {
        fn add_to(self, slab: &mut super::Builder);
    }
}

impl<E: Into<Extent>> Selector for E {}
impl<E: Into<Extent>> sealed::Selector for E {
    #[inline]
    fn add_to(self, slab: &mut Builder) {
        slab.extents.push(self.into());
    }
}

impl Selector for &Decomposition {}
impl sealed::Selector for &Decomposition {
    fn add_to(self, slab: &mut Builder) {
        slab.decompositions.push((slab.extents.len(), self.clone()));
    }
}

/// The items of a tuple so far.
#[derive(Debug, Default)]
pub struct Builder {
    extents: PerAxis<Extent>,
    /// Each with the number of extents before it.
    decompositions: Vec<(usize, Decomposition)>,
}

impl Builder {
    #[inline]
    fn finish(self) -> Selection {
        match &self.decompositions[..] {
            [] => Selection(Kind::Slab(self.extents)),
            [(at, decomposition)] => {
                decomposition.among(&self.extents[..*at], &self.extents[*at..])
            }
            _ => Selection(Kind::Invalid(error!(InvalidArgument, "it has two decompositions"))),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Share {
    pub(super) decomposition: Decomposition,
    /// Those of the other axes, and how many of them come first.
    extents: PerAxis<Extent>,
    before: usize,
}

impl Decomposition {
    /// The same share at one `index`, mostly a record, of a variable that has one more
    /// dimension in front.
    pub fn at(&self, index: usize) -> Selection {
        self.among(&[index.into()], &[])
    }

    /// The same share with other dimensions `before` and `after` its own. It is what a tuple such as
    /// `(step, .., &share)` selects, for a number of dimensions that is known only at run time.
    pub fn among(&self, before: &[Extent], after: &[Extent]) -> Selection {
        let extents = before.iter().chain(after).copied().collect();
        let share = Share { decomposition: self.clone(), extents, before: before.len() };
        Selection(Kind::Part(Box::new(share)))
    }
}

impl From<&Decomposition> for Selection {
    fn from(decomposition: &Decomposition) -> Self {
        decomposition.among(&[], &[])
    }
}

impl Share {
    /// See [`Selection::frame_len`].
    pub(super) fn frame_len(&self, later: usize, len: u64) -> u64 {
        let (before, after) = self.extents.split_at(self.before);
        let reach = |extent: &Extent| extent.reach().max(len);
        let own = self.decomposition.shape().iter().copied();
        let all = before.iter().map(reach).chain(own).chain(after.iter().map(reach));
        all.rev().nth(later).unwrap_or(len)
    }

    fn check_shape(&self, space: &Space<'_>) -> Result<()> {
        let (shape, others) = (self.decomposition.shape(), self.extents.len());
        let mut lens = Vec::from_iter(space.axes.iter().map(|axis| axis.len));
        // A shape with the unlimited dimension may be of the first records, or of more to come.
        if space.has_records && self.before == 0 && shape.len() + others == lens.len() {
            lens[0] = shape.first().map_or(lens[0], |&it| it.min(space.growth.unwrap_or(lens[0])));
        }
        let advice = match lens.len().checked_sub(shape.len() + others) {
            Some(1) if others == 0 && space.has_records => "; name a record too",
            Some(0) | None => "",
            Some(_) => "; select the other dimensions too",
        };
        ensure!(
            lens.len() == shape.len() + others && lens[self.before..].starts_with(shape),
            ShapeMismatch,
            "its shape is {lens:?}, but the decomposition is of {shape:?}{advice}"
        );
        Ok(())
    }

    pub(super) fn resolve(&self, space: &Space<'_>, supplied: Option<u64>) -> Result<Selected> {
        self.check_shape(space)?;
        let Self { decomposition, extents, before } = self;
        let (cells, size) =
            (decomposition.len() as u64, decomposition.shape().iter().product::<u64>());

        // To the caller, the decomposition is one axis of its own values.
        let (mut axes, mut extents) = (space.axes.clone(), extents.clone());
        axes.drain(*before..before + decomposition.shape().len());
        axes.insert(*before, Axis { name: None, len: cells });
        extents.insert(*before, (..).into());
        let growth = space.growth.filter(|_| *before > 0);
        let own = Space { axes, has_records: space.has_records && *before > 0, growth };
        let spans = Selection(Kind::Slab(extents)).spans(&own, supplied)?;
        let shape = spans.iter().filter(|span| !span.is_index).map(|span| span.count).collect();
        if spans.iter().any(|span| span.count == 0) {
            return Ok(Selected { shape, ..Selected::flat(Pattern::contiguous(0..0)) });
        }

        let along =
            |(span, axis): (&Span, &Axis<'_>)| ([span.start, span.count, span.step], axis.len);
        let all = Slab::from_iter(spans.iter().zip(&own.axes).map(along));
        let (mut outer, inner) = (Slab::from(&all[..*before]), Slab::from(&all[before + 1..]));
        let block = size * inner.iter().map(|(_, len)| len).product::<u64>();
        let offset = Pattern::of_slab(outer.iter().copied()).at(0) * block;
        outer.iter_mut().for_each(|([start, ..], _)| *start = 0);
        outer.iter_mut().take(1).for_each(|(_, len)| *len = 0);
        Ok(Selected { shape, ..decomposition.spread([outer, inner])?.select(offset) })
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Selector, $($rest: Selector),*> From<($first, $($rest),*)> for Selection {
            #[allow(non_snake_case)]
            fn from(($first, $($rest),*): ($first, $($rest),*)) -> Self {
                let mut slab = Builder::default();
                $first.add_to(&mut slab);
                $($rest.add_to(&mut slab);)*
                slab.finish()
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);
