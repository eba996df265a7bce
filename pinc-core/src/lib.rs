//! Parallel NetCDF I/O (CDF-1, CDF-2, CDF-5 and netCDF-4) with no MPI needed.
//!
//! The ranks of a [`World`] [`create`] a file together, define it through a [`Schema`], and then
//! write and read it as a [`File`]. The same program runs alone, or on many ranks under
//! `pinc run`, torchrun, srun or mpirun.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("out.nc");
//! let world = pinc_core::World::from_env()?;
//! let (rank, ranks) = (world.rank(), world.size());
//!
//! let mut schema = pinc_core::create(&world, &path)?;
//! let time = schema.add_unlimited_dimension("time")?;
//! let x = schema.add_dimension("x", 4 * ranks)?;
//! let temp = schema.add_variable::<f32>("temp", &[time, x])?;
//! schema.put_attribute(temp, "units", "K")?;
//!
//! let mut file = schema.finish()?;
//! for step in 0..3 {
//!     let field = vec![280.0 + step as f64; 4];
//!     file.put(temp, (step, 4 * rank..4 * rank + 4), &field)?;
//! }
//! file.close()?;
//!
//! let file = pinc_core::open(&world, &path)?;
//! assert_eq!(file.get_vec::<f32>("temp", (.., 0))?, [280.0, 281.0, 282.0]);
//! assert_eq!(file.attribute("temp", "units")?.text()?, "K");
//! # Ok::<_, pinc_core::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | pick elements, slabs, strides or lists | [`Selection`] |
//! | reuse an irregular selection | [`Decomposition`] |
//! | leave out ghost cells, or transpose | [`Layout`] |
//! | move many variables in one call | [`File::batch`] |
//! | compute while the last step is written | [`File::into_background`] |
//! | replace a checkpoint only by a whole one | [`Options::atomic`] |
//! | go back to a checkpoint | [`File::truncate_records`] |
//! | add each rank's particles | [`File::append`], [`Source::column`] |
//! | mask and scale | [`File::get_unpacked`], [`File::put_packed`] |
//! | handle any type | [`Values`], [`Schema::copy_variable`] |
//! | choose the format, fill or hints | [`Options`] |
//! | compress | [`Format::Netcdf4`], [`Encoding`] |
//! | ask what a file holds | [`Header`] |
//!
//! [`World`]'s own methods return [`comm::Error`], which `?` turns into an [`Error`].
//!
//! With the feature `ndarray`, that crate's arrays and views are accepted as data. `netcdf4`,
//! which is on by default, is that format; `zstd` adds Zstandard to it, and needs a C compiler.

// Only netCDF-4 uses some parts of the data model.
#![cfg_attr(not(feature = "netcdf4"), allow(dead_code, unused_imports))]

mod api;
mod classic;
mod convert;
mod dataset;
mod element;
mod error;
mod fork;
mod format;
mod hints;
mod memory;
#[cfg(feature = "netcdf4")]
mod netcdf4;
mod open;
mod packing;
mod plan;
mod profile;
mod region;
mod request;
mod selection;
mod signals;
mod storage;
mod synonyms;
mod threads;
mod transfer;
mod types;
mod values;

pub use pinc_comm::{self as comm, Reduce, World};

pub use crate::api::{AttributeOwner, DimId, DimKey, DimList, Dimension, Global, VarId};
pub use crate::api::{Background, Batch, File, FinishError, Options, Schema, Sink, Source};
pub use crate::api::{Columns, VarKey, Variable};
pub use crate::api::{append, create, open};
pub use crate::dataset::Appended;
pub use crate::element::Element;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::format::{Attribute, AttributeValue, Format, Header};
pub use crate::format::{Compression, Encoding, Quantization};
pub use crate::packing::Packing;
pub use crate::selection::{Decomposition, Extent, Layout, Selection, Selector};
pub use crate::types::{Char, DataType, Value};
pub use crate::values::{AnyValue, Values};

/// What pinc's other crates and its tests need beyond the public API. It may change in any
/// release.
#[doc(hidden)]
pub mod internal {
    pub use crate::api::raw::{Foreign, Part, Raw, Slab, Transfer, Unaligned};
    pub use crate::api::{
        Failures, await_background, cdl, conformance, first_failure, tools, worse,
    };
    pub use crate::classic::MOST_MADE_UP;
    pub use crate::dataset::{Block, Facts};
    pub use crate::error::{Flaw, Violation};
    pub use crate::fork::{Global, generation};
    pub use crate::format::{Change, Examination, Finding, Repair, check_name, normalize, utf8};
    pub use crate::hints::{is_known_hint, is_valid_hint};
    pub use crate::memory::{push, reserve};
    pub use crate::packing::misfit_error;
    pub use crate::profile::report as profile;
    pub use crate::selection::Places;
    pub use crate::storage::{Access, Capabilities, FileSystem, Identity, Lock, Posix};
    pub use crate::storage::{Replacement, Storage, Striping};
    pub use crate::synonyms::Info;
    pub use crate::transfer::agree;
}
