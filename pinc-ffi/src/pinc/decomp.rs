//! `PINC_Decomp`.

use std::sync::Arc;

use pinc_core::Decomposition;

use crate::fault::Result;
use crate::handle::{Handle, Table};
use crate::ncmpix::data::{self, Buffer, Item, Place, Verb};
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
    let shape = shape.to_vec(size(ndims, "ndims")?, "shape")?;
    let shape = shape
        .into_iter()
        .map(|len| size(len, "a length of the shape"))
        .collect::<Result<Vec<_>>>()?;
    let run = |index| {
        let start = size(offsets.at(index, "offsets")?, "an offset")?;
        Ok(start..start + size(lens.get(index).unwrap_or(1), "a length")?)
    };
    let mut status: Result = Ok(());
    let runs = (0..size(count, "nruns")?).map(run);
    let runs = runs.map_while(|run| run.map_err(|fault| status = Err(fault)).ok());
    let decomposition = Decomposition::from_runs(&shape, runs);
    status.and(new.required("decomp"))?.give(DECOMPOSITIONS.insert(decomposition?))
}

pub(crate) fn decomp_free(handle: Out<Handle>) -> Result {
    DECOMPOSITIONS.free(handle, Handle::NULL)
}

/// The four transfers differ only in their buffer, and in what is done with the request.
macro_rules! transfers {
    ($(
        $name:ident($buffer:ty $(, $request:ident)?) = |$ncid:ident, $item:ident| $body:expr;
    )*) => {$(
        #[allow(clippy::too_many_arguments, reason = "as in the header")]
        pub(crate) fn $name(
            $ncid: i32,
            varid: i32,
            decomp: Handle,
            record: i64,
            buf: $buffer,
            count: i64,
            datatype: Handle,
            $($request: Out<i32>)?
        ) -> Result {
            let buffer = Buffer::flexible(buf.address(), count, datatype);
            let $item = Item { varid, place: Place::Part { decomp, record }, buffer };
            $body
        }
    )*};
}

transfers! {
    put_decomp_all(In<u8>) = |ncid, item| data::now(ncid, Verb::Put, true, 1, &|_| Ok(item));
    get_decomp_all(Out<u8>) = |ncid, item| data::now(ncid, Verb::Get, true, 1, &|_| Ok(item));
    iput_decomp(In<u8>, request) = |ncid, item| data::post(ncid, Verb::Put, item, request);
    iget_decomp(Out<u8>, request) = |ncid, item| data::post(ncid, Verb::Get, item, request);
}
