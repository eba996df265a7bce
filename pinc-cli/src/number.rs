//! Values of any of NetCDF's types.

use pinc_core::internal::cdl::trimmed;
use pinc_core::{AnyValue, Attribute, Char, Value};
use serde_json::{Value as Json, json};

/// Evaluates `$body` with `$alias` as the Rust type of a `DataType`, for loops that must be fast.
macro_rules! with_type {
    ($data_type:expr, $alias:ident => $body:expr) => {
        with_type!($data_type, $alias, $body; I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32,
            I64 i64, U64 u64, F32 f32, F64 f64, Char pinc_core::Char)
    };
    ($data_type:expr, $alias:ident, $body:expr; $($name:ident $type:ty),*) => {
        match $data_type {
            $(pinc_core::DataType::$name => {
                type $alias = $type;
                $body
            })*
            other => unreachable!("{other} has no numbers"),
        }
    };
}

pub(crate) use with_type;

pub(crate) trait Scalar: Value + Into<AnyValue> {
    /// The nearest double.
    fn real(self) -> f64;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Scalar for $type {
            #[inline]
            fn real(self) -> f64 {
                self as f64
            }
        }
    )*};
}

scalars!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);

impl Scalar for Char {
    #[inline]
    fn real(self) -> f64 {
        self.0.into()
    }
}

/// An attribute's values, in their own type, if they are numbers or text.
pub(crate) fn all(attribute: &Attribute) -> Vec<AnyValue> {
    attribute.to_values().map_or(Vec::new(), |values| values.iter().collect())
}

/// JSON has no numbers that are not finite, so those are strings.
pub(crate) fn json(value: AnyValue) -> Json {
    match value {
        AnyValue::Char(byte) => json!(char::from(byte)),
        AnyValue::Integer(value) => json!(value),
        AnyValue::Double(value) if value.is_finite() => json!(value),
        // A float keeps its own few digits only by way of its text.
        _ => value.to_string().parse().unwrap_or_else(|_| json!(value.to_string())),
    }
}

/// The bytes of a text attribute, less any NULs at the end.
pub(crate) fn text(attribute: &Attribute) -> Option<Vec<u8>> {
    Some(trimmed(Char::as_bytes(&attribute.values::<Char>().ok()?)).into())
}
