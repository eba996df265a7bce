//! What a file's metadata says, in netCDF's terms.

use std::sync::Arc;

use crate::{Filter, Index, PerAxis};

/// The groups, dimensions and variables of a file, in libnetcdf's order.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// Whether the file keeps to the classic data model.
    pub is_classic_model: bool,
    /// The root comes first, and a group before those in it.
    pub groups: Vec<Group>,
    /// By their ids.
    pub dims: Vec<Dimension>,
    /// Those of all groups.
    pub vars: Vec<Variable>,
    /// The hidden attribute `_NCProperties`, which names the library that made the file.
    pub provenance: Option<Vec<u8>>,
    /// Something that the file has and a commit would lose.
    pub obstacle: Option<String>,
}

/// A folder of dimensions, variables and groups.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// The group that it is in; 0 for the root.
    pub parent: usize,
    /// Empty for the root.
    pub name: String,
    /// Without the hidden ones.
    pub attributes: Vec<Attribute>,
}

/// An axis that variables share.
#[derive(Clone, Debug)]
pub struct Dimension {
    /// The group that defines it.
    pub group: usize,
    /// Its name in that group.
    pub name: String,
    /// If it is unlimited, the extent of its longest variable.
    pub len: u64,
    /// Whether it can grow.
    pub is_unlimited: bool,
}

/// A named array.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The group that it is in.
    pub group: usize,
    /// Its name in that group.
    pub name: String,
    /// The id of the dimension of each axis.
    pub dims: Vec<usize>,
    /// Without the hidden ones.
    pub attributes: Vec<Attribute>,
    /// How its values are stored.
    pub dataset: Dataset,
}

/// A named list of values.
#[derive(Clone, Debug)]
pub struct Attribute {
    /// Its name.
    pub name: String,
    /// The kind of its values.
    pub class: Class,
    /// The bytes of a number.
    pub size: usize,
    /// Big-endian numbers, or text.
    pub bytes: Vec<u8>,
    /// Those of [`Class::String`]. C can write a null one.
    pub strings: Vec<Option<Vec<u8>>>,
}

/// A kind of value. An enum counts as its integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// An integer with a sign.
    Signed,
    /// An integer without one.
    Unsigned,
    /// An IEEE number of 4 or 8 bytes.
    Float,
    /// One byte of text.
    Char,
    /// A reference to text in the global heap.
    String,
    /// Text of a fixed length, which ends at a NUL if it is shorter.
    PaddedString,
    /// A record of fields.
    Compound,
    /// A list of any length.
    Vlen,
    /// Bytes with no meaning to netCDF.
    Opaque,
}

/// How the values of a variable are stored.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The kind of its values.
    pub class: Class,
    /// The bytes of one.
    pub size: usize,
    /// Their byte order.
    pub is_big_endian: bool,
    /// Its shape, which can be shorter than an unlimited dimension.
    pub extent: PerAxis<u64>,
    /// What a value that was never written reads as, in the form of a stored one. Else it is zeros.
    pub fill: Option<Vec<u8>>,
    /// Where its values are.
    pub layout: Layout,
}

/// Where the values of a variable are.
#[derive(Clone, Debug)]
pub enum Layout {
    /// In one piece at this address, once the first is written.
    Contiguous(Option<u64>),
    /// In the metadata.
    Compact(Arc<[u8]>),
    /// In boxes of one shape.
    Chunked(Chunks),
    /// Where pinc does not read them, for this reason.
    Unreadable(String),
}

/// The chunks of a variable.
#[derive(Clone, Debug)]
pub struct Chunks {
    /// The shape of each.
    pub shape: PerAxis<u64>,
    /// What a writer applies to each, in order.
    pub filters: Vec<Filter>,
    /// Where each is.
    pub index: Index,
}

/// A chunk in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    /// Its address.
    pub address: u64,
    /// Its bytes, after the filters.
    pub size: u64,
    /// One bit for each filter that its writer left out.
    pub skipped: u32,
}

impl Dataset {
    /// The bytes of a box of this shape, or `u64::MAX`.
    pub fn bytes_of(&self, shape: &[u64]) -> u64 {
        shape.iter().fold(self.size as u64, |bytes, &len| bytes.saturating_mul(len))
    }
}
