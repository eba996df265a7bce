//! One number to another, by NetCDF's range rules, with no branch that would stop a loop from
//! being vectorised.

use bytemuck::Pod;

/// A number that can be read from, and written to, bytes of any alignment.
pub(super) trait Word: Copy {
    type Bytes: Pod;
    fn load(bytes: Self::Bytes, big_endian: bool) -> Self;
    fn store(self, big_endian: bool) -> Self::Bytes;
}

pub(super) trait Cast<T>: Word {
    /// The converted value, which means nothing unless it fits.
    fn cast(self) -> (T, bool);
}

macro_rules! words {
    ($($type:ty),*) => {$(
        impl Word for $type {
            type Bytes = [u8; size_of::<$type>()];

            #[inline(always)]
            fn load(bytes: Self::Bytes, big_endian: bool) -> Self {
                if big_endian { Self::from_be_bytes(bytes) } else { Self::from_ne_bytes(bytes) }
            }

            #[inline(always)]
            fn store(self, big_endian: bool) -> Self::Bytes {
                if big_endian { self.to_be_bytes() } else { self.to_ne_bytes() }
            }
        }
    )*};
}

words!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);

/// Implements `Cast` from each type of the first list to each of the second, by a `rule`.
macro_rules! casts {
    ($rule:ident: [$($from:ty),*] => $to:tt) => { $(casts!(@from $rule, $from, $to);)* };
    (@from $rule:ident, $from:ty, [$($to:ty),*]) => {$(
        impl Cast<$to> for $from {
            #[inline(always)]
            fn cast(self) -> ($to, bool) {
                $rule!(self, $from, $to)
            }
        }
    )*};
}

macro_rules! integer {
    ($value:expr, $from:ty, $to:ty) => {
        ($value as $to, <$to>::try_from($value).is_ok())
    };
}

/// Precision may be lost, but never range.
macro_rules! rounded {
    ($value:expr, $from:ty, $to:ty) => {
        ($value as $to, true)
    };
}

/// The fraction is cut off after the comparison, so 127.5 is too large for a byte. NaN fits
/// no integer.
macro_rules! truncated {
    ($value:expr, $from:ty, $to:ty) => {{
        // As a float, the maximum of a wide type rounds up to this power of two.
        const BEYOND: $from = (<$to>::MAX / 2 + 1) as $from * 2.0;
        let fits = ($value >= <$to>::MIN as $from) & ($value <= <$to>::MAX as $from);
        let fits = fits & ($value < BEYOND);
        // SAFETY: the operand is zero, or was just found to lie within the integer's range.
        (unsafe { (if fits { $value } else { 0.0 }).to_int_unchecked() }, fits)
    }};
}

/// As in libnetcdf, an infinity is too large for a float, and NaN is not.
macro_rules! narrowed {
    ($value:expr, $from:ty, $to:ty) => {
        ($value as $to, ($value.abs() <= <$to>::MAX as $from) | $value.is_nan())
    };
}

/// A double whose infinities fit a float.
#[derive(Clone, Copy)]
pub(super) struct Unbounded(f64);

impl Word for Unbounded {
    type Bytes = [u8; 8];

    #[inline(always)]
    fn load(bytes: Self::Bytes, big_endian: bool) -> Self {
        Self(f64::load(bytes, big_endian))
    }

    #[inline(always)]
    fn store(self, big_endian: bool) -> Self::Bytes {
        self.0.store(big_endian)
    }
}

impl Cast<f32> for Unbounded {
    #[inline(always)]
    fn cast(self) -> (f32, bool) {
        let (value, fits) = self.0.cast();
        (value, fits | self.0.is_infinite())
    }
}

casts!(integer: [i8, u8, i16, u16, i32, u32, i64, u64] => [i8, u8, i16, u16, i32, u32, i64, u64]);
casts!(rounded: [i8, u8, i16, u16, i32, u32, i64, u64, f32] => [f32, f64]);
casts!(rounded: [f64] => [f64]);
casts!(narrowed: [f64] => [f32]);
casts!(truncated: [f32, f64] => [i8, u8, i16, u16, i32, u32, i64, u64]);
