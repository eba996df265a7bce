//! Arrays and views of the `ndarray` crate, with any strides and no copy.

use ndarray::{ArrayBase, ArrayD, ArrayView, ArrayViewMut, Data, DataMut, Dimension};

use super::{File, Sink, Source, VarKey};
use crate::error::error;
use crate::region::Region;
use crate::request::Memory;
use crate::{Layout, Result, Selection, Value};

/// # Safety
/// The arguments describe an array that is borrowed for `'a`, exclusively if `writable`.
unsafe fn memory<'a, T: Value>(
    first: *mut T,
    shape: &[usize],
    strides: &[isize],
    writable: bool,
) -> Result<Memory<'a>> {
    let reach = |sign: isize| -> usize {
        let axes = shape.iter().zip(strides).filter(|(_, stride)| stride.signum() == sign);
        axes.map(|(len, stride)| (len - 1) * stride.unsigned_abs()).sum()
    };
    let (below, len) =
        if shape.contains(&0) { (0, 0) } else { (reach(-1), reach(-1) + reach(1) + 1) };
    let start = first.wrapping_sub(below).cast();
    // SAFETY: this spans the array from its lowest element to its highest, and the layout below
    // visits only its elements.
    let region = unsafe { Region::from_raw(start, len * size_of::<T>(), writable) };
    Layout::strided(below, shape, strides).apply(region, T::TYPE, writable)
}

impl<'a, T: Value, D: Dimension> From<ArrayView<'a, T, D>> for Source<'a> {
    fn from(view: ArrayView<'a, T, D>) -> Self {
        // SAFETY: the view borrows its elements for `'a`.
        Self::new(unsafe { memory(view.as_ptr().cast_mut(), view.shape(), view.strides(), false) })
    }
}

impl<'a, T: Value, D: Dimension> From<ArrayViewMut<'a, T, D>> for Sink<'a> {
    fn from(mut view: ArrayViewMut<'a, T, D>) -> Self {
        // SAFETY: the view, which is given up here, borrows its elements exclusively for `'a`.
        Self(unsafe { memory(view.as_mut_ptr(), view.shape(), view.strides(), true) })
    }
}

impl<'a, T: Value, S: Data<Elem = T>, D: Dimension> From<&'a ArrayBase<S, D, T>> for Source<'a> {
    fn from(array: &'a ArrayBase<S, D, T>) -> Self {
        array.view().into()
    }
}

impl<'a, T: Value, S: DataMut<Elem = T>, D: Dimension> From<&'a mut ArrayBase<S, D, T>>
    for Sink<'a>
{
    fn from(array: &'a mut ArrayBase<S, D, T>) -> Self {
        array.view_mut().into()
    }
}

impl File {
    /// [`get_vec`](Self::get_vec), with the shape of the selection. A dimension that is selected
    /// by a single index is dropped. Collective.
    pub fn get_array<T: Value>(
        &self,
        var: impl VarKey,
        selection: impl Into<Selection>,
    ) -> Result<ArrayD<T>> {
        let (values, shape) = self.get_shaped(var, &selection.into())?;
        let shape: Vec<_> = shape.into_iter().map(|len| len as usize).collect();
        ArrayD::from_shape_vec(shape, values).map_err(|cause| error!(TooLarge, "{cause}"))
    }
}
