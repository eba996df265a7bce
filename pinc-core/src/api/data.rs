//! The caller's values, with their type known at run time.

use std::slice;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::region::Region;
use crate::request::Memory;
use crate::{Char, DataType, Layout, Result, Value};

/// Values to write. It is made from a reference to a slice, a vector, an array, a string or
/// one value (`&1.5`); by [`Layout::of`]; or with the feature `ndarray` from an array or a view.
#[derive(Debug)]
pub struct Source<'a>(pub(super) Result<Memory<'a>>);

/// Room for values that are read. It is made like a [`Source`], from mutable references or by
/// [`Layout::of_mut`].
#[derive(Debug)]
pub struct Sink<'a>(pub(super) Result<Memory<'a>>);

impl Layout {
    /// The values of `data` that this layout describes, for writing.
    pub fn of<'a, T: Value>(&self, data: &'a [T]) -> Source<'a> {
        Source(self.apply(Region::shared(cast_slice(data)), T::TYPE, false))
    }

    /// The values of `data` that this layout describes, for reading into. All others stay.
    pub fn of_mut<'a, T: Value>(&self, data: &'a mut [T]) -> Sink<'a> {
        Sink(self.apply(Region::exclusive(cast_slice_mut(data)), T::TYPE, true))
    }

    pub(super) fn apply<'a>(
        &self,
        region: Region<'a>,
        data_type: DataType,
        distinct: bool,
    ) -> Result<Memory<'a>> {
        let (positions, shape) = self.resolve(region.len() / data_type.size(), distinct)?;
        Ok(Memory { region, data_type, positions, shape })
    }
}

macro_rules! buffers {
    ($([$($generics:tt)*] $type:ty => $shared:expr, $exclusive:expr;)*) => {$(
        impl<'a, T: Value, $($generics)*> From<&'a $type> for Source<'a> {
            fn from(data: &'a $type) -> Self {
                let region = Region::shared(cast_slice::<T, u8>($shared(data)));
                Self(Ok(Memory::plain(region, T::TYPE)))
            }
        }

        impl<'a, T: Value, $($generics)*> From<&'a mut $type> for Sink<'a> {
            fn from(data: &'a mut $type) -> Self {
                let region = Region::exclusive(cast_slice_mut::<T, u8>($exclusive(data)));
                Self(Ok(Memory::plain(region, T::TYPE)))
            }
        }
    )*};
}

buffers! {
    [] T => slice::from_ref, slice::from_mut;
    [] [T] => std::convert::identity, std::convert::identity;
    [] Vec<T> => Vec::as_slice, Vec::as_mut_slice;
    [] Box<[T]> => Box::as_ref, Box::as_mut;
    [const N: usize] [T; N] => <[T; N]>::as_slice, <[T; N]>::as_mut_slice;
}

impl<'a, T: Value> From<&'a mut [T]> for Source<'a> {
    fn from(data: &'a mut [T]) -> Self {
        (&*data).into()
    }
}

impl<'a> From<&'a String> for Source<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

impl<'a> From<&'a str> for Source<'a> {
    fn from(text: &'a str) -> Self {
        Char::from_bytes(text.as_bytes()).into()
    }
}
