//! What the items of the caller's slices can be.

use bytemuck::cast_slice;

use crate::{Result, Value, memory};

/// An item of data: a [`Value`], a `bool`, which counts as a `u8`, or an array of elements such as
/// `[f64; 3]`.
pub trait Element: sealed::Element {}

pub(crate) mod sealed {
    pub trait Element: Copy {
        type Value: crate::Value;
        /// The number of values in one element.
        const LEN: usize;

        fn values(elements: &[Self]) -> &[Self::Value];

        /// Builds one element from exactly `LEN` values.
        fn from_values(values: &[Self::Value]) -> Self;

        /// Builds elements from a multiple of `LEN` values.
        fn collect(values: Vec<Self::Value>) -> crate::Result<Vec<Self>> {
            super::collect(&values)
        }
    }
}

fn collect<E: sealed::Element>(values: &[E::Value]) -> Result<Vec<E>> {
    let (mut elements, each) = (Vec::new(), values.chunks_exact(E::LEN.max(1)));
    memory::reserve(&mut elements, each.len(), "values")?;
    elements.extend(each.map(E::from_values));
    Ok(elements)
}

impl<T: Value> Element for T {}
impl<T: Value> sealed::Element for T {
    type Value = T;
    const LEN: usize = 1;

    fn values(elements: &[T]) -> &[T] {
        elements
    }

    fn from_values(values: &[T]) -> T {
        values[0]
    }

    fn collect(values: Vec<T>) -> Result<Vec<T>> {
        Ok(values)
    }
}

impl Element for bool {}
impl sealed::Element for bool {
    type Value = u8;
    const LEN: usize = 1;

    fn values(elements: &[bool]) -> &[u8] {
        cast_slice(elements)
    }

    fn from_values(values: &[u8]) -> bool {
        values[0] != 0
    }
}

impl<E: Element, const N: usize> Element for [E; N] {}
impl<E: Element, const N: usize> sealed::Element for [E; N] {
    type Value = E::Value;
    const LEN: usize = N * E::LEN;

    fn values(elements: &[Self]) -> &[E::Value] {
        E::values(elements.as_flattened())
    }

    fn from_values(values: &[E::Value]) -> Self {
        std::array::from_fn(|index| E::from_values(&values[index * E::LEN..][..E::LEN]))
    }
}
