//! `PINC_Decomp`.

use std::sync::Arc;

use pinc_core::Decomposition;

use crate::fault::Result;
use crate::handle::{Handle, Table};
use crate::pointer::{In, Out, size};

static DECOMPOSITIONS: Table<Decomposition> = Table::new("decomposition");

pub(crate) fn decomposition(handle: Handle) -> Result<Arc<Decomposition>> {
    DECOMPOSITIONS.get(handle)
}

pub(crate) fn decomp_create(
    ndims: i32,
    shape: In<i64>,
    count: i64,
    offsets: In<i64>,
    lens: In<i64>,
    new: Out<Handle>,
) -> Result {
    // SAFETY: `shape` has `ndims` entries.
    let shape = unsafe { shape.array(size(ndims, "ndims")?, "shape") }?;
    let shape = shape.iter().map(|len| size(len.0, "a length of the shape"));
    let (shape, count) = (shape.collect::<Result<Vec<_>>>()?, size(count, "nruns")?);
    // SAFETY: each array has `nruns` entries.
    let (offsets, lens) = unsafe { (offsets.array(count, "offsets")?, lens.or_empty(count)) };
    let run = |index: usize| {
        let start = size(offsets[index].0, "an offset")?;
        Ok(start..start + size(lens.get(index).map_or(1, |len| len.0), "a length")?)
    };
    let mut status: Result = Ok(());
    let runs = (0..count).map(run);
    let runs = runs.map_while(|run| run.map_err(|fault| status = Err(fault)).ok());
    let decomposition = Decomposition::from_runs(&shape, runs);
    status.and(new.required("decomp"))?.give(DECOMPOSITIONS.insert(decomposition?))
}

pub(crate) fn decomp_free(handle: Out<Handle>) -> Result {
    DECOMPOSITIONS.free(handle, Handle::NULL)
}
