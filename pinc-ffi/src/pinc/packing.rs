//! `PINC_Packing`.

use pinc_core::Packing;
use pinc_core::internal::misfit_error;

use super::datatype::{byte_len, require_basic};
use crate::fault::Result;
use crate::handle::{Handle, Table};
use crate::pointer::{In, Out, size};

static PACKINGS: Table<Packing> = Table::new("packing");

pub(crate) fn new_packing(packing: Packing, new: Out<Handle>) -> Result {
    new.required("packing")?.give(PACKINGS.insert(packing))
}

pub(crate) fn packing_free(handle: Out<Handle>) -> Result {
    PACKINGS.free(handle, Handle::NULL)
}

pub(crate) fn packing_inq(
    handle: Handle,
    bits_type: Out<i32>,
    unpacked_type: Out<i32>,
    unpacks: Out<i32>,
    packs: Out<i32>,
    ignored: Out<i32>,
) -> Result {
    let packing = PACKINGS.get(handle)?;
    let [stored, meant] = packing.types();
    bits_type.set(meant as i32);
    unpacked_type.set(packing.unpacked_type() as i32);
    unpacks.set(packing.computes().into());
    packs.set((packing.is_scaled() || stored != meant).into());
    let bits =
        Packing::ATTRIBUTES.iter().zip(0..).filter(|(name, _)| packing.ignored().contains(name));
    ignored.give(bits.map(|(_, bit)| 1 << bit).sum())
}

pub(crate) fn packing_inq_markers(handle: Handle, count: Out<i64>, values: Out<u8>) -> Result {
    let markers = PACKINGS.get(handle)?.markers()?;
    // SAFETY: the caller has made room for as many as it was told.
    unsafe { values.set_all(markers.as_bytes().iter().copied()) };
    count.give(markers.len() as i64)
}

/// # Safety
/// Unless it is null, it has `len` bytes.
unsafe fn optional(bytes: In<'_, u8>, len: usize) -> Result<Option<&[u8]>> {
    // SAFETY: the caller vouches for the bytes.
    (!bytes.is_null()).then(|| unsafe { bytes.bytes(len, "an array") }).transpose()
}

pub(crate) fn packing_mask(
    handle: Handle,
    count: i64,
    stored: In<u8>,
    mask: Out<u8>,
    found: Out<i32>,
) -> Result {
    let packing = PACKINGS.get(handle)?;
    let (len, stored_len) = (size(count, "count")?, byte_len(count, packing.types()[0])?);
    // SAFETY: each array has `count` items, and they do not overlap.
    let (stored, mask) = unsafe { (stored.bytes(stored_len, "stored")?, mask.bytes(len, "mask")?) };
    found.give(packing.mask(stored, mask).into())
}

pub(crate) fn packing_unpack(
    handle: Handle,
    count: i64,
    stored: In<u8>,
    mask: In<u8>,
    values: Out<u8>,
    datatype: Handle,
    missing: In<u8>,
) -> Result {
    let (packing, to, len) =
        (PACKINGS.get(handle)?, require_basic(datatype)?, size(count, "count")?);
    // SAFETY: `missing` has one item and the other arrays `count`, and they do not overlap.
    let misfit = unsafe {
        let stored = stored.bytes(byte_len(count, packing.types()[0])?, "stored")?;
        let masked = (optional(mask, len)?, optional(missing, to.size())?);
        packing.unpack_into(stored, masked, (values.bytes(byte_len(count, to)?, "values")?, to))?
    };
    misfit.map_or(Ok(()), |at| Err(misfit_error(at, to, "unpacked").into()))
}

pub(crate) fn packing_pack(
    handle: Handle,
    count: i64,
    values: In<u8>,
    datatype: Handle,
    mask: In<u8>,
    stored: Out<u8>,
) -> Result {
    let (packing, from, len) =
        (PACKINGS.get(handle)?, require_basic(datatype)?, size(count, "count")?);
    let [_, to] = packing.types();
    // SAFETY: each array has `count` items, and they do not overlap.
    let misfit = unsafe {
        let input = (values.bytes(byte_len(count, from)?, "values")?, from);
        packing.pack_into(
            input,
            optional(mask, len)?,
            stored.bytes(byte_len(count, to)?, "stored")?,
        )?
    };
    misfit.map_or(Ok(()), |at| Err(misfit_error(at, to, "packed").into()))
}
