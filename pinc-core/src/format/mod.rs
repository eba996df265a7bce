//! The header's data model. For the classic formats, also its encoding and the layout of the data.
//!
//! Nothing here touches a file or another rank.

mod adopt;
mod attribute;
mod attributes;
mod bytes;
mod change;
mod compare;
mod count;
mod decode;
mod edit;
mod encode;
mod encoding;
mod enhanced;
mod examine;
mod layout;
mod limits;
mod name;
mod named;
mod oddities;
mod verify;

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

pub use self::attribute::{Attribute, AttributeValue};
pub(crate) use self::attributes::Attributes;
pub use self::change::Change;
pub(crate) use self::change::{Offsets, Patch};
pub(crate) use self::compare::Difference;
pub(crate) use self::decode::decode;
pub(crate) use self::edit::Owner;
pub use self::encoding::{Compression, Encoding, Quantization};
pub(crate) use self::enhanced::{Enhanced, split_path};
pub(crate) use self::examine::examine;
pub use self::examine::{Examination, Finding, Repair};
pub(crate) use self::layout::{Sections, Spacing};
pub(crate) use self::name::Name;
pub use self::name::{check_name, normalize, utf8};
pub(crate) use self::named::Named;
use crate::DataType;
use crate::error::{Result, ensure};

/// The largest file offset.
pub(crate) const LARGEST_OFFSET: u64 = i64::MAX as u64;
/// libnetcdf's `NC_MAX_VAR_DIMS`.
const MOST_AXES: usize = 1024;

// The tags that open a header's lists.
const NC_DIMENSION: u32 = 0x0a;
const NC_VARIABLE: u32 = 0x0b;
const NC_ATTRIBUTE: u32 = 0x0c;

/// A file format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// "Classic": variables start within the first 2 GiB.
    Cdf1 = 1,
    /// "64-bit offset": large files, with variables and records of up to 4 GiB.
    Cdf2 = 2,
    /// "64-bit data": no such limits, and unsigned and 64-bit integers.
    #[default]
    Cdf5 = 5,
    /// netCDF-4, which is based on HDF5: [compression](Encoding), strings, groups, and any number
    /// of unlimited dimensions.
    Netcdf4 = 3,
    /// netCDF-4 with only the types and the one unlimited dimension of CDF-1.
    Netcdf4Classic = 4,
}

impl Format {
    pub(crate) const CLASSIC: [Self; 3] = [Self::Cdf1, Self::Cdf2, Self::Cdf5];

    /// Whether it is one of the two netCDF-4 formats.
    pub fn is_netcdf4(self) -> bool {
        matches!(self, Self::Netcdf4 | Self::Netcdf4Classic)
    }

    /// Any format, by its number.
    pub(crate) fn from_code(code: u64) -> Option<Self> {
        let mut all = Self::CLASSIC.into_iter().chain([Self::Netcdf4, Self::Netcdf4Classic]);
        all.find(|&format| format as u64 == code)
    }

    /// A classic format.
    pub(crate) fn from_version(version: u64) -> Option<Self> {
        Self::CLASSIC.into_iter().find(|&format| format as u64 == version)
    }

    /// The bytes of a count or a length in the header.
    fn count_size(self) -> usize {
        if self == Self::Cdf5 { 8 } else { 4 }
    }

    /// The bytes of a variable's offset in the header.
    fn offset_size(self) -> usize {
        if self == Self::Cdf1 { 4 } else { 8 }
    }

    /// The longest dimension, attribute or run of records.
    pub(crate) fn largest_count(self) -> u64 {
        if matches!(self, Self::Cdf1 | Self::Cdf2) { i32::MAX as u64 } else { LARGEST_OFFSET }
    }

    /// What values of type `given` in memory count as, for those `stored` in a file. Before
    /// CDF-5, a `byte` is signed or not as its user sees fit.
    pub(crate) fn memory_type(self, stored: DataType, given: DataType) -> DataType {
        let either = (stored, given) == (DataType::I8, DataType::U8) && !self.has_unsigned();
        if either { stored } else { given }
    }

    fn has_unsigned(self) -> bool {
        matches!(self, Self::Cdf5 | Self::Netcdf4)
    }

    fn check_type(self, data_type: DataType) -> Result<()> {
        let (is_there, other) = match data_type {
            DataType::String => (self == Self::Netcdf4, Self::Netcdf4),
            _ if !data_type.is_value() => return Err(data_type.lacks_values()),
            _ => (data_type as u32 <= DataType::F64 as u32 || self.has_unsigned(), Self::Cdf5),
        };
        ensure!(is_there, UnsupportedType, "{self} has no {data_type}; {other} has");
        Ok(())
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Netcdf4 => f.write_str("netCDF-4"),
            Self::Netcdf4Classic => f.write_str("netCDF-4 classic model"),
            _ => write!(f, "CDF-{}", *self as u8),
        }
    }
}

/// The dimensions, variables and attributes of a file.
///
/// [`Schema`](crate::Schema) and [`File`](crate::File) dereference to it. Its methods are local:
/// they need no other rank and read nothing.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// Tells the ids of this open file from those of others.
    pub(crate) owner: u64,
    pub(crate) format: Format,
    pub(crate) records: u64,
    pub(crate) dims: Named<Dim>,
    pub(crate) attributes: Attributes,
    pub(crate) vars: Named<Var>,
    /// The first unlimited dimension, whose length is `records`.
    pub(crate) unlimited: Option<usize>,
    /// Empty in the classic formats.
    pub(crate) enhanced: Enhanced,
    /// Whether variables that are defined from now on are filled.
    pub(crate) fill: bool,
    pub(crate) sections: Sections,
    /// Whether the definitions were copied from a file of the same format. They may then exceed the
    /// limits for new definitions, as they do in that file.
    pub(crate) is_copy: bool,
    /// Worked out for the first change outside define mode.
    pub(crate) offsets: Option<Arc<Offsets>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dim {
    pub(crate) name: Name,
    /// 0 for an unlimited dimension.
    pub(crate) len: u64,
}

/// The dimensions of a variable.
pub(crate) type Dims = SmallVec<[usize; 2]>;

#[derive(Clone, Debug)]
pub(crate) struct Var {
    pub(crate) name: Name,
    pub(crate) dims: Dims,
    pub(crate) attributes: Attributes,
    pub(crate) data_type: DataType,
    pub(crate) is_record: bool,
    /// The values of a fixed variable, or of one record.
    pub(crate) values: u64,
    pub(crate) begin: u64,
    /// Whether new values are filled. Files do not store this.
    pub(crate) fill: bool,
}

impl Var {
    /// The bytes of [`values`](Self::values), without padding.
    pub(crate) fn size(&self) -> u64 {
        self.values * self.data_type.size() as u64
    }

    pub(crate) fn padded_size(&self) -> u64 {
        self.size().next_multiple_of(4)
    }
}

impl Header {
    pub(crate) fn dim_len(&self, dim: usize) -> u64 {
        match self.dims[dim].len {
            0 if self.unlimited == Some(dim) || self.format != Format::Netcdf4 => self.records,
            0 => self.enhanced.lens.get(&dim).copied().unwrap_or(0),
            len => len,
        }
    }
}

#[cfg(test)]
mod tests;
