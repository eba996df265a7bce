//! `PINC_Info`.

use pinc_core::internal::Info;

use crate::constants::{PINC_MAX_INFO_KEY, PINC_MAX_INFO_VAL};
use crate::fault::{Result, ensure, fault};
use crate::handle::{Handle, Table};
use crate::pointer::{Out, Text, size};

const LONGEST_KEY: usize = PINC_MAX_INFO_KEY as usize;
const LONGEST_VALUE: usize = PINC_MAX_INFO_VAL as usize;

static INFOS: Table<Info> = Table::new("info object");

/// A copy of the hints. `PINC_INFO_NULL` has no hints.
pub(crate) fn hints(info: Handle) -> Result<Info> {
    if info == Handle::NULL { Ok(Info::default()) } else { Ok(Info::clone(&*INFOS.get(info)?)) }
}

pub(crate) fn new_info(hints: Info, info: Out<Handle>) -> Result {
    info.required("info")?.give(INFOS.insert(hints))
}

fn text(text: Text, what: &str, most: usize) -> Result<String> {
    let text =
        String::from_utf8_lossy(text.bytes().ok_or_else(|| fault!(NC_EINVAL, "{what} is null"))?);
    ensure!(text.len() <= most, NC_EINVAL, "{what} has more than {most} bytes");
    Ok(text.into())
}

pub(crate) fn info_create(info: Out<Handle>) -> Result {
    new_info(Info::default(), info)
}

pub(crate) fn info_dup(info: Handle, new: Out<Handle>) -> Result {
    new_info(hints(info)?, new)
}

pub(crate) fn info_set(info: Handle, key: Text, value: Text) -> Result {
    let (key, value) = (text(key, "key", LONGEST_KEY)?, text(value, "value", LONGEST_VALUE)?);
    INFOS.update(info, |hints| hints.set(&key, value))
}

pub(crate) fn info_parse(info: Handle, list: Text) -> Result {
    let list = text(list, "list", usize::MAX)?;
    let fits =
        |(key, value): &(String, String)| key.len() <= LONGEST_KEY && value.len() <= LONGEST_VALUE;
    let given = Info::parse(&list).filter(fits);
    INFOS.update(info, |hints| given.for_each(|(key, value)| hints.set(&key, value)))
}

pub(crate) fn info_get(
    info: Handle,
    key: Text,
    most: i32,
    value: Out<u8>,
    flag: Out<i32>,
) -> Result {
    let (key, most) = (text(key, "key", LONGEST_KEY)?, size(most, "valuelen")?);
    let hints = hints(info)?;
    // SAFETY: `value` has room for `valuelen` bytes and a NUL.
    let found = hints.get(&key).map(|found| unsafe { value.set_text(found.as_bytes(), most) });
    flag.give(found.is_some().into())
}

pub(crate) fn info_get_nkeys(info: Handle, count: Out<i32>) -> Result {
    count.give(hints(info)?.entries().len() as i32)
}

pub(crate) fn info_get_nthkey(info: Handle, index: i32, key: Out<u8>) -> Result {
    let hints = hints(info)?;
    let found = hints.entries().get(index as usize);
    let (found, _) = found.ok_or_else(|| fault!(NC_EINVAL, "there is no key {index}"))?;
    // SAFETY: `key` has room for the longest key and a NUL.
    unsafe { key.set_text(found.as_bytes(), LONGEST_KEY) };
    Ok(())
}

pub(crate) fn info_delete(info: Handle, key: Text) -> Result {
    let key = text(key, "key", LONGEST_KEY)?;
    ensure!(INFOS.update(info, |hints| hints.remove(&key))?, NC_EINVAL, "there is no key `{key}`");
    Ok(())
}

pub(crate) fn info_free(info: Out<Handle>) -> Result {
    INFOS.free(info, Handle::NULL)
}
