//! `ncmpix_*`: PnetCDF's interface.
//!
//! Arguments are checked here in PnetCDF's order, so that a call with several mistakes gets the
//! code that PnetCDF gives it. A wrong id or mode is the same on all ranks, and returns at once.
//! After any other mistake, a rank still takes part in a collective call.

mod attached;
mod attribute;
pub(crate) mod data;
mod define;
mod encoding;
pub(crate) mod extensions;
mod file;
mod groups;
mod inquire;
mod library;
mod modes;
mod open;
mod strings;

pub(crate) use self::attribute::*;
pub(crate) use self::data::wait::*;
pub(crate) use self::define::*;
pub(crate) use self::encoding::*;
pub(crate) use self::groups::*;
pub(crate) use self::inquire::*;
pub(crate) use self::library::*;
pub(crate) use self::modes::*;
pub(crate) use self::open::*;
pub(crate) use self::strings::*;
