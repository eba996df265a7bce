//! Dimensions, variables and fill.

use pinc_core::internal::{Change, check_name, normalize, utf8};
use pinc_core::{DataType, Format};
use smallvec::SmallVec;

use super::file::{File, with_file};
use crate::constants::*;
use crate::fault::{Result, ensure, fault};
use crate::pointer::{In, Out, Text};

/// Checks the length and the encoding of a name or a path.
pub(super) fn given_name(name: Text<'_>) -> Result<&str> {
    let bytes = name.bytes().filter(|bytes| !bytes.is_empty());
    let bytes = bytes.ok_or_else(|| fault!(NC_EBADNAME, "the name is null or empty"))?;
    let is_short = |name: &[u8]| name.len() <= NC_MAX_NAME as usize;
    ensure!(is_short(bytes) || bytes.split(|&byte| byte == b'/').all(is_short), NC_EMAXNAME);
    utf8(bytes).ok_or_else(|| fault!(NC_EBADNAME, "the name is not UTF-8"))
}

/// Checks a name to look up. Other writers exceed `NC_MAX_NAME`, so any name that `exists` passes.
#[inline]
pub(super) fn known_name(name: Text<'_>, exists: impl FnOnce(&str) -> bool) -> Result<&str> {
    given_name(name)
        .or_else(|fault| name.bytes().and_then(utf8).filter(|it| exists(it)).ok_or(fault))
}

impl File {
    /// Checks the name of a new or renamed item. In netCDF-4 it may be a path.
    #[inline]
    pub(super) fn new_name<'a>(&self, name: Text<'a>) -> Result<&'a str> {
        let name = given_name(name)?;
        let checked = match self.raw.format() {
            Format::Netcdf4 => name.split('/').try_for_each(check_name),
            _ => check_name(name),
        };
        checked.map(|()| name).map_err(|error| fault!(NC_EBADNAME, "`{name}`: {error}"))
    }

    pub(super) fn check_netcdf4(&self) -> Result {
        ensure!(self.raw.format().is_netcdf4(), NC_ENOTNC4);
        Ok(())
    }

    /// Fails unless the file has the enhanced data model, which `what` needs.
    pub(super) fn check_enhanced(&self, what: &str) -> Result {
        let format = self.raw.format();
        self.check_netcdf4()?;
        ensure!(format == Format::Netcdf4, NC_ESTRICTNC3, "the {format} has no {what}");
        Ok(())
    }

    /// The enhanced model allows this in data mode too.
    pub(super) fn header_may_grow(&self, defining: bool) -> bool {
        defining || self.raw.format() == Format::Netcdf4
    }
}

/// Fails unless the type holds numbers or characters.
#[inline]
pub(super) fn check_has_values(stored: DataType) -> Result {
    ensure!(
        stored != DataType::String,
        NC_ECHAR,
        "it holds strings, which have calls of their own"
    );
    ensure!(stored.is_value(), NC_EBADTYPE, "pinc does not read or write {stored} values");
    Ok(())
}

/// Gives C a name.
pub(super) fn set_name(room: Out<u8>, name: &str) {
    // SAFETY: each function that gives a name asks for `NC_MAX_NAME + 1` bytes.
    unsafe { room.set_text(name.as_bytes(), NC_MAX_NAME as usize) };
}

/// Outside define mode, the header must not grow.
pub(super) fn check_not_longer(may_grow: bool, new: &str, old: &str) -> Result {
    let fits = may_grow || normalize(new).len() <= old.len();
    ensure!(fits, NC_ENOTINDEFINE, "`{new}` is longer than `{old}`, which needs define mode");
    Ok(())
}

pub(super) fn data_type(xtype: i32, format: Format) -> Result<DataType> {
    if (xtype, format) == (NC_STRING, Format::Netcdf4) {
        return Ok(DataType::String);
    }
    let found = DataType::ALL.get((xtype as usize).wrapping_sub(1));
    let found = *found.ok_or_else(|| fault!(NC_EBADTYPE, "there is no type {xtype}"))?;
    ensure!(
        xtype <= NC_DOUBLE || matches!(format, Format::Cdf5 | Format::Netcdf4),
        NC_ESTRICTCDF2,
        "{format} has no {found}; CDF-5 has"
    );
    Ok(found)
}

pub(crate) fn def_dim(ncid: i32, name: Text, len: i64, dimid: Out<i32>) -> Result {
    with_file(ncid, |file| {
        file.check_defining()?;
        let (name, format) = (file.new_name(name)?, file.raw.format());
        let fits =
            len >= 0 && (len <= i32::MAX.into() || !matches!(format, Format::Cdf1 | Format::Cdf2));
        ensure!(fits, NC_EDIMSIZE, "`{name}` cannot have the length {len} in {format}");
        let may_grow = format == Format::Netcdf4 || file.raw.unlimited_dimension().is_none();
        ensure!(len > 0 || may_grow, NC_EUNLIMIT);
        let dim = match len {
            0 => file.raw.schema().add_unlimited_dimension(name),
            _ => file.raw.schema().add_dimension(name, len as usize),
        };
        dimid.give(dim?.index() as i32)
    })
}

pub(crate) fn def_var(
    ncid: i32,
    name: Text,
    xtype: i32,
    ndims: i32,
    dimids: In<i32>,
    varid: Out<i32>,
) -> Result {
    with_file(ncid, |file| {
        file.check_defining()?;
        let (name, data_type) = (file.new_name(name)?, data_type(xtype, file.raw.format())?);
        ensure!(ndims >= 0, NC_EINVAL, "`{name}` cannot have {ndims} dimensions");
        ensure!(ndims <= NC_MAX_VAR_DIMS, NC_EMAXDIMS);
        // SAFETY: `dimids` has `ndims` entries.
        let dim = |axis| file.dim(unsafe { dimids.at(axis, "dimids") }?);
        let dims = (0..ndims as usize).map(dim).collect::<Result<SmallVec<[_; 4]>>>();
        // A name that is taken is reported before a bad dimension.
        let is_taken = dims.is_err() && file.raw.has_variable(name);
        ensure!(!is_taken, NC_ENAMEINUSE, "the name `{name}` is taken");
        let var = file.raw.schema().add_variable_with_type(name, data_type, &dims?[..])?;
        varid.give(var.index() as i32)
    })
}

pub(crate) fn rename_dim(ncid: i32, dimid: i32, name: Text) -> Result {
    with_file(ncid, |file| {
        file.change_header(|file, defining| {
            let (name, dim) = (file.new_name(name)?, file.dim(dimid)?);
            match file.raw.dimension(name) {
                Ok(holder) if holder.id() == dim => return Ok(Change::Nothing),
                holder => ensure!(holder.is_err(), NC_ENAMEINUSE, "the name `{name}` is taken"),
            }
            check_not_longer(
                file.header_may_grow(defining),
                name,
                file.raw.dimension(dim)?.name(),
            )?;
            Ok(Change::RenameDimension(dim.index(), name))
        })
    })
}

pub(crate) fn rename_var(ncid: i32, varid: i32, name: Text) -> Result {
    with_file(ncid, |file| {
        file.change_header(|file, defining| {
            let (var, name) = (file.var(varid)?, file.new_name(name)?);
            ensure!(!file.raw.has_variable(name), NC_ENAMEINUSE, "the name `{name}` is taken");
            check_not_longer(file.header_may_grow(defining), name, var.name())?;
            Ok(Change::RenameVariable(var.id().index(), name))
        })
    })
}

pub(crate) fn set_fill(ncid: i32, mode: i32, old: Out<i32>) -> Result {
    with_file(ncid, |file| {
        file.check_writable().and(file.check_defining())?;
        ensure!(mode == NC_FILL || mode == NC_NOFILL, NC_EINVAL, "there is no fill mode {mode}");
        old.set(if file.raw.fills() { NC_FILL } else { NC_NOFILL });
        file.raw.schema().set_fill(mode == NC_FILL);
        file.fill_unknown.clear();
        Ok(())
    })
}

pub(crate) fn fill_var_rec(ncid: i32, varid: i32, record: i64) -> Result {
    with_file(ncid, |file| {
        file.note_refusal(file.check_writable().and(file.check_not_defining()))?;
        let var = file.var(varid).and_then(|var| {
            ensure!(var.is_record(), NC_ENOTRECVAR, "`{}` has no records", var.name());
            file.check_data_mode(true)?;
            let fills = file.is_in_fill_mode(var) || var.attribute("_FillValue").is_ok();
            ensure!(fills, NC_ENOTFILL, "`{}` is not in fill mode", var.name());
            Ok(var.id())
        });
        if file.independent {
            return file.note_refusal(var.map(drop));
        }
        let filled = file.raw.fill_record(var.clone().ok(), record as u64);
        var.and(filled.map_err(Into::into))
    })
}
