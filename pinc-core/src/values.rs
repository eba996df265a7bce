//! Values whose type is known only at run time.

use std::fmt;

use bytemuck::{cast_slice, cast_slice_mut};
use serde::{Deserialize, Serialize};

use crate::{Char, DataType, Result, memory};

/// One value of any type, exactly. It displays with the fewest digits that tell it from its
/// neighbours.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum AnyValue {
    /// One byte of text.
    Char(u8),
    /// Any of the eight types of integers.
    Integer(i128),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
}

impl AnyValue {
    /// The nearest double.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Char(byte) => byte.into(),
            Self::Integer(value) => value as f64,
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

impl fmt::Display for AnyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Char(byte) => format!("'{}'", byte.escape_ascii()),
            Self::Integer(value) => value.to_string(),
            Self::Float(value) => format!("{value:?}").replace("inf", "Infinity"),
            Self::Double(value) => format!("{value:?}").replace("inf", "Infinity"),
        })
    }
}

macro_rules! values {
    ($($name:ident($type:ty) => |$it:ident| $any:expr;)*) => {
        /// A list of values of any one type, for programs that handle whatever a file holds. It is
        /// read by [`File::get_values`](crate::File::get_values), and a reference to it is data.
        ///
        /// ```
        /// # use pinc_core::{DataType, Values};
        /// let values = Values::from(vec![1_i16, 2]);
        /// assert_eq!(values.data_type(), DataType::I16);
        /// assert_eq!(values.iter().map(|value| value.to_f64()).sum::<f64>(), 3.0);
        /// ```
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Values {
            $(#[doc = concat!("Of [`DataType::", stringify!($name), "`].")] $name(Vec<$type>),)*
        }

        $(
            impl From<$type> for AnyValue {
                #[inline]
                fn from($it: $type) -> Self {
                    $any
                }
            }

            impl From<Vec<$type>> for Values {
                fn from(values: Vec<$type>) -> Self {
                    Self::$name(values)
                }
            }
        )*

        impl Values {
            /// `len` zeros, to read into.
            ///
            /// # Errors
            /// If the type is not one of [`DataType::ALL`], or memory cannot hold them.
            pub fn zeros(data_type: DataType, len: usize) -> Result<Self> {
                match data_type {
                    $(DataType::$name => memory::zeroed(len, "values").map(Self::$name),)*
                    other => Err(other.lacks_values()),
                }
            }

            /// The type of each.
            pub fn data_type(&self) -> DataType {
                match self {
                    $(Self::$name(_) => DataType::$name,)*
                }
            }

            /// The one at `index`.
            pub fn get(&self, index: usize) -> Option<AnyValue> {
                match self {
                    $(Self::$name(values) => values.get(index).map(|&value| value.into()),)*
                }
            }

            /// Their bytes, in the host's order.
            pub fn as_bytes(&self) -> &[u8] {
                match self {
                    $(Self::$name(values) => cast_slice(values),)*
                }
            }

            pub(crate) fn as_bytes_mut(&mut self) -> &mut [u8] {
                match self {
                    $(Self::$name(values) => cast_slice_mut(values),)*
                }
            }
        }
    };
}

values! {
    I8(i8) => |it| Self::Integer(it.into());
    Char(Char) => |it| Self::Char(it.0);
    I16(i16) => |it| Self::Integer(it.into());
    I32(i32) => |it| Self::Integer(it.into());
    F32(f32) => |it| Self::Float(it);
    F64(f64) => |it| Self::Double(it);
    U8(u8) => |it| Self::Integer(it.into());
    U16(u16) => |it| Self::Integer(it.into());
    U32(u32) => |it| Self::Integer(it.into());
    I64(i64) => |it| Self::Integer(it.into());
    U64(u64) => |it| Self::Integer(it.into());
}

impl Values {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.as_bytes().len() / self.data_type().size()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each value in turn.
    pub fn iter(&self) -> impl Iterator<Item = AnyValue> {
        (0..).map_while(|index| self.get(index))
    }
}
