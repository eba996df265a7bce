//! The types that packing computes with, and which of them holds a result.

use std::ops::RangeInclusive;

use bytemuck::Pod;

use crate::{AnyValue, DataType};

/// A type in memory or in a file. Text counts as `u8`.
pub(super) trait Number: Pod + PartialOrd {
    /// As by `as`: an integer wraps around.
    fn from_any(value: AnyValue) -> Self;
    fn real(self) -> f64;
    fn whole(self) -> i128;
    /// The value, which means nothing unless it fits. A fraction is cut off.
    fn from_real(value: f64) -> (Self, bool);
    fn from_whole(value: i128) -> (Self, bool);
}

macro_rules! numbers {
    ($($type:ty),* => |$real:ident, $whole:ident| $real_fits:expr, $whole_fits:expr) => {$(
        impl Number for $type {
            fn from_any(value: AnyValue) -> Self {
                match value {
                    AnyValue::Integer(value) => value as Self,
                    other => other.to_f64() as Self,
                }
            }

            #[inline(always)]
            fn real(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn whole(self) -> i128 {
                self as i128
            }

            #[inline(always)]
            fn from_real($real: f64) -> (Self, bool) {
                ($real as Self, $real_fits)
            }

            #[inline(always)]
            fn from_whole($whole: i128) -> (Self, bool) {
                ($whole as Self, $whole_fits)
            }
        }
    )*};
}

numbers!(i8, u8, i16, u16, i32, u32, i64, u64 => |real, whole|
    // As a double, the maximum of a wide type rounds up to one more.
    (real >= Self::MIN as f64) & (real <= Self::MAX as f64) & (real < Self::MAX as f64 + 1.0),
    Self::try_from(whole).is_ok());
numbers!(f32, f64 => |real, whole| (real.abs() <= Self::MAX.real()) | !real.is_finite(), true);

/// The values of a type of integers.
pub(super) fn range(data_type: DataType) -> Option<RangeInclusive<i128>> {
    use DataType::*;
    let count = 1 << (8 * data_type.size());
    match data_type {
        I8 | I16 | I32 | I64 => Some(-count / 2..=count / 2 - 1),
        U8 | U16 | U32 | U64 | Char => Some(0..=count - 1),
        _ => None,
    }
}

/// The smallest type of integers that holds all `values`.
pub(super) fn holding(values: impl Iterator<Item = i128> + Clone) -> Option<DataType> {
    use DataType::*;
    let holds = |it| range(it).is_some_and(|range| values.clone().all(|it| range.contains(&it)));
    [U8, I8, U16, I16, U32, I32, U64, I64].into_iter().find(|&it| holds(it))
}

/// The least and the greatest value of a type of integers.
pub(super) fn ends(data_type: DataType) -> impl Iterator<Item = i128> + Clone {
    range(data_type).into_iter().flat_map(|range| [*range.start(), *range.end()])
}

/// The type that NumPy computes in for these two.
pub(super) fn promoted(a: DataType, b: DataType) -> DataType {
    let is_short = |it: DataType| it == DataType::F32 || it.size() <= 2;
    match range(a).and(range(b)) {
        Some(_) => holding(ends(a).chain(ends(b))).unwrap_or(DataType::F64),
        None if is_short(a) && is_short(b) => DataType::F32,
        None => DataType::F64,
    }
}

/// The same value in a variable of this type, if that has it.
pub(super) fn exactly(value: AnyValue, data_type: DataType) -> Option<AnyValue> {
    let real = value.to_f64();
    let whole = match value {
        AnyValue::Char(_) => return (data_type == DataType::Char).then_some(value),
        AnyValue::Integer(whole) => Some(whole),
        _ => (real.fract() == 0.0).then_some(real as i128),
    };
    let is_real = !matches!(value, AnyValue::Integer(whole) if whole != real as i128);
    match data_type {
        DataType::Char => None,
        DataType::F64 => is_real.then_some(AnyValue::Double(real)),
        DataType::F32 => {
            let is_exact = is_real && (f64::from(real as f32) == real || real.is_nan());
            is_exact.then_some(AnyValue::Float(real as f32))
        }
        _ => whole
            .filter(|it| range(data_type).is_some_and(|range| range.contains(it)))
            .map(AnyValue::Integer),
    }
}
