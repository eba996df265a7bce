//! Where values lie in the caller's memory.

use super::{Lattice, Pattern, Selection, Space};
use crate::error::{Result, ensure};

/// How the values of a selection lie in a larger or reordered array, so that an array with
/// ghost cells or other axes is transferred without a copy.
///
/// A mistake in building a layout is reported by the call that uses it, so the rank still joins
/// that collective.
///
/// ```
/// # use pinc_core::{Layout, World};
/// # let (world, folder) = (World::single()?, tempfile::tempdir()?);
/// # let mut schema = pinc_core::create(&world, folder.path().join("halo.nc"))?;
/// # let dims = [schema.add_dimension("y", 2)?, schema.add_dimension("x", 3)?];
/// # let temp = schema.add_variable::<i32>("temp", &dims)?;
/// # let mut file = schema.finish()?;
/// let field = [
///     0, 0, 0, 0, 0, //
///     0, 1, 2, 3, 0, //
///     0, 4, 5, 6, 0, //
///     0, 0, 0, 0, 0,
/// ];
/// let interior = Layout::new(&[4, 5]).select((1..3, 1..4));
/// file.put(temp, .., interior.of(&field))?;
///
/// let mut columns = [0; 6];
/// file.get(temp, .., Layout::new(&[3, 2]).transpose().of_mut(&mut columns))?;
/// assert_eq!(columns, [1, 4, 2, 5, 3, 6]);
/// # Ok::<_, pinc_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Layout(Result<Strided>);

#[derive(Clone, Debug)]
struct Strided {
    first: i128,
    /// The length and the stride of each axis, outermost first.
    axes: Vec<(u64, i128)>,
    /// The size of the whole array, where that is known.
    size: Option<u64>,
}

impl Strided {
    fn shape(&self) -> Vec<u64> {
        self.axes.iter().map(|(len, _)| *len).collect()
    }
}

impl Layout {
    /// A whole array of this shape, in row-major order.
    pub fn new(shape: &[usize]) -> Self {
        let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
        Self(Space::of_shape(&shape).map(|_| {
            let stride = |axis: usize| shape[axis + 1..].iter().product::<u64>().into();
            let axes = shape.iter().enumerate().map(|(axis, &len)| (len, stride(axis))).collect();
            Strided { first: 0, axes, size: Some(shape.iter().product()) }
        }))
    }

    /// An array whose first value is at index `first`, with these distances, in values, between
    /// neighbours along each axis. A stride may be negative, and for writing also 0.
    pub fn strided(first: usize, shape: &[usize], strides: &[isize]) -> Self {
        Self::new(shape).then(|mut layout| {
            let (axes, given) = (shape.len(), strides.len());
            ensure!(
                axes == given,
                InvalidArgument,
                "the layout has {axes} axes, but {given} strides"
            );
            layout.axes.iter_mut().zip(strides).for_each(|(axis, &stride)| axis.1 = stride as i128);
            Ok(Strided { first: first as i128, size: None, ..layout })
        })
    }

    fn then(self, change: impl FnOnce(Strided) -> Result<Strided>) -> Self {
        Self(self.0.and_then(change))
    }

    /// Only a slab of the array. An axis selected by a single index is dropped.
    #[must_use]
    pub fn select(self, slab: impl Into<Selection>) -> Self {
        self.then(|mut layout| {
            let spans = slab.into().spans(&Space::of_shape(&layout.shape())?, None);
            let spans = spans.map_err(|error| error.during("the layout"))?;
            for (span, (_, stride)) in spans.into_iter().zip(std::mem::take(&mut layout.axes)) {
                layout.first =
                    layout.first.saturating_add(stride.saturating_mul(span.start.into()));
                if !span.is_index {
                    layout.axes.push((span.count, stride.saturating_mul(span.step.into())));
                }
            }
            Ok(layout)
        })
    }

    /// The same values with their axes in another order: the variable's axis `i` is the array's
    /// axis `order[i]`.
    #[must_use]
    pub fn permute(self, order: &[usize]) -> Self {
        self.then(|layout| {
            let axes = layout.axes.len();
            let complete = order.len() == axes && (0..axes).all(|axis| order.contains(&axis));
            ensure!(
                complete,
                InvalidArgument,
                "{order:?} is not an order of the layout's {axes} axes"
            );
            Ok(Strided { axes: order.iter().map(|&axis| layout.axes[axis]).collect(), ..layout })
        })
    }

    /// The same values with their axes reversed, as between C and Fortran.
    #[must_use]
    pub fn transpose(self) -> Self {
        self.then(|layout| Ok(Strided { axes: layout.axes.into_iter().rev().collect(), ..layout }))
    }

    /// The positions in a buffer of `len` values, and their shape. Those that are to be filled
    /// must all be `distinct`.
    pub(crate) fn resolve(&self, len: usize, distinct: bool) -> Result<(Pattern, Vec<u64>)> {
        let layout = self.0.as_ref().map_err(Clone::clone)?;
        let size = layout.size.unwrap_or(len as u64);
        ensure!(
            size == len as u64,
            ShapeMismatch,
            "the layout is of {size} values, but the data has {len}"
        );
        let steps = layout.axes.iter().rev().map(|&(count, stride)| (count, stride as u64));
        let pattern = Pattern::Lattice(Lattice::new(layout.first as u64, steps));
        if pattern.len() > 0 {
            let mut axes: Vec<_> = layout.axes.iter().filter(|(count, _)| *count > 1).collect();
            axes.sort_by_key(|(_, stride)| stride.unsigned_abs());
            let (mut low, mut high) = (layout.first, layout.first);
            for &(count, stride) in axes {
                let nested = stride.unsigned_abs() > high.abs_diff(low);
                ensure!(
                    nested || !distinct,
                    InvalidArgument,
                    "the axes of the layout run into each other"
                );
                let end = if stride < 0 { &mut low } else { &mut high };
                *end = end.saturating_add(stride.saturating_mul((count - 1).into()));
            }
            let within = low >= 0 && high < len as i128;
            ensure!(
                within,
                ShapeMismatch,
                "the layout spans {low}..={high}, but the data has {len} values"
            );
        }
        Ok((pattern, layout.shape()))
    }
}
