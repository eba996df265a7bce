//! NetCDF's conversions, spelled out plainly on wide numbers.

use fastrand::Rng;
use pinc_core::DataType::{self, Char, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

/// A value of any type, exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

fn limits(data_type: DataType) -> (i128, i128) {
    let span = 1 << (8 * data_type.size());
    match data_type {
        I8 | I16 | I32 | I64 => (-span / 2, span / 2 - 1),
        _ => (0, span - 1),
    }
}

impl Number {
    pub(crate) fn default_fill(data_type: DataType) -> Self {
        Self::Integer(match data_type {
            F32 | F64 => return Self::Float(1.875 * 2_f64.powi(122)),
            Char => 0,
            I8 | I16 | I32 => limits(data_type).0 + 1,
            I64 => limits(I64).0 + 2,
            U8 | U16 | U32 => limits(data_type).1,
            U64 => limits(U64).1 - 1,
            other => panic!("{other} has no numbers"),
        })
    }

    /// One that every type holds, or if `wild`, now and then any that this type does.
    pub(crate) fn random(rng: &mut Rng, data_type: DataType, wild: bool) -> Self {
        let (low, high) = limits(data_type);
        let number = match data_type {
            _ if !wild || rng.u8(..) > 60 => Self::Integer(rng.i128(1..=127)),
            F32 | F64 => Self::Float((rng.f64() - 0.5) * 2_f64.powi(rng.i32(0..140))),
            _ => Self::Integer(rng.i128(low..=high) >> rng.u32(0..8)),
        };
        number.convert(data_type).unwrap_or(Self::Float(0.5))
    }

    /// `None` if out of range.
    pub(crate) fn convert(self, to: DataType) -> Option<Self> {
        let (low, high) = limits(to);
        match (self, to) {
            (Self::Integer(value), F32) => Some(Self::Float((value as f32).into())),
            (Self::Integer(value), F64) => Some(Self::Float(value as f64)),
            (Self::Integer(value), _) => (low..=high).contains(&value).then_some(self),
            (Self::Float(_), F64) => Some(self),
            (Self::Float(value), F32) => {
                (value.abs() <= f32::MAX.into()).then_some(Self::Float((value as f32).into()))
            }
            (Self::Float(value), _) => (value.floor() as i128 >= low
                && value.ceil() as i128 <= high)
                .then_some(Self::Integer(value as i128)),
        }
    }

    /// The same byte, seen as the other of `byte` and `ubyte`.
    pub(crate) fn reinterpret(self, to: DataType) -> Self {
        let Self::Integer(value) = self else { panic!("not a byte") };
        Self::Integer(if to == I8 { (value as i8).into() } else { (value as u8).into() })
    }

    /// Stores it as a native value of its type.
    pub(crate) fn store(self, bytes: &mut [u8]) {
        match (self, bytes.len()) {
            (Self::Float(value), 4) => bytes.copy_from_slice(&(value as f32).to_ne_bytes()),
            (Self::Float(value), _) => bytes.copy_from_slice(&value.to_ne_bytes()),
            (Self::Integer(value), len) => bytes.copy_from_slice(&value.to_le_bytes()[..len]),
        }
    }
}
