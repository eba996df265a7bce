//! `pinc_*`: what MPI gives a PnetCDF program, decompositions and packings.

mod comm;
mod datatype;
mod decomp;
mod info;
mod logging;
mod packing;
mod transport;
mod wire;

pub(crate) use self::comm::*;
pub(crate) use self::datatype::*;
pub(crate) use self::decomp::*;
pub(crate) use self::info::*;
pub(crate) use self::logging::*;
pub(crate) use self::packing::*;
pub(crate) use self::wire::*;
