//! Chunks, filters and precision of netCDF-4's variables.

use pinc_core::{Compression, Encoding, ErrorKind, Quantization};

use super::file::{with_definitions, with_file};
use crate::constants::*;
use crate::fault::{Fault, Result, ensure, fault};
use crate::pointer::{In, Out, size};

/// Changes what has been chosen for a variable. `edit` is told its number of axes.
fn change(ncid: i32, varid: i32, edit: impl FnOnce(&mut Encoding, usize) -> Result) -> Result {
    with_file(ncid, |file| {
        file.check_netcdf4()?;
        file.check_writable().and(file.check_defining())?;
        let (var, axes) = file.var(varid).map(|var| (var.id(), var.dimensions().len()))?;
        ensure!(file.raw.stored_variables() <= Some(var.index()), NC_ELATEDEF);
        let mut encoding = file.raw.chosen_encoding(var);
        edit(&mut encoding, axes)?;
        file.raw.schema().set_encoding(var, encoding).map_err(|error| match error.kind() {
            ErrorKind::OutOfBounds | ErrorKind::TooLarge => fault!(NC_EBADCHUNK, "{error}"),
            _ => Fault::from(error),
        })
    })
}

fn encoding(ncid: i32, varid: i32) -> Result<Encoding> {
    with_definitions(ncid, |file| Ok(file.var(varid)?.encoding()))
}

pub(crate) fn def_var_chunking(ncid: i32, varid: i32, storage: i32, lens: In<i64>) -> Result {
    let mut old = Encoding::new();
    change(ncid, varid, |encoding, axes| {
        let is_known = [NC_CHUNKED, NC_CONTIGUOUS, NC_COMPACT].contains(&storage);
        ensure!(is_known, NC_EINVAL, "there is no storage {storage}");
        // SAFETY: there is an entry for each axis.
        let len = |axis| size(unsafe { lens.at(axis, "chunksizes") }?, "a chunk's length");
        old = encoding.clone();
        encoding.chunks = match storage == NC_CHUNKED && !lens.is_null() {
            true => Some((0..axes).map(len).collect::<Result<_>>()?),
            false => None,
        };
        Ok(())
    })?;
    let needs_chunks = with_file(ncid, |file| {
        let var = file.var(varid)?;
        let has_filter = old.shuffle || old.checksum || old.compression.is_some();
        Ok(has_filter && !file.raw.has_hinted_compression()
            || var.dimensions().any(|it| it.is_unlimited()))
    })?;
    if storage != NC_CHUNKED && needs_chunks {
        change(ncid, varid, |encoding, _| {
            *encoding = old;
            Ok(())
        })?;
        return Err(fault!(NC_EINVAL, "a variable that can grow or has filters needs chunks"));
    }
    Ok(())
}

pub(crate) fn def_var_deflate(
    ncid: i32,
    varid: i32,
    shuffle: i32,
    deflate: i32,
    level: i32,
) -> Result {
    change(ncid, varid, |encoding, _| {
        ensure!(
            deflate == 0 || (0..=9).contains(&level),
            NC_EINVAL,
            "deflate has no level {level}"
        );
        encoding.shuffle = shuffle != 0;
        encoding.compression.take_if(|it| matches!(it, Compression::Deflate(_)));
        if deflate != 0 && level > 0 {
            encoding.compression = Some(Compression::Deflate(level as u32));
        }
        Ok(())
    })
}

pub(crate) fn def_var_zstandard(ncid: i32, varid: i32, level: i32) -> Result {
    change(ncid, varid, |encoding, _| {
        encoding.compression = Some(Compression::Zstandard(level));
        Ok(())
    })
}

pub(crate) fn def_var_fletcher32(ncid: i32, varid: i32, fletcher: i32) -> Result {
    change(ncid, varid, |encoding, _| {
        encoding.checksum = fletcher != 0;
        Ok(())
    })
}

pub(crate) fn def_var_quantize(ncid: i32, varid: i32, mode: i32, kept: i32) -> Result {
    change(ncid, varid, |encoding, _| {
        let kept = u32::try_from(kept).unwrap_or(0);
        encoding.quantization = match mode {
            NC_NOQUANTIZE => None,
            NC_QUANTIZE_BITGROOM => Some(Quantization::BitGroom(kept)),
            NC_QUANTIZE_GRANULARBR => Some(Quantization::GranularBitRound(kept)),
            NC_QUANTIZE_BITROUND => Some(Quantization::BitRound(kept)),
            _ => return Err(fault!(NC_EINVAL, "there is no quantisation {mode}")),
        };
        Ok(())
    })
}

pub(crate) fn def_var_endian(ncid: i32, varid: i32, endian: i32) -> Result {
    change(ncid, varid, |encoding, _| {
        let is_known = [NC_ENDIAN_NATIVE, NC_ENDIAN_LITTLE, NC_ENDIAN_BIG].contains(&endian);
        ensure!(is_known, NC_EINVAL, "there is no byte order {endian}");
        encoding.big_endian = endian == NC_ENDIAN_BIG;
        Ok(())
    })
}

pub(crate) fn inq_var_chunking(ncid: i32, varid: i32, storage: Out<i32>, lens: Out<i64>) -> Result {
    let chunks = encoding(ncid, varid)?.chunks;
    // SAFETY: there is room for an entry for each axis.
    unsafe { lens.set_all(chunks.iter().flatten().map(|&len| len as i64)) };
    storage.give(if chunks.is_some() { NC_CHUNKED } else { NC_CONTIGUOUS })
}

pub(crate) fn inq_var_deflate(
    ncid: i32,
    varid: i32,
    shuffle: Out<i32>,
    deflate: Out<i32>,
    level: Out<i32>,
) -> Result {
    let encoding = encoding(ncid, varid)?;
    let found =
        if let Some(Compression::Deflate(it)) = encoding.compression { Some(it) } else { None };
    shuffle.set(encoding.shuffle.into());
    deflate.set(found.is_some().into());
    level.give(found.unwrap_or(0) as i32)
}

pub(crate) fn inq_var_zstandard(ncid: i32, varid: i32, has: Out<i32>, level: Out<i32>) -> Result {
    let compression = encoding(ncid, varid)?.compression;
    let found = if let Some(Compression::Zstandard(it)) = compression { Some(it) } else { None };
    has.set(found.is_some().into());
    level.give(found.unwrap_or(0))
}

pub(crate) fn inq_var_fletcher32(ncid: i32, varid: i32, fletcher: Out<i32>) -> Result {
    fletcher.give(encoding(ncid, varid)?.checksum.into())
}

pub(crate) fn inq_var_quantize(ncid: i32, varid: i32, mode: Out<i32>, kept: Out<i32>) -> Result {
    let (kind, count) = match encoding(ncid, varid)?.quantization {
        Some(Quantization::BitGroom(digits)) => (NC_QUANTIZE_BITGROOM, digits),
        Some(Quantization::GranularBitRound(digits)) => (NC_QUANTIZE_GRANULARBR, digits),
        Some(Quantization::BitRound(bits)) => (NC_QUANTIZE_BITROUND, bits),
        _ => (NC_NOQUANTIZE, 0),
    };
    mode.set(kind);
    kept.give(count as i32)
}

pub(crate) fn inq_var_endian(ncid: i32, varid: i32, endian: Out<i32>) -> Result {
    endian.give(if encoding(ncid, varid)?.big_endian { NC_ENDIAN_BIG } else { NC_ENDIAN_LITTLE })
}
