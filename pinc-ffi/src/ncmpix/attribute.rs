//! Attributes.

use pinc_core::internal::Change;
use pinc_core::{Attribute, AttributeValue, DataType, Format, VarId};

use super::define::{check_has_values, check_not_longer, data_type, known_name, set_name};
use super::file::{File, with_file};
use crate::constants::NC_CHAR;
use crate::fault::{Result, ensure, fault};
use crate::pointer::{In, Out, Text};

impl File {
    pub(super) fn attribute(&self, varid: i32, name: Text) -> Result<&Attribute> {
        let owner = self.owner(varid)?;
        Ok(self.raw.attribute(owner, self.attribute_name(owner, name)?)?)
    }

    fn attribute_at(&self, varid: i32, index: i32) -> Result<&Attribute> {
        let attribute = self.raw.attribute_at(self.owner(varid)?, index as usize);
        attribute.ok_or_else(|| fault!(NC_ENOTATT, "there is no attribute {index}"))
    }

    fn attribute_name<'a>(&self, owner: Option<VarId>, name: Text<'a>) -> Result<&'a str> {
        known_name(name, |name| self.raw.attribute(owner, name).is_ok())
    }

    /// A value that is out of range is stored all the same; `range` then says so.
    fn check_put<'a>(
        &self,
        (varid, name): (i32, Text<'a>),
        (xtype, len): (i32, i64),
        (values, memory): (In<u8>, Option<DataType>),
        defining: bool,
        range: &mut Result,
    ) -> Result<Change<'a>> {
        let (owner, name, format) = (self.owner(varid)?, self.new_name(name)?, self.raw.format());
        let stored = data_type(xtype, format)?;
        check_has_values(stored)?;
        let memory = memory.unwrap_or(stored);
        ensure!((stored == DataType::Char) == (memory == DataType::Char), NC_ECHAR);
        let most = if format == Format::Cdf5 { 1 << 56 } else { i32::MAX.into() };
        ensure!((0..=most).contains(&len), NC_EINVAL, "`{name}` cannot have {len} values");
        // SAFETY: the buffer has `len` values.
        let values = unsafe { values.bytes(len as usize * memory.size(), "the buffer") }?;
        if let Some(var) = owner.filter(|_| name == "_FillValue") {
            check_fill_value(self, var, stored, len as usize)?;
            let is_old = defining && self.raw.stored_variables() > Some(var.index());
            ensure!(!(is_old && self.as_pnetcdf), NC_ELATEFILL);
        }
        let converted = self.raw.attribute_value(memory, values, stored);
        let (value, misfit) = converted.map_err(|error| fault!(NC_ENOMEM, "`{name}`: {error}"))?;
        if let Some(index) = misfit {
            *range = Err(fault!(NC_ERANGE, "value {index} of `{name}` does not fit {stored}"));
        }
        check_store(self, defining, owner, name, value)
    }

    fn put_attribute(
        &mut self,
        which: (i32, Text),
        stored: (i32, i64),
        given: (In<u8>, Option<DataType>),
    ) -> Result {
        let mut range = Ok(());
        self.change_header(|file, defining| {
            file.check_put(which, stored, given, defining, &mut range)
        })?;
        range
    }
}

fn padded_size(data_type: DataType, len: usize) -> usize {
    (len * data_type.size()).next_multiple_of(4)
}

/// Outside define mode, an attribute must exist, and must not grow.
#[inline(always)]
fn check_store<'a>(
    file: &File,
    defining: bool,
    owner: Option<VarId>,
    name: &'a str,
    value: AttributeValue,
) -> Result<Change<'a>> {
    let room =
        || file.raw.attribute(owner, name).ok().map(|old| padded_size(old.data_type(), old.len()));
    let fits = file.header_may_grow(defining)
        || room() >= Some(padded_size(value.data_type(), value.len()));
    ensure!(
        fits,
        NC_ENOTINDEFINE,
        "the attribute `{name}` is new or larger, which needs define mode"
    );
    Ok(Change::PutAttribute(owner.map(VarId::index), name, value))
}

/// Checks an attribute that a copy or a rename makes a `_FillValue`. PnetCDF skips this check.
fn check_moved(file: &File, owner: Option<VarId>, name: &str, attribute: &Attribute) -> Result {
    let is_checked = !file.as_pnetcdf || file.raw.format().is_netcdf4();
    let var = owner.filter(|_| is_checked && name == "_FillValue");
    var.map_or(Ok(()), |var| check_fill_value(file, var, attribute.data_type(), attribute.len()))
}

pub(super) fn check_fill_value(file: &File, var: VarId, given: DataType, len: usize) -> Result {
    let wanted = file.raw.variable(var)?.data_type();
    ensure!(given == wanted, NC_EBADTYPE, "the _FillValue must be {wanted}, not {given}");
    ensure!(len == 1, NC_EINVAL, "a _FillValue is 1 value, not {len}");
    Ok(())
}

/// With no `memory` type, the values are of `xtype`.
pub(crate) fn put_att_from(
    ncid: i32,
    varid: i32,
    name: Text,
    xtype: i32,
    len: i64,
    values: In<u8>,
    memory: Option<DataType>,
) -> Result {
    with_file(ncid, |file| file.put_attribute((varid, name), (xtype, len), (values, memory)))
}

pub(crate) fn put_att(
    ncid: i32,
    varid: i32,
    name: Text,
    xtype: i32,
    len: i64,
    values: In<u8>,
) -> Result {
    put_att_from(ncid, varid, name, xtype, len, values, None)
}

pub(crate) fn put_att_text(ncid: i32, varid: i32, name: Text, len: i64, text: In<u8>) -> Result {
    put_att(ncid, varid, name, NC_CHAR, len, text)
}

/// With no `memory` type, the values are given as they are stored.
pub(crate) fn get_att_as(
    ncid: i32,
    varid: i32,
    name: Text,
    values: Out<u8>,
    memory: Option<DataType>,
) -> Result {
    with_file(ncid, |file| {
        let attribute = file.attribute(varid, name)?;
        let (name, stored) = (attribute.name(), attribute.data_type());
        let memory = memory.unwrap_or(stored);
        check_has_values(stored).map_err(|fault| fault.about(format_args!("`{name}`")))?;
        if attribute.is_empty() {
            return Ok(());
        }
        ensure!(
            (stored == DataType::Char) == (memory == DataType::Char),
            NC_ECHAR,
            "`{name}` is {stored}"
        );
        // SAFETY: the buffer has room for all of the attribute's values.
        let values = unsafe { values.bytes(attribute.len() * memory.size(), "the buffer") }?;
        let misfit = file.raw.read_attribute(attribute, memory, values)?;
        misfit.map_or(Ok(()), |index| {
            Err(fault!(NC_ERANGE, "value {index} of `{name}` does not fit {memory}"))
        })
    })
}

pub(crate) fn get_att(ncid: i32, varid: i32, name: Text, values: Out<u8>) -> Result {
    get_att_as(ncid, varid, name, values, None)
}

pub(crate) fn copy_att(from: i32, from_var: i32, name: Text, to: i32, to_var: i32) -> Result {
    // One file is held at a time, so two threads that copy both ways cannot lock each other out.
    let source =
        with_file(from, |file| Ok((file.owner(from_var), file.attribute(from_var, name).cloned())));
    let copied = with_file(to, |file| {
        file.change_header(|file, defining| {
            let (from_owner, attribute) = source.as_ref().map_err(Clone::clone)?;
            let owner = from_owner.clone().and(file.owner(to_var))?;
            let attribute = attribute.as_ref().map_err(Clone::clone)?;
            let change = check_store(file, defining, owner, attribute.name(), attribute.into())?;
            check_moved(file, owner, attribute.name(), attribute).map(|()| change)
        })
    });
    source.and(copied)
}

pub(crate) fn rename_att(ncid: i32, varid: i32, old: Text, new: Text) -> Result {
    with_file(ncid, |file| {
        file.change_header(|file, defining| {
            let owner = file.owner(varid)?;
            let (old, new) = (file.attribute_name(owner, old)?, file.new_name(new)?);
            let stored = file.raw.attribute(owner, old)?;
            ensure!(
                file.raw.attribute(owner, new).is_err(),
                NC_ENAMEINUSE,
                "the name `{new}` is taken"
            );
            check_not_longer(file.header_may_grow(defining), new, stored.name())?;
            check_moved(file, owner, new, stored)?;
            Ok(Change::RenameAttribute(owner.map(VarId::index), old, new))
        })
    })
}

pub(crate) fn def_var_fill(ncid: i32, varid: i32, no_fill: i32, value: In<u8>) -> Result {
    with_file(ncid, |file| {
        file.check_defining()?;
        let (var, data_type) = file.var(varid).map(|var| (var.id(), var.data_type()))?;
        file.raw.schema().set_variable_fill(var, no_fill == 0)?;
        if let Some(unknown) = file.fill_unknown.get_mut(var.index()) {
            *unknown = false;
        }
        if no_fill != 0 || value.is_null() {
            return Ok(());
        }
        file.put_attribute((varid, c"_FillValue".into()), (data_type as i32, 1), (value, None))
    })
}

pub(crate) fn del_att(ncid: i32, varid: i32, name: Text) -> Result {
    with_file(ncid, |file| {
        file.check_writable().and(file.check_defining())?;
        let owner = file.owner(varid)?;
        let name = file.attribute_name(owner, name)?;
        Ok(file.raw.schema().remove_attribute(owner, name)?)
    })
}

pub(crate) fn inq_att(ncid: i32, varid: i32, name: Text, xtype: Out<i32>, len: Out<i64>) -> Result {
    with_file(ncid, |file| {
        let attribute = file.attribute(varid, name)?;
        xtype.set(attribute.data_type() as i32);
        len.give(attribute.len() as i64)
    })
}

pub(crate) fn inq_atttype(ncid: i32, varid: i32, name: Text, xtype: Out<i32>) -> Result {
    inq_att(ncid, varid, name, xtype, Out::default())
}

pub(crate) fn inq_attlen(ncid: i32, varid: i32, name: Text, len: Out<i64>) -> Result {
    inq_att(ncid, varid, name, Out::default(), len)
}

pub(crate) fn inq_attid(ncid: i32, varid: i32, name: Text, index: Out<i32>) -> Result {
    with_file(ncid, |file| {
        let owner = file.owner(varid)?;
        index.give(file.raw.attribute_index(owner, file.attribute_name(owner, name)?)? as i32)
    })
}

pub(crate) fn inq_attname(ncid: i32, varid: i32, index: i32, name: Out<u8>) -> Result {
    with_file(ncid, |file| {
        let attribute = file.attribute_at(varid, index)?;
        set_name(name.required("name")?, attribute.name());
        Ok(())
    })
}

pub(crate) fn inq_att_fullname(
    ncid: i32,
    varid: i32,
    index: i32,
    len: Out<i64>,
    path: Out<u8>,
) -> Result {
    with_file(ncid, |file| {
        let name = file.attribute_at(varid, index)?.name();
        // SAFETY: the caller has asked for the length first, and made room.
        unsafe { path.set_text(name.as_bytes(), usize::MAX) };
        len.give(name.len() as i64)
    })
}
