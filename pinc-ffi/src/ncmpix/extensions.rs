//! The `pinc_*` functions that take an open file.

pub(crate) use super::data::records::*;
use super::data::{self, Buffer, Item, Place, Verb};
pub(crate) use super::file::drop_file;
use super::file::{with_definitions, with_file};
use crate::fault::{Result, fault};
use crate::handle::Handle;
use crate::pinc::new_packing;
use crate::pointer::{In, Out, Text};

pub(crate) fn note_failed_write(ncid: i32, why: Text) -> Result {
    let why = String::from_utf8_lossy(why.bytes().unwrap_or(b"a write failed"));
    with_definitions(ncid, |file| {
        file.raw.note_refusal(&why);
        Ok(())
    })
}

pub(crate) fn enddef_before_put(ncid: i32) -> Result {
    with_file(ncid, |file| file.check_defining().map(|()| file.raw.defer_fill()))?;
    super::enddef(ncid)
}

pub(crate) fn inq_file_version(ncid: i32, version: Out<i64>) -> Result {
    let numbers = with_file(ncid, |file| Ok(file.raw.version()?))?;
    // SAFETY: the caller has made room for four.
    unsafe { version.set_all(numbers.into_iter().map(u64::cast_signed)) };
    Ok(())
}

pub(crate) fn copy_chunks(
    from: i32,
    from_var: i32,
    to: i32,
    to_var: i32,
    start: In<i64>,
) -> Result {
    let block = with_file(from, |file| {
        let var = file.var(from_var)?.id();
        Ok(file.raw.export_chunks(var)?)
    })?;
    with_file(to, |file| {
        file.check_not_defining()?;
        let (var, axes) = file.var(to_var).map(|var| (var.id(), var.shape().len()))?;
        // SAFETY: `start` has an entry for each axis.
        let start = unsafe { start.or_empty(axes) }.iter().map(|it| u64::try_from(it.0).ok());
        let start = start.collect::<Option<Vec<_>>>().filter(|start| start.len() == axes);
        let start = start.ok_or_else(|| fault!(NC_EINVALCOORDS, "start is null or negative"))?;
        Ok(file.raw.import_chunks(var, &start, block)?)
    })
}

pub(crate) fn await_background() -> Result {
    pinc_core::internal::await_background();
    Ok(())
}

pub(crate) fn packing_create(ncid: i32, varid: i32, scales: i32, new: Out<Handle>) -> Result {
    let packing = with_definitions(ncid, |file| Ok(file.var(varid)?.packing()?))?;
    new_packing(if scales == 0 { packing.without_scaling() } else { packing }, new)
}

/// The transfers of a decomposition differ only in their buffer, and in what is done with the request.
macro_rules! transfers {
    ($place:ident $fields:tt: $put:ident, $get:ident, $iput:ident, $iget:ident) => {
        transfers!($place $fields, $put(In<u8>) = |ncid, item| data::now(ncid, Verb::Put, true, 1, &|_| Ok(item)));
        transfers!($place $fields, $get(Out<u8>) = |ncid, item| data::now(ncid, Verb::Get, true, 1, &|_| Ok(item)));
        transfers!($place $fields, $iput(In<u8>, id) = |ncid, item| data::post(ncid, Verb::Put, item, id));
        transfers!($place $fields, $iget(Out<u8>, id) = |ncid, item| data::post(ncid, Verb::Get, item, id));
    };
    (
        $place:ident ($($field:ident: $type:ty),*),
        $name:ident($buffer:ty $(, $request:ident)?) = |$ncid:ident, $item:ident| $body:expr
    ) => {
        #[allow(clippy::too_many_arguments, reason = "as in the header")]
        pub(crate) fn $name(
            $ncid: i32,
            varid: i32,
            decomp: Handle,
            $($field: $type,)*
            buf: $buffer,
            bufcount: i64,
            datatype: Handle,
            $($request: Out<i32>)?
        ) -> Result {
            let buffer = Buffer::flexible(buf.address(), bufcount, datatype);
            let $item = Item { varid, place: Place::$place { decomp, $($field),* }, buffer };
            $body
        }
    };
}

transfers!(Decomposed (record: i64): put_decomp_all, get_decomp_all, iput_decomp, iget_decomp);
transfers!(Among (start: In<i64>, count: In<i64>, stride: In<i64>):
    put_decomp_vars_all, get_decomp_vars_all, iput_decomp_vars, iget_decomp_vars);
