//! Calls that concern no file.

use std::ffi::c_char;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use pinc_core::Format;

use super::file::open_ids;
use crate::constants::{self, *};
use crate::fault::{Result, ensure, fault};
use crate::pointer::Out;

static DEFAULT_FORMAT: AtomicI32 = AtomicI32::new(NC_FORMAT_64BIT_DATA);

/// Each format, its `NC_FORMAT_` number, and its flag.
pub(super) const FORMATS: [(Format, i32, i32); 5] = [
    (Format::Cdf1, NC_FORMAT_CLASSIC, NC_CLASSIC_MODEL),
    (Format::Cdf2, NC_FORMAT_64BIT_OFFSET, NC_64BIT_OFFSET),
    (Format::Cdf5, NC_FORMAT_64BIT_DATA, NC_64BIT_DATA),
    (Format::Netcdf4, NC_FORMAT_NETCDF4, NC_NETCDF4),
    (Format::Netcdf4Classic, NC_FORMAT_NETCDF4_CLASSIC, NC_NETCDF4 | NC_CLASSIC_MODEL),
];

/// The `NC_FORMAT_` number and the flag.
pub(super) fn format_numbers(format: Format) -> (i32, i32) {
    let found = FORMATS.into_iter().find(|(known, ..)| *known == format);
    found.map_or((NC_FORMAT_UNKNOWN, 0), |(_, number, flag)| (number, flag))
}

pub(super) fn default_format() -> Format {
    let found = FORMATS.into_iter().find(|(_, number, _)| *number == DEFAULT_FORMAT.load(Relaxed));
    found.map_or_else(Format::default, |(format, ..)| format)
}

pub(crate) fn strerror(code: i32) -> *const c_char {
    constants::describe(code).1.as_ptr()
}

pub(crate) fn strerrno(code: i32) -> *const c_char {
    constants::describe(code).0.as_ptr()
}

pub(crate) fn inq_libvers() -> *const c_char {
    const VERSION: &str =
        concat!("pinc ", env!("CARGO_PKG_VERSION"), ", with the API of PnetCDF 1.15.0\0");
    VERSION.as_ptr().cast()
}

pub(crate) fn comm_backend() -> *const c_char {
    c"commux".as_ptr()
}

pub(crate) fn set_default_format(format: i32, old: Out<i32>) -> Result {
    old.set(DEFAULT_FORMAT.load(Relaxed));
    let is_known = FORMATS.iter().any(|(_, number, _)| *number == format);
    ensure!(is_known, NC_EINVAL, "{format} is not the number of a format");
    DEFAULT_FORMAT.store(format, Relaxed);
    Ok(())
}

pub(crate) fn inq_default_format(format: Out<i32>) -> Result {
    format.required("format")?.give(DEFAULT_FORMAT.load(Relaxed))
}

pub(crate) fn inq_files_opened(count: Out<i32>, ncids: Out<i32>) -> Result {
    let ids = open_ids();
    count.required("num")?.set(ids.len() as i32);
    // SAFETY: the caller has asked for the number first, and made room.
    unsafe { ncids.set_all(ids) };
    Ok(())
}

/// PnetCDF answers the same, unless it was built for debugging.
pub(crate) fn inq_malloc_list() -> Result {
    Err(fault!(NC_ENOTENABLED, "pinc does not trace its allocations"))
}

pub(crate) fn inq_malloc_size(_: Out<i64>) -> Result {
    inq_malloc_list()
}

pub(crate) use self::inq_malloc_size as inq_malloc_max_size;
