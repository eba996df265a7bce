//! NetCDF's types, and the Rust types that stand for them.

use std::fmt;

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, error};

/// The type of a variable or an attribute. It displays as its name in CDL.
///
/// CDF-1 and CDF-2 have the first six, CDF-5 the first eleven, and netCDF-4 all. An enum of
/// netCDF-4 counts as its integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// `byte`
    I8 = 1,
    /// `char`: one byte of text.
    Char,
    /// `short`
    I16,
    /// `int`
    I32,
    /// `float`
    F32,
    /// `double`
    F64,
    /// `ubyte`
    U8,
    /// `ushort`
    U16,
    /// `uint`
    U32,
    /// `int64`
    I64,
    /// `uint64`
    U64,
    /// `string`: text of any length. See [`File::get_strings`](crate::File::get_strings).
    String,
    /// A list of any length. pinc names such variables and attributes, but does not read them.
    Vlen,
    /// Bytes with no meaning to NetCDF, which pinc does not read either.
    Opaque,
    /// A record of fields, which pinc does not read either.
    Compound = 16,
}

/// One value in big-endian or native order, at the start of eight bytes.
pub(crate) type Scalar = [u8; 8];

impl DataType {
    /// The types that have a [`Value`], in the order of their codes in a file.
    pub const ALL: [Self; 11] = {
        use DataType::*;
        [I8, Char, I16, I32, F32, F64, U8, U16, U32, I64, U64]
    };

    /// Whether it is one of [`ALL`](Self::ALL).
    pub const fn is_value(self) -> bool {
        self as u8 <= Self::U64 as u8
    }

    /// The bytes of one value; 1 for the types that have no [`Value`].
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Char => 1,
            Self::String | Self::Vlen | Self::Opaque | Self::Compound => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Why a type that has no [`Value`] cannot be moved as one.
    #[cold]
    pub(crate) fn lacks_values(self) -> Error {
        match self {
            Self::String => {
                error!(TypeMismatch, "strings have calls of their own, and convert to nothing")
            }
            _ => error!(UnsupportedType, "pinc does not read or write {self} values"),
        }
    }

    pub(crate) fn from_code(code: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|&it| it as u32 == code)
    }

    /// NetCDF's default fill value, big endian.
    pub(crate) fn default_fill(self) -> Scalar {
        const FLOAT: f64 = 9.969_209_968_386_869e36;
        match self {
            Self::Char | Self::String | Self::Vlen | Self::Opaque | Self::Compound => scalar(&[0]),
            Self::I8 => scalar(&(i8::MIN + 1).to_be_bytes()),
            Self::I16 => scalar(&(i16::MIN + 1).to_be_bytes()),
            Self::I32 => scalar(&(i32::MIN + 1).to_be_bytes()),
            Self::I64 => scalar(&(i64::MIN + 2).to_be_bytes()),
            Self::U8 | Self::U16 | Self::U32 => scalar(&[0xff; 4][..self.size()]),
            Self::U64 => scalar(&(u64::MAX - 1).to_be_bytes()),
            Self::F32 => scalar(&(FLOAT as f32).to_be_bytes()),
            Self::F64 => scalar(&FLOAT.to_be_bytes()),
        }
    }
}

pub(crate) fn scalar(bytes: &[u8]) -> Scalar {
    let mut scalar = Scalar::default();
    scalar[..bytes.len()].copy_from_slice(bytes);
    scalar
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; 16] = [
            "byte", "char", "short", "int", "float", "double", "ubyte", "ushort", "uint", "int64",
            "uint64", "string", "vlen", "opaque", "enum", "compound",
        ];
        f.pad(NAMES[*self as usize - 1])
    }
}

/// One byte of text. NetCDF keeps text and numbers apart, so this is not `u8`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Char(pub u8);

impl Char {
    /// Bytes as text.
    pub fn from_bytes(bytes: &[u8]) -> &[Self] {
        bytemuck::cast_slice(bytes)
    }

    /// Text as bytes.
    pub fn as_bytes(text: &[Self]) -> &[u8] {
        bytemuck::cast_slice(text)
    }
}

/// A Rust type that NetCDF has: `i8` to `u64`, `f32`, `f64` and [`Char`]. `usize` and
/// `isize` count as `u64` and `i64`.
pub trait Value: sealed::Sealed + Default + PartialOrd + fmt::Debug + Send + Sync {
    /// The same type in a file.
    const TYPE: DataType;
}

mod sealed {
    pub trait Sealed: bytemuck::Pod {}
}

macro_rules! values {
    ($($type:ty => $name:ident),*) => {$(
        impl sealed::Sealed for $type {}
        impl Value for $type {
            const TYPE: DataType = DataType::$name;
        }
    )*};
}

values!(i8 => I8, Char => Char, i16 => I16, i32 => I32, f32 => F32, f64 => F64);
values!(u8 => U8, u16 => U16, u32 => U32, i64 => I64, u64 => U64, isize => I64, usize => U64);
