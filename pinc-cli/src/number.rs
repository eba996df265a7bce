//! Values of any of NetCDF's types.

use std::fmt;

use pinc_core::{Attribute, Char, Value};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

/// Evaluates `$body` with `$alias` as the Rust type of a `DataType`.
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

/// One value, exactly. It displays with the fewest digits that tell it from its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum Number {
    Char(u8),
    Integer(i128),
    Float(f32),
    Double(f64),
}

pub(crate) trait Scalar: Value {
    fn number(self) -> Number;

    /// The nearest double.
    fn real(self) -> f64;
}

macro_rules! scalars {
    ($($variant:ident: $($type:ty),*;)*) => {$($(
        impl Scalar for $type {
            #[inline]
            fn number(self) -> Number {
                Number::$variant(self.into())
            }

            #[inline]
            fn real(self) -> f64 {
                self as f64
            }
        }
    )*)*};
}

scalars! {
    Integer: i8, u8, i16, u16, i32, u32, i64, u64;
    Float: f32;
    Double: f64;
}

impl Scalar for Char {
    #[inline]
    fn number(self) -> Number {
        Number::Char(self.0)
    }

    #[inline]
    fn real(self) -> f64 {
        self.0.into()
    }
}

impl Number {
    /// An attribute's values, in their own type, if they are numbers or text.
    pub(crate) fn all(attribute: &Attribute) -> Vec<Self> {
        if !attribute.data_type().is_value() {
            return Vec::new();
        }
        with_type!(attribute.data_type(), T => {
            attribute.values::<T>().into_iter().flatten().map(T::number).collect()
        })
    }

    /// JSON has no numbers that are not finite, so those are strings.
    pub(crate) fn json(self) -> Json {
        match self {
            Self::Char(byte) => json!(char::from(byte)),
            Self::Integer(value) => json!(value),
            Self::Double(value) if value.is_finite() => json!(value),
            // A float keeps its own few digits only by way of its text.
            _ => self.to_string().parse().unwrap_or_else(|_| json!(self.to_string())),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match *self {
            Self::Char(byte) => format!("'{}'", byte.escape_ascii()),
            Self::Integer(value) => value.to_string(),
            Self::Float(value) => format!("{value:?}").replace("inf", "Infinity"),
            Self::Double(value) => format!("{value:?}").replace("inf", "Infinity"),
        };
        f.write_str(&text)
    }
}

/// The bytes of a text attribute, less any NULs at the end.
pub(crate) fn text(attribute: &Attribute) -> Option<Vec<u8>> {
    let values = attribute.values::<Char>().ok()?;
    let end = values.iter().rposition(|&it| it != Char(0)).map_or(0, |last| last + 1);
    Some(Char::as_bytes(&values[..end]).into())
}
