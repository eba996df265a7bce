//! Some values of a chunked variable, and where they are in memory.

use std::ops::Range;

use pinc_hdf5::{PerAxis, Quantizer, Rounding};

use super::Store;
use crate::Quantization;
use crate::dataset::Strings as Target;
use crate::format::Header;
use crate::netcdf4::catalog::stored_fill;
use crate::region::Region;
use crate::request::Request;
use crate::selection::Pattern;

#[derive(Clone, Copy, Debug)]
pub(crate) enum TaskValues<'a> {
    /// The caller's.
    Converted(&'a Request<'a>),
    /// One after another, as the file stores them.
    Stored(&'a Region<'a>),
    /// Each is the fill value.
    Fill,
}

/// Its values are its *items*, numbered in the variable's order.
#[derive(Clone, Debug)]
pub(crate) struct Task<'a> {
    pub(crate) var: usize,
    pub(super) indices: &'a Pattern,
    /// The lengths that its indices count with. The first does not matter.
    pub(super) frame: PerAxis<u64>,
    /// The bytes of a stored value.
    pub(super) size: usize,
    values: TaskValues<'a>,
    /// The stored fill value, where it is needed.
    fill: Option<Vec<u8>>,
    quantizer: Option<Quantizer>,
}

impl<'a> Task<'a> {
    pub(crate) fn new(
        header: &Header,
        store: &Store,
        (id, indices, frame): Target<'a>,
        values: TaskValues<'a>,
    ) -> Self {
        let (var, dataset) = (&header.vars[id], &store.view.places[id].dataset);
        let current = || var.dims.iter().map(|&dim| header.dim_len(dim)).collect();
        let (size, is_big_endian) = (dataset.size, dataset.is_big_endian);
        let quantization = header.enhanced.encodings.get(&id).and_then(|it| it.quantization);
        let quantizer = quantization.map(|quantization| {
            let rounding = match quantization {
                Quantization::BitGroom(digits) => Rounding::BitGroom(digits),
                Quantization::GranularBitRound(digits) => Rounding::GranularBitRound(digits),
                Quantization::BitRound(bits) => Rounding::BitRound(bits),
            };
            let fill = u64::from_be_bytes(var.fill_value()) >> (64 - 8 * size);
            Quantizer { rounding, size, is_big_endian, fill }
        });
        let fill =
            matches!(values, TaskValues::Fill).then(|| stored_fill(var, is_big_endian)).flatten();
        let frame = frame.as_deref().cloned().unwrap_or_else(current);
        Self { var: id, indices, frame, size, values, fill, quantizer }
    }

    pub(crate) fn coordinates(&self, mut index: u64) -> PerAxis<u64> {
        let mut coordinates = self.frame.clone();
        for place in coordinates.iter_mut().skip(1).rev() {
            (*place, index) = (index % *place, index / *place);
        }
        coordinates.iter_mut().take(1).for_each(|first| *first = index);
        coordinates
    }

    pub(crate) fn first_record(&self) -> u64 {
        self.coordinates(self.indices.at(0))[0]
    }

    /// How long an unlimited axis is once this has been written.
    pub(crate) fn reach(&self, axis: usize) -> u64 {
        match axis {
            0 => self.coordinates(self.indices.at(self.indices.len() - 1))[0] + 1,
            _ => self.frame[axis],
        }
    }

    /// Brings these items into `packed`, as they are to be stored.
    pub(super) fn pack(&self, items: Range<u64>, packed: &mut [u8]) {
        match self.values {
            TaskValues::Converted(request) => request.pack(items.clone(), packed),
            TaskValues::Stored(region) => {
                packed.copy_from_slice(
                    region.run(items.start * self.size as u64, packed.len() as u64),
                );
            }
            TaskValues::Fill => return repeat(self.fill.as_deref(), packed),
        }
        match self.quantizer {
            // It treats even and odd indices differently.
            Some(quantizer @ Quantizer { rounding: Rounding::BitGroom(_), .. }) => {
                let mut rest = packed;
                self.indices.walk(items, |strip| {
                    for run in strip.runs() {
                        let values = rest.split_off_mut(..strip.len as usize * self.size);
                        quantizer.apply(values.unwrap_or_default(), run.start);
                    }
                });
            }
            Some(quantizer) => quantizer.apply(packed, 0),
            None => {}
        }
    }

    /// Delivers these items from `packed`.
    ///
    /// # Safety
    /// It is a read, and no other thread delivers any of the same items at the same time.
    pub(super) unsafe fn unpack(&self, items: Range<u64>, packed: &[u8]) {
        // SAFETY: the items are this thread's, as the caller promises.
        unsafe {
            match self.values {
                TaskValues::Converted(request) => request.unpack(items, packed),
                TaskValues::Stored(region) => {
                    let start = items.start * self.size as u64;
                    region.run_mut(start, packed.len() as u64).copy_from_slice(packed);
                }
                TaskValues::Fill => {}
            }
        }
    }
}

/// Fills `bytes` with copies of `value`, or with zeros.
pub(super) fn repeat(value: Option<&[u8]>, bytes: &mut [u8]) {
    let Some(value) = value.filter(|value| value.len() <= bytes.len()) else {
        return bytes.fill(0);
    };
    bytes[..value.len()].copy_from_slice(value);
    let mut done = value.len();
    while done < bytes.len() {
        let len = done.min(bytes.len() - done);
        bytes.copy_within(..len, done);
        done += len;
    }
}
