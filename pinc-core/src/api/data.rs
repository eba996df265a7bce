//! The caller's values, with their type known at run time.

use std::{ptr, slice};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::error::ensure;
use crate::format::Header;
use crate::region::Region;
use crate::request::Memory;
use crate::{Char, DataType, Element, Layout, Result, Value, Values};

/// Values to write.
///
/// It is made from a reference to one [`Element`] (`&1.5`), to a slice, a vector or an array of
/// them, to [`Values`], to a string, or to a list of strings. [`Layout::of`] and
/// [`column`](Self::column) make one too, and with the feature `ndarray` an array or a view does.
///
/// A list of strings goes to a variable of netCDF-4's strings, or to one of characters. There, each
/// string is padded with NULs to the length of the last dimension.
#[derive(Debug)]
pub struct Source<'a>(pub(super) Result<Given<'a>>);

#[derive(Debug)]
pub(super) enum Given<'a> {
    Memory(Memory<'a>),
    Strings(Vec<&'a [u8]>),
}

/// Room for values that are read. It is made like a [`Source`], from mutable references or by
/// [`Layout::of_mut`]; but not from `bool` or from strings.
#[derive(Debug)]
pub struct Sink<'a>(pub(super) Result<Memory<'a>>);

impl<'a> Source<'a> {
    pub(super) fn new(memory: Result<Memory<'a>>) -> Self {
        Self(memory.map(Given::Memory))
    }

    /// One field of each struct in a slice, with no copy.
    ///
    /// ```
    /// # use pinc_core::Source;
    /// struct Particle {
    ///     position: [f64; 3],
    ///     id: i32,
    /// }
    /// let particles = [Particle { position: [0.5; 3], id: 7 }];
    /// let positions = Source::column(&particles, |particle| &particle.position);
    /// let ids = Source::column(&particles, |particle| &particle.id);
    /// ```
    ///
    /// The call that uses it fails unless `field` gives the same field of each.
    pub fn column<S, E: Element>(structs: &'a [S], field: impl Fn(&S) -> &E) -> Self {
        let offsets = structs.iter().map(|it| offset(it, field(it)));
        let start = structs.as_ptr().cast_mut();
        // SAFETY: the structs are borrowed for `'a`, and `field` has lent an `E` at each offset.
        Self::new(unsafe {
            column::<S, E>(start, common_offset::<S, E>(offsets), structs.len(), false)
        })
    }

    /// The type and the number of the values that it gives `var`.
    pub(super) fn extent(&self, header: &Header, var: usize) -> Result<(DataType, u64)> {
        match self.0.as_ref().map_err(Clone::clone)? {
            Given::Memory(memory) => Ok((memory.data_type, memory.positions.len())),
            Given::Strings(strings) => {
                let width = header.string_width(var, strings)?;
                Ok((DataType::Char, (strings.len() as u64).saturating_mul(width)))
            }
        }
    }
}

impl Header {
    /// The characters that `var` has for each of these strings, which must hold them.
    pub(super) fn string_width(&self, var: usize, strings: &[&[u8]]) -> Result<u64> {
        let (var, stored) = (&self.vars[var], self.vars[var].data_type);
        ensure!(stored != DataType::String, TypeMismatch, "its strings need a `put` of their own");
        ensure!(stored == DataType::Char, TypeMismatch, "it holds {stored} values, not strings");
        let width = var.dims.last().map_or(1, |&dim| self.dim_len(dim));
        let long = strings.iter().position(|string| string.len() as u64 > width);
        ensure!(
            long.is_none(),
            ShapeMismatch,
            "string {} is longer than the {width} bytes of its last dimension",
            long.unwrap_or(0)
        );
        Ok(width)
    }
}

impl<'a> Sink<'a> {
    /// [`Source::column`], to read into. The other fields stay.
    pub fn column<S, E: Element + Pod>(
        structs: &'a mut [S],
        field: impl Fn(&mut S) -> &mut E,
    ) -> Self {
        let offsets = structs.iter_mut().map(|it| offset(ptr::from_mut(it), field(it)));
        let offset = common_offset::<S, E>(offsets);
        // SAFETY: the structs are borrowed exclusively for `'a`, `field` has lent an `E` at each offset
        // for writing, and any bytes are a valid `E`.
        Self(unsafe { column::<S, E>(structs.as_mut_ptr(), offset, structs.len(), true) })
    }
}

fn offset<S, E>(whole: *const S, field: *const E) -> usize {
    field.addr().wrapping_sub(whole.addr())
}

fn common_offset<S, E: Element>(mut offsets: impl Iterator<Item = usize>) -> Result<usize> {
    let Some(first) = offsets.next() else { return Ok(0) };
    let is_field = first.saturating_add(size_of::<E>()) <= size_of::<S>()
        && size_of::<S>().is_multiple_of(size_of::<E::Value>());
    let is_same = offsets.fold(is_field, |is_same, offset| is_same & (offset == first));
    ensure!(is_same, InvalidArgument, "a column must be the same field of each struct");
    Ok(first)
}

/// # Safety
/// `len` structs begin at `start`. Each has an `E` at `offset`, which is borrowed for `'a`; if
/// `writable`, exclusively.
unsafe fn column<'a, S, E: Element>(
    start: *mut S,
    offset: Result<usize>,
    len: usize,
    writable: bool,
) -> Result<Memory<'a>> {
    let span = len.checked_sub(1).map_or(0, |last| last * size_of::<S>() + size_of::<E>());
    // SAFETY: this spans the fields from the first to the last, and the layout visits only them.
    let region =
        unsafe { Region::from_raw(start.cast::<u8>().wrapping_add(offset?), span, writable) };
    let stride = (size_of::<S>() / size_of::<E::Value>()) as isize;
    let memory =
        Layout::strided(0, &[len, E::LEN], &[stride, 1]).apply(region, E::Value::TYPE, writable)?;
    Ok(Memory { shape: Vec::new(), ..memory })
}

impl Layout {
    /// The values of `data` that this layout describes, for writing.
    pub fn of<'a, T: Value>(&self, data: &'a [T]) -> Source<'a> {
        Source::new(self.apply(Region::shared(cast_slice(data)), T::TYPE, false))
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
    ($($type:ty => $shared:expr, $exclusive:expr;)*) => {$(
        impl<'a, E: Element> From<&'a $type> for Source<'a> {
            fn from(data: &'a $type) -> Self {
                let region = Region::shared(cast_slice(E::values($shared(data))));
                Self::new(Ok(Memory::plain(region, E::Value::TYPE)))
            }
        }

        impl<'a, E: Element + Pod> From<&'a mut $type> for Sink<'a> {
            fn from(data: &'a mut $type) -> Self {
                let region = Region::exclusive(cast_slice_mut::<E, u8>($exclusive(data)));
                Self(Ok(Memory::plain(region, E::Value::TYPE)))
            }
        }
    )*};
}

buffers! {
    E => slice::from_ref, slice::from_mut;
    [E] => std::convert::identity, std::convert::identity;
    Vec<E> => Vec::as_slice, Vec::as_mut_slice;
    Box<[E]> => Box::as_ref, Box::as_mut;
}

impl<'a, E: Element> From<&'a mut [E]> for Source<'a> {
    fn from(data: &'a mut [E]) -> Self {
        (&*data).into()
    }
}

impl<'a> From<&'a Values> for Source<'a> {
    fn from(values: &'a Values) -> Self {
        Self::new(Ok(Memory::plain(Region::shared(values.as_bytes()), values.data_type())))
    }
}

impl<'a> From<&'a mut Values> for Sink<'a> {
    fn from(values: &'a mut Values) -> Self {
        let data_type = values.data_type();
        Self(Ok(Memory::plain(Region::exclusive(values.as_bytes_mut()), data_type)))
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

macro_rules! lists_of_strings {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<'a, $($generics)*> From<&'a $type> for Source<'a> {
            fn from(strings: &'a $type) -> Self {
                Self(Ok(Given::Strings(strings.iter().map(|string| string.as_bytes()).collect())))
            }
        }
    )*};
}

lists_of_strings!([] [&'a str], [] Vec<&'a str>, [const N: usize] [&'a str; N]);
lists_of_strings!([] [String], [] Vec<String>, [const N: usize] [String; N]);
