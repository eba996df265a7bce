//! The netCDF-4 container and its codecs, for pinc-core. It is no public interface.
//!
//! A netCDF-4 file is an HDF5 file with conventions. [`Catalog`] is what its metadata says, in
//! netCDF's terms. [`Chunks::find`] looks a chunk up, and a [`Codec`] inflates it. A [`Writer`]
//! gives out space, and describes the file anew at each commit.
//!
//! Nothing here knows of ranks, and all bytes come through a [`Source`]. The `rust-hdf5` crate
//! encodes the structures; none of its types is part of this interface.

mod blocks;
mod catalog;
mod codec;
mod error;
mod grid;
mod index;
mod index_root;
mod messages;
mod read;
mod source;
mod superblock;
mod write;

pub use self::catalog::{
    Attribute, Catalog, Chunks, Class, Dataset, Dimension, Group, Layout, Stored, Variable,
};
pub use self::codec::{Codec, Filter, Quantizer, Rounding};
pub use self::error::{Cause, Error, Result};
pub use self::grid::{Grid, PerAxis};
pub use self::index::Nodes;
pub use self::index_root::Index;
pub use self::read::Strings;
pub use self::source::{Pages, Source};
pub use self::superblock::Superblock;
pub use self::write::{Commit, REFERENCE_SIZE, Writer};

/// The most dimensions of a variable.
const MOST_AXES: usize = 32;
/// How deep groups can be nested.
const DEEPEST_GROUP: usize = 64;
/// The bytes of the largest chunk, inflated or not.
const LARGEST_CHUNK: u64 = u32::MAX as u64;
