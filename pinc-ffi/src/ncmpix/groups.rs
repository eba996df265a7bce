//! netCDF-4's groups, and its further unlimited dimensions.

use super::define::given_name;
use super::file::{with_definitions, with_file};
use crate::constants::*;
use crate::fault::{Result, fault};
use crate::pointer::{Out, Text};

pub(crate) fn def_group(ncid: i32, path: Text) -> Result {
    with_file(ncid, |file| {
        file.check_enhanced("groups")?;
        file.check_writable().and(file.check_defining())?;
        Ok(file.raw.schema().add_group(given_name(path)?)?)
    })
}

pub(crate) fn inq_ngroups(ncid: i32, count: Out<i32>) -> Result {
    with_definitions(ncid, |file| count.give(file.raw.groups().len() as i32))
}

pub(crate) fn inq_unlimdims(ncid: i32, count: Out<i32>, dimids: Out<i32>) -> Result {
    with_definitions(ncid, |file| {
        let unlimited = || file.raw.dimensions().filter(|dim| dim.is_unlimited());
        // SAFETY: the caller has asked for the number first, and made room.
        unsafe { dimids.set_all(unlimited().map(|dim| dim.id().index() as i32)) };
        count.give(unlimited().count() as i32)
    })
}

pub(crate) fn inq_fullname(
    ncid: i32,
    list: i32,
    index: i32,
    len: Out<i64>,
    path: Out<u8>,
) -> Result {
    with_definitions(ncid, |file| {
        let name = match list {
            NC_LIST_DIMENSIONS => file.raw.dimension(file.dim(index)?)?.name(),
            NC_LIST_VARIABLES => file.var(index)?.name(),
            NC_LIST_GROUPS => (file.raw.group_at(index as usize))
                .ok_or_else(|| fault!(NC_ENOGRP, "there is no group {index}"))?,
            _ => return Err(fault!(NC_EINVAL, "there is no list {list}")),
        };
        // SAFETY: the caller has asked for the length first, and made room.
        unsafe { path.set_text(name.as_bytes(), usize::MAX) };
        len.give(name.len() as i64)
    })
}
