//! From a path to an open file.

use std::io::Read;
use std::path::Path;

use pinc_core::internal::{Flaw, Raw};
use pinc_core::{Error, ErrorKind, Format, Options, World};

use super::file::{File, register};
use super::library::{default_format, format_numbers};
use crate::constants::*;
use crate::fault::{Fault, Result, ensure, fault};
use crate::handle::Handle;
use crate::pinc::{group, hints};
use crate::pointer::{Out, Text};

fn path_of(path: Text<'_>) -> Result<&Path> {
    let path = path.path().filter(|path| !path.as_os_str().is_empty());
    path.ok_or_else(|| fault!(NC_EBAD_FILE, "the path is null or empty"))
}

/// A file cannot be open on only some ranks, so a bad argument on one fails the call on all.
fn open_with<T>(
    (comm, path, info, ncid): (Handle, Text, Handle, Out<i32>),
    (call, flags): (&'static str, Result<T>),
    open: impl FnOnce(&World, &Path, Options, T) -> pinc_core::Result<(Raw, bool)>,
) -> Result {
    let world = group(comm)?;
    let arguments =
        path_of(path).and_then(|path| Ok((path, flags?, hints(info)?, ncid.required("ncid")?)));
    let (path, flags, hints, ncid) =
        arguments.inspect_err(|fault| Raw::refuse(&world, call, &fault.message))?;
    let (is_new, as_pnetcdf) = (call == "create", hints.follows_pnetcdf());
    let explain = |error: Error| if is_new { error.into() } else { unreadable(error, as_pnetcdf) };
    let (mut raw, writable) = open(&world, path, hints.options(), flags).map_err(explain)?;
    raw.expect_independent(false)?;
    let fill_unknown = vec![true; raw.variable_count()];
    ncid.give(register(File {
        raw,
        writable,
        independent: false,
        is_new,
        as_pnetcdf,
        hints,
        fill_unknown,
        attached: Default::default(),
    }))
}

fn format_of(cmode: i32) -> Result<Format> {
    let has = |flags: i32| cmode & flags != 0;
    ensure!(!has(NC_DISKLESS | NC_MMAP), NC_EINVAL_CMODE, "files in memory are not supported");
    Ok(match (has(NC_NETCDF4), has(NC_64BIT_OFFSET), has(NC_64BIT_DATA)) {
        (true, false, false) if has(NC_CLASSIC_MODEL) => Format::Netcdf4Classic,
        (true, false, false) => Format::Netcdf4,
        (false, true, false) => Format::Cdf2,
        (false, false, true) => Format::Cdf5,
        (false, false, false) if has(NC_CLASSIC_MODEL | NC_32BIT) => Format::Cdf1,
        (false, false, false) => default_format(),
        _ => return Err(fault!(NC_EINVAL_CMODE, "the flags name two formats")),
    })
}

pub(crate) fn create(comm: Handle, path: Text, cmode: i32, info: Handle, ncid: Out<i32>) -> Result {
    open_with(
        (comm, path, info, ncid),
        ("create", format_of(cmode)),
        |world, path, options, format| {
            let create =
                if cmode & NC_NOCLOBBER == 0 { Options::create } else { Options::create_new };
            Ok((create(&options.format(format), world, path)?.into(), true))
        },
    )
}

pub(crate) fn open(comm: Handle, path: Text, omode: i32, info: Handle, ncid: Out<i32>) -> Result {
    let in_memory = || fault!(NC_EINVAL_OMODE, "files in memory are not supported");
    let writable = (omode & (NC_DISKLESS | NC_MMAP) == 0)
        .then_some(omode & NC_WRITE != 0)
        .ok_or_else(in_memory);
    open_with((comm, path, info, ncid), ("open", writable), |world, path, options, writable| {
        let open = if writable { Options::append } else { Options::open };
        Ok((open(&options, world, path)?.into(), writable))
    })
}

/// A truncated or absurdly large header is `NC_ENOTNC`. PnetCDF has its own codes for some bad fields.
fn unreadable(error: Error, as_pnetcdf: bool) -> Fault {
    let code = match error.flaw().filter(|_| as_pnetcdf) {
        Some(Flaw::Dimensions) => NC_EMAXDIMS,
        Some(Flaw::Attributes) => NC_EMAXATTS,
        Some(Flaw::Variables) => NC_EMAXVARS,
        Some(Flaw::Dimension) => NC_EBADDIM,
        Some(Flaw::Unlimited) => NC_EUNLIMIT,
        Some(Flaw::Type) => NC_EBADTYPE,
        None if matches!(error.kind(), ErrorKind::Truncated | ErrorKind::TooLarge) => NC_ENOTNC,
        None => return error.into(),
    };
    Fault::new(code, error.to_string())
}

fn io_fault(path: &Path, error: std::io::Error) -> Fault {
    Fault::from(Error::from(error)).about(path.display())
}

pub(crate) fn delete(path: Text, _: Handle) -> Result {
    let path = path_of(path)?;
    std::fs::remove_file(path).map_err(|error| io_fault(path, error))
}

pub(crate) fn inq_file_format(path: Text, format: Out<i32>) -> Result {
    let (path, mut magic) = (path_of(path)?, Vec::new());
    format.set(NC_FORMAT_UNKNOWN);
    let read = std::fs::File::open(path).and_then(|file| file.take(8).read_to_end(&mut magic));
    read.map_err(|error| io_fault(path, error))?;
    format.give(match &magic[..] {
        [b'C', b'D', b'F', version @ (1 | 2 | 5), ..] => (*version).into(),
        // Only the metadata shows the classic model, and HDF5's signature may follow a user block.
        start => match pinc_core::open(&World::single()?, path) {
            Ok(file) => format_numbers(file.format()).0,
            Err(_) if start == b"\x89HDF\r\n\x1a\n" => NC_FORMAT_NETCDF4,
            Err(_) => NC_FORMAT_UNKNOWN,
        },
    })
}
