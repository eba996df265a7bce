//! The values that ranks send and reduce.

use std::ops::Add;

/// How [`World::allreduce`](crate::World::allreduce) combines values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduce {
    /// The sum; integers wrap around.
    Sum,
    /// The least value; a NaN loses to any number.
    Min,
    /// The greatest value; a NaN loses to any number.
    Max,
}

/// A primitive integer or floating-point type. Values travel in the host's byte order.
pub trait Number: sealed::Number {}

pub(crate) mod sealed {
    pub trait Number: bytemuck::Pod {
        fn reduce(self, other: Self, op: super::Reduce) -> Self;
        /// What no values reduce to.
        fn identity(op: super::Reduce) -> Self;
    }
}

macro_rules! numbers {
    ($add:ident, $least:ident, $greatest:ident: $($type:ty),*) => {$(
        impl Number for $type {}
        impl sealed::Number for $type {
            fn reduce(self, other: Self, op: Reduce) -> Self {
                match op {
                    Reduce::Sum => self.$add(other),
                    Reduce::Min => self.min(other),
                    Reduce::Max => self.max(other),
                }
            }

            fn identity(op: Reduce) -> Self {
                match op {
                    Reduce::Sum => Self::default(),
                    Reduce::Min => Self::$greatest,
                    Reduce::Max => Self::$least,
                }
            }
        }
    )*};
}

numbers!(wrapping_add, MIN, MAX: i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);
numbers!(add, NEG_INFINITY, INFINITY: f32, f64);

/// Reduces values that lie in bytes of any alignment.
pub(crate) fn combine<T: Number>(into: &mut [u8], other: &[u8], op: Reduce) {
    let read = bytemuck::pod_read_unaligned::<T>;
    let width = size_of::<T>();
    for (left, right) in into.chunks_exact_mut(width).zip(other.chunks_exact(width)) {
        left.copy_from_slice(bytemuck::bytes_of(&read(left).reduce(read(right), op)));
    }
}
