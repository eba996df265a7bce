//! Questions about a file, its dimensions and its variables.

use pinc_core::internal::Facts;

use super::define::{check_has_values, known_name, set_name};
use super::file::{with_definitions, with_file};
use super::library::format_numbers;
use crate::fault::Result;
use crate::handle::Handle;
use crate::pinc::new_info;
use crate::pointer::{Out, Text};

/// An output that is not wanted.
fn skip<T>() -> Out<'static, T> {
    Out::default()
}

pub(crate) fn inq(
    ncid: i32,
    dims: Out<i32>,
    vars: Out<i32>,
    attributes: Out<i32>,
    unlimited: Out<i32>,
) -> Result {
    with_file(ncid, |file| {
        dims.set(file.raw.dimension_count() as i32);
        vars.set(file.raw.variable_count() as i32);
        attributes.set(file.raw.attribute_count(None) as i32);
        unlimited.give(file.raw.unlimited_dimension().map_or(-1, |dim| dim.id().index() as i32))
    })
}

pub(crate) fn inq_ndims(ncid: i32, count: Out<i32>) -> Result {
    inq(ncid, count, skip(), skip(), skip())
}

pub(crate) fn inq_nvars(ncid: i32, count: Out<i32>) -> Result {
    inq(ncid, skip(), count, skip(), skip())
}

pub(crate) fn inq_natts(ncid: i32, count: Out<i32>) -> Result {
    inq(ncid, skip(), skip(), count, skip())
}

pub(crate) fn inq_unlimdim(ncid: i32, dimid: Out<i32>) -> Result {
    inq(ncid, skip(), skip(), skip(), dimid)
}

fn count_variables(ncid: i32, is_record: bool, count: Out<i32>) -> Result {
    with_file(ncid, |file| {
        count.give(file.raw.variables().filter(|var| var.is_record() == is_record).count() as i32)
    })
}

pub(crate) fn inq_num_rec_vars(ncid: i32, count: Out<i32>) -> Result {
    count_variables(ncid, true, count)
}

pub(crate) fn inq_num_fix_vars(ncid: i32, count: Out<i32>) -> Result {
    count_variables(ncid, false, count)
}

pub(crate) fn inq_format(ncid: i32, format: Out<i32>) -> Result {
    with_file(ncid, |file| format.give(format_numbers(file.raw.format()).0))
}

pub(crate) fn inq_version(ncid: i32, flag: Out<i32>) -> Result {
    with_file(ncid, |file| flag.give(format_numbers(file.raw.format()).1))
}

pub(crate) fn inq_path(ncid: i32, len: Out<i32>, path: Out<u8>) -> Result {
    with_file(ncid, |file| {
        let bytes = file.raw.path().as_os_str().as_encoded_bytes();
        // SAFETY: the caller has asked for the length first, and made room.
        unsafe { path.set_text(bytes, usize::MAX) };
        len.give(bytes.len() as i32)
    })
}

/// The hints that were given, and those that the engine has settled on.
pub(crate) fn inq_file_info(ncid: i32, info: Out<Handle>) -> Result {
    with_file(ncid, |file| {
        let hints = file.hints.in_use(&file.raw.facts());
        if info.is_null() { Ok(()) } else { new_info(hints, info) }
    })
}

pub(crate) use self::inq_file_info as get_file_info;

/// The count is 0 where it is not known, which is anywhere but on Lustre.
pub(crate) fn inq_striping(ncid: i32, size: Out<i32>, count: Out<i32>) -> Result {
    let facts = with_file(ncid, |file| Ok(file.raw.facts()))?;
    size.give(facts.stripe_size as i32).and(count.give(facts.stripe_count as i32))
}

macro_rules! facts {
    ($($name:ident: $field:ident),*) => {$(
        pub(crate) fn $name(ncid: i32, bytes: Out<i64>) -> Result {
            let Facts { $field, .. } = with_file(ncid, |file| Ok(file.raw.facts()))?;
            bytes.give($field as i64)
        }
    )*};
}

facts!(inq_recsize: record_size, inq_put_size: written, inq_get_size: read);

pub(crate) fn inq_header_extent(ncid: i32, bytes: Out<i64>) -> Result {
    with_file(ncid, |file| match file.is_new && file.as_pnetcdf {
        true => bytes.give(0),
        false => bytes.give(file.raw.facts().header_extent as i64),
    })
}

pub(crate) fn inq_header_size(ncid: i32, bytes: Out<i64>) -> Result {
    with_file(ncid, |file| bytes.give(file.raw.header_size() as i64))
}

pub(crate) fn inq_dimid(ncid: i32, name: Text, dimid: Out<i32>) -> Result {
    with_definitions(ncid, |file| {
        let name = known_name(name, |name| file.raw.dimension(name).is_ok())?;
        dimid.give(file.raw.dimension(name)?.id().index() as i32)
    })
}

pub(crate) fn inq_dim(ncid: i32, dimid: i32, name: Out<u8>, len: Out<i64>) -> Result {
    with_file(ncid, |file| {
        let dim = file.raw.dimension(file.dim(dimid)?)?;
        set_name(name, dim.name());
        len.give(dim.len() as i64)
    })
}

pub(crate) fn inq_dimname(ncid: i32, dimid: i32, name: Out<u8>) -> Result {
    inq_dim(ncid, dimid, name, skip())
}

pub(crate) fn inq_dimlen(ncid: i32, dimid: i32, len: Out<i64>) -> Result {
    inq_dim(ncid, dimid, skip(), len)
}

pub(crate) fn inq_varid(ncid: i32, name: Text, varid: Out<i32>) -> Result {
    with_definitions(ncid, |file| {
        let name = known_name(name, |name| file.raw.variable(name).is_ok())?;
        varid.give(file.raw.variable(name)?.id().index() as i32)
    })
}

pub(crate) fn inq_var(
    ncid: i32,
    varid: i32,
    name: Out<u8>,
    xtype: Out<i32>,
    ndims: Out<i32>,
    dimids: Out<i32>,
    attributes: Out<i32>,
) -> Result {
    with_definitions(ncid, |file| {
        let var = file.var(varid)?;
        set_name(name, var.name());
        xtype.set(var.data_type() as i32);
        ndims.set(var.dimensions().len() as i32);
        // SAFETY: `dimids` has room for an entry for each axis.
        unsafe { dimids.set_all(var.dimensions().map(|dim| dim.id().index() as i32)) };
        attributes.give(file.raw.attribute_count(Some(var.id())) as i32)
    })
}

pub(crate) fn inq_varname(ncid: i32, varid: i32, name: Out<u8>) -> Result {
    inq_var(ncid, varid, name, skip(), skip(), skip(), skip())
}

pub(crate) fn inq_vartype(ncid: i32, varid: i32, xtype: Out<i32>) -> Result {
    inq_var(ncid, varid, skip(), xtype, skip(), skip(), skip())
}

pub(crate) fn inq_varndims(ncid: i32, varid: i32, ndims: Out<i32>) -> Result {
    inq_var(ncid, varid, skip(), skip(), ndims, skip(), skip())
}

pub(crate) fn inq_vardimid(ncid: i32, varid: i32, dimids: Out<i32>) -> Result {
    inq_var(ncid, varid, skip(), skip(), skip(), dimids, skip())
}

pub(crate) fn inq_varnatts(ncid: i32, varid: i32, count: Out<i32>) -> Result {
    with_file(ncid, |file| count.give(file.raw.attribute_count(file.owner(varid)?) as i32))
}

pub(crate) fn inq_varoffset(ncid: i32, varid: i32, offset: Out<i64>) -> Result {
    with_file(ncid, |file| offset.give(file.raw.offset(file.var(varid)?.id()) as i64))
}

pub(crate) fn inq_var_fill(ncid: i32, varid: i32, no_fill: Out<i32>, value: Out<u8>) -> Result {
    with_file(ncid, |file| {
        let var = file.var(varid)?;
        if !value.is_null() {
            check_has_values(var.data_type())?;
            // SAFETY: there is room for one value of the variable's type.
            let value = unsafe { value.bytes(var.data_type().size(), "fill_value") }?;
            file.raw.read_fill_value(var.id(), value)?;
        }
        no_fill.give((!file.is_in_fill_mode(var)).into())
    })
}
