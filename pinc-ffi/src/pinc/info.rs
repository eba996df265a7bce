//! `PINC_Info`.

use std::sync::Mutex;

use crate::constants::{PINC_MAX_INFO_KEY, PINC_MAX_INFO_VAL};
use crate::fault::{Result, ensure, fault};
use crate::handle::{Handle, Table, lock};
use crate::pointer::{In, Out, size};

/// Keys and values, in the order in which the keys were first set.
pub(crate) type Hints = Vec<(String, String)>;

static INFOS: Table<Mutex<Hints>> = Table::new("info object");

/// None for `PINC_INFO_NULL`.
pub(crate) fn hints(info: Handle) -> Result<Hints> {
    if info == Handle::NULL { Ok(Hints::new()) } else { Ok(lock(&*INFOS.get(info)?).clone()) }
}

pub(crate) fn new_info(hints: Hints, info: Out<Handle>) -> Result {
    info.required("info")?.give(INFOS.insert(Mutex::new(hints)))
}

pub(crate) fn set_hint(hints: &mut Hints, key: &str, value: String) {
    match hints.iter_mut().find(|(known, _)| known == key) {
        Some((_, old)) => *old = value,
        None => hints.push((key.into(), value)),
    }
}

fn text(text: In<u8>, what: &str, most: i32) -> Result<String> {
    let text =
        String::from_utf8_lossy(text.text().ok_or_else(|| fault!(NC_EINVAL, "{what} is null"))?);
    ensure!(text.len() <= most as usize, NC_EINVAL, "{what} has more than {most} bytes");
    Ok(text.into())
}

pub(crate) fn info_create(info: Out<Handle>) -> Result {
    new_info(Hints::new(), info)
}

pub(crate) fn info_dup(info: Handle, new: Out<Handle>) -> Result {
    new_info(hints(info)?, new)
}

pub(crate) fn info_set(info: Handle, key: In<u8>, value: In<u8>) -> Result {
    let (key, value) =
        (text(key, "key", PINC_MAX_INFO_KEY)?, text(value, "value", PINC_MAX_INFO_VAL)?);
    set_hint(&mut lock(&*INFOS.get(info)?), &key, value);
    Ok(())
}

pub(crate) fn info_get(
    info: Handle,
    key: In<u8>,
    most: i32,
    value: Out<u8>,
    flag: Out<i32>,
) -> Result {
    let (key, most) = (text(key, "key", PINC_MAX_INFO_KEY)?, size(most, "valuelen")?);
    let found = hints(info)?.into_iter().find(|(known, _)| *known == key);
    found.iter().for_each(|(_, found)| value.set_text(found.as_bytes(), most));
    flag.give(found.is_some().into())
}

pub(crate) fn info_get_nkeys(info: Handle, count: Out<i32>) -> Result {
    count.give(hints(info)?.len() as i32)
}

pub(crate) fn info_get_nthkey(info: Handle, index: i32, key: Out<u8>) -> Result {
    let hints = hints(info)?;
    let (found, _) =
        hints.get(index as usize).ok_or_else(|| fault!(NC_EINVAL, "there is no key {index}"))?;
    key.set_text(found.as_bytes(), PINC_MAX_INFO_KEY as usize);
    Ok(())
}

pub(crate) fn info_delete(info: Handle, key: In<u8>) -> Result {
    let (key, info) = (text(key, "key", PINC_MAX_INFO_KEY)?, INFOS.get(info)?);
    let removed = lock(&info).extract_if(.., |(known, _)| *known == key).count();
    ensure!(removed > 0, NC_EINVAL, "there is no key `{key}`");
    Ok(())
}

pub(crate) fn info_free(info: Out<Handle>) -> Result {
    INFOS.free(info, Handle::NULL)
}
