//! Variables and attributes of netCDF-4's type `NC_STRING`.

use std::ffi::c_char;

use pinc_core::internal::{Change, Part};
use pinc_core::{AttributeValue, DataType, VarId};

use super::data::Place;
use super::file::{File, with_file};
use crate::fault::{Result, ensure, fault};
use crate::pointer::{In, Out, Text, size};

type Given<'a> = In<'a, Text<'a>>;
type Room<'a> = Out<'a, *mut c_char>;

/// A null string is an empty one.
///
/// # Safety
/// There are `len` strings.
unsafe fn given(strings: Given<'_>, len: usize) -> Result<Vec<&[u8]>> {
    // SAFETY: as the caller promises.
    let strings = unsafe { strings.array(len, "the strings") }?;
    Ok(strings.iter().map(|string| { string.0 }.bytes().unwrap_or_default()).collect())
}

/// Gives C an allocated copy of each string. If memory runs out, the copies so far are freed.
///
/// # Safety
/// `room` has an entry for each.
unsafe fn deliver<S: AsRef<[u8]>>(strings: &[S], room: Room<'_>) -> Result {
    if strings.is_empty() {
        return Ok(());
    }
    let entries = room.required("the strings")?;
    for (index, string) in strings.iter().map(AsRef::as_ref).enumerate() {
        let start = if string.is_empty() { c"".as_ptr() } else { string.as_ptr().cast() };
        // SAFETY: no more than the string's bytes are read, and the entry is the caller's to set.
        let copy = unsafe { libc::strndup(start, string.len()) };
        // SAFETY: as the caller promises.
        unsafe { entries.set_at(index, copy) };
        if copy.is_null() {
            free_string(index as i64, room)?;
            return Err(fault!(NC_ENOMEM));
        }
    }
    Ok(())
}

pub(crate) fn free_string(len: i64, strings: Room) -> Result {
    let entries = strings.cast::<*mut libc::c_void>();
    for index in 0..size(len, "len")? {
        // SAFETY: there are `len` entries, and each is null or has come from `deliver`.
        unsafe {
            libc::free(entries.input().at(index, "the strings")?);
            entries.set_at(index, std::ptr::null_mut());
        }
    }
    Ok(())
}

pub(crate) fn put_att_string(
    ncid: i32,
    varid: i32,
    name: Text,
    len: i64,
    strings: Given,
) -> Result {
    with_file(ncid, |file| {
        file.change_header(|file, _| {
            file.check_enhanced("strings")?;
            let (owner, name) = (file.owner(varid)?, file.new_name(name)?);
            // SAFETY: there are `len` strings.
            let value = AttributeValue::strings(unsafe { given(strings, size(len, "len")?) }?);
            if let Some(var) = owner.filter(|_| name == "_FillValue") {
                super::attribute::check_fill_value(file, var, value.data_type(), value.len())?;
            }
            Ok(Change::PutAttribute(owner.map(VarId::index), name, value))
        })
    })
}

pub(crate) fn get_att_string(ncid: i32, varid: i32, name: Text, room: Room) -> Result {
    with_file(ncid, |file| {
        let attribute = file.attribute(varid, name)?;
        let (name, stored) = (attribute.name(), attribute.data_type());
        ensure!(stored == DataType::String, NC_ECHAR, "`{name}` is {stored}");
        // SAFETY: there is room for all of the attribute's strings.
        unsafe {
            deliver(&Vec::from_iter(attribute.strings()?.iter().map(|it| it.as_bytes())), room)
        }
    })
}

impl File {
    fn select_strings(&mut self, varid: i32, place: Place, writes: bool) -> Result<(VarId, Part)> {
        let var = self.var(varid)?.id();
        Ok((var, place.select(&mut self.raw, var, writes)?))
    }
}

fn slab<'a>(start: In<'a, i64>, count: In<'a, i64>) -> Place<'a> {
    Place::Slab { start, count, stride: In::default(), imap: In::default() }
}

fn put(ncid: i32, varid: i32, all: bool, place: Place, strings: Given) -> Result {
    with_file(ncid, |file| {
        file.check_writable()?;
        file.note_refusal(file.check_data_mode(all))?;
        let is_allowed = all || file.raw.ranks() == 1;
        if !is_allowed {
            let fault = fault!(NC_EINDEP, "several ranks write strings only collectively");
            return file.note_refusal(Err(fault));
        }
        let target = file.select_strings(varid, place, true).and_then(|(var, part)| {
            // SAFETY: there are as many strings as are selected.
            Ok((unsafe { given(strings, part.count()) }?, var, part))
        });
        match file.note_refusal(target) {
            Ok((strings, var, part)) => Ok(file.raw.put_strings(Some((var, part)), &strings)?),
            Err(fault) => {
                // This rank still takes part, and reports its own error.
                let _ = file.raw.put_strings(None, &[]);
                Err(fault)
            }
        }
    })
}

fn get(ncid: i32, varid: i32, all: bool, place: Place, room: Room) -> Result {
    with_file(ncid, |file| {
        file.check_data_mode(all)?;
        let (target, checked) = match file.select_strings(varid, place, false) {
            Ok(target) => (Some(target), Ok(())),
            Err(fault) => (None, Err(fault)),
        };
        let strings = file.raw.get_strings(all, target);
        // SAFETY: there is room for as many strings as are selected.
        checked.and_then(|()| unsafe { deliver(&strings?, room) })
    })
}

pub(crate) fn put_vara_string_all(
    ncid: i32,
    varid: i32,
    start: In<i64>,
    count: In<i64>,
    strings: Given,
) -> Result {
    put(ncid, varid, true, slab(start, count), strings)
}

pub(crate) fn put_vara_string(
    ncid: i32,
    varid: i32,
    start: In<i64>,
    count: In<i64>,
    strings: Given,
) -> Result {
    put(ncid, varid, false, slab(start, count), strings)
}

pub(crate) fn put_varn_string_all<'a>(
    ncid: i32,
    varid: i32,
    num: i32,
    starts: In<'a, Out<'a, i64>>,
    counts: In<'a, Out<'a, i64>>,
    strings: Given,
) -> Result {
    put(ncid, varid, true, Place::List { num, starts, counts }, strings)
}

pub(crate) fn get_vara_string_all(
    ncid: i32,
    varid: i32,
    start: In<i64>,
    count: In<i64>,
    room: Room,
) -> Result {
    get(ncid, varid, true, slab(start, count), room)
}

pub(crate) fn get_vara_string(
    ncid: i32,
    varid: i32,
    start: In<i64>,
    count: In<i64>,
    room: Room,
) -> Result {
    get(ncid, varid, false, slab(start, count), room)
}
