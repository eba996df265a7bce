//! The end of an unlimited dimension: appends, and dropping the last records.

use pinc_core::internal::first_failure;

use super::{Buffer, Item, Place, Verb};
use crate::fault::Result;
use crate::handle::Handle;
use crate::ncmpix::file::{File, with_file};
use crate::pointer::{In, Out, size};

impl File {
    /// A rank with a bad `dim` or `len` takes part, and fails the call.
    fn truncate(&mut self, dim: Option<i32>, len: i64) -> Result {
        self.check_writable().and(self.check_not_defining())?;
        let own = size(len, "the length").and_then(|_| dim.map(|dim| self.dim(dim)).transpose());
        let truncated =
            self.raw.truncate(own.as_ref().copied().map_err(|it| &*it.message), len as u64);
        own.and(truncated.map_err(Into::into))
    }

    /// The first of this rank's records, and the length that the dimension will have. A rank whose
    /// `count` is bad has no records.
    fn next_records(&mut self, dimid: i32, count: Result<usize>) -> Result<[usize; 2]> {
        let (dim, count) = (self.dim(dimid), self.note_refusal(count));
        let placed = self
            .raw
            .next_records(dim.as_ref().copied().map_err(|it| &*it.message), count.unwrap_or(0));
        dim.and(placed.map(|it| [it.own.start, it.all.end]).map_err(Into::into))
    }

    fn check_appendable(&mut self) -> Result {
        self.check_writable()?;
        self.note_refusal(self.check_data_mode(true))
    }
}

pub(crate) fn truncate_records(ncid: i32, records: i64) -> Result {
    with_file(ncid, |file| file.truncate(None, records))
}

pub(crate) fn truncate_dim(ncid: i32, dimid: i32, len: i64) -> Result {
    with_file(ncid, |file| file.truncate(Some(dimid), len))
}

pub(crate) fn next_records(
    ncid: i32,
    dimid: i32,
    count: i64,
    first: Out<i64>,
    len: Out<i64>,
) -> Result {
    with_file(ncid, |file| {
        file.check_appendable()?;
        let [start, end] = file.next_records(dimid, size(count, "count"))?;
        first.set(start as i64);
        size(count, "count").and(len.give(end as i64))
    })
}

#[expect(clippy::too_many_arguments, reason = "as in the header")]
pub(crate) fn append_all(
    ncid: i32,
    dimid: i32,
    count: i64,
    num: i32,
    varids: In<i32>,
    bufs: In<Out<u8>>,
    bufcounts: In<i64>,
    buftypes: In<Handle>,
    first: Out<i64>,
    len: Out<i64>,
) -> Result {
    with_file(ncid, |file| {
        file.check_appendable()?;
        let prepare = |file: &mut File, first: usize| {
            let place = Place::Records { dimid, first, count: size(count, "count")? };
            // SAFETY: each array has `num` entries, and `index` stays below that.
            file.prepare_all(Verb::Put, num, &|index| unsafe {
                let count =
                    if bufcounts.is_null() { -1 } else { bufcounts.at(index, "bufcounts")? };
                let (address, datatype) =
                    (bufs.at(index, "bufs")?.address(), buftypes.at(index, "buftypes")?);
                Ok(Item {
                    varid: varids.at(index, "varids")?,
                    place,
                    buffer: Buffer::flexible(address, count, datatype),
                })
            })
        };
        // Check first: records that went to a rank with a bad argument would stay unwritten.
        let checked = prepare(file, 0).map(|_| count as usize);
        let [start, end] = file.next_records(dimid, checked.clone())?;
        first.set(start as i64);
        len.set(end as i64);
        let prepared = checked.and_then(|_| prepare(file, start));
        let (transfers, checked) = match prepared {
            Ok(transfers) => (transfers, Ok(())),
            Err(fault) => (Vec::new(), file.note_refusal(Err(fault))),
        };
        let written = file.raw.write("append", transfers).and_then(first_failure);
        checked.and(written.map_err(Into::into))
    })
}
