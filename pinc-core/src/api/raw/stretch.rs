//! The commonest request, made without a selection or a layout. In a call of a few values, those
//! cost more than the transfer.

use std::ops::Range;
use std::slice;

use super::Raw;
use crate::dataset::Dataset;
use crate::plan::{Direction, Footprint};
use crate::region::Region;
use crate::request::{Memory, Request};
use crate::selection::{Pattern, Selected};
use crate::transfer::SHORT;
use crate::{DataType, Result};

impl Raw {
    /// The row-major index and the length of a slab that is valid, not empty, and all in a row.
    #[inline]
    fn stretch(
        &self,
        var: usize,
        writes: bool,
        axis: impl Fn(usize) -> Option<(i64, i64)>,
    ) -> Option<(u64, u64)> {
        let (definition, mut first, mut len) = (self.vars.get(var)?, 0_u64, 1_u64);
        for (index, &dim) in definition.dims.iter().enumerate() {
            let (start, count) = axis(index).map(|it| (it.0 as u64, it.1 as u64))?;
            let whole = match writes && definition.is_record && index == 0 {
                true => self.dataset().most_records(),
                false => self.dim_len(dim),
            };
            if start >= whole || count == 0 || count > whole - start || (len > 1 && count < whole) {
                return None;
            }
            (first, len) = (first.checked_mul(whole)?.checked_add(start)?, len.checked_mul(count)?);
        }
        (len < 1 << 48).then_some((first, len))
    }

    /// [`run`](Self::run) in data mode, for one slab whose start and count along each axis `axis`
    /// gives, with its values one after another at `address`. Unless the slab is in a row in the
    /// variable too, and nothing is wrong with it, this does nothing and gives `None`.
    ///
    /// # Safety
    /// As for `run`. The file is open for writing if the request `writes`.
    #[inline]
    pub unsafe fn run_stretch(
        &mut self,
        call: Option<&'static str>,
        (var, writes): (usize, bool),
        axis: impl Fn(usize) -> Option<(i64, i64)>,
        (address, data_type): (*mut u8, DataType),
    ) -> Option<Result<()>> {
        let (first, len) = self.stretch(var, writes, axis).filter(|_| !address.is_null())?;
        let (dataset, values) = (&mut *self.0.0, first..first + len);
        // SAFETY: the caller vouches for the values, and the region ends with this call.
        let region = unsafe { Region::from_raw(address, len as usize * data_type.size(), !writes) };
        if call.is_some() && !writes {
            // SAFETY: the region is writable, and only this call has it.
            let done = unsafe { read_short(dataset, var, values.clone(), (&region, data_type)) };
            if done.is_some() {
                return done;
            }
        }
        let positions = Pattern::contiguous(0..len);
        let memory = Memory { region, data_type, positions, shape: Vec::new() };
        let pattern = Pattern::contiguous(values);
        let mut request = if writes {
            let (header, definition) = (&dataset.header, &dataset.header.vars[var]);
            let conversion = dataset.conversion(Direction::Write, var, data_type).ok()?;
            let footprint = Footprint::new(definition, &header.sections, pattern);
            Request::new(var, footprint, memory, None, conversion)
        } else {
            let selected = Selected { pattern, order: None, len, shape: Default::default() };
            dataset.get_request(var, selected, memory).ok()?
        };
        let (puts, gets) = slice::from_mut(&mut request).split_at_mut(writes.into());
        Some(match call {
            Some(call) => dataset.transfer(call, puts, gets),
            None => dataset.transfer_independently(puts, gets),
        })
    }
}

/// A collective read of `values` without a request, if they are a short run in the file.
///
/// # Safety
/// `region` is writable, has just room for the values, and is used by nothing else meanwhile.
#[inline]
unsafe fn read_short(
    dataset: &mut Dataset,
    var: usize,
    values: Range<u64>,
    (region, data_type): (&Region<'_>, DataType),
) -> Option<Result<()>> {
    let (header, first, len) = (&dataset.header, values.start, values.end - values.start);
    let (definition, mut packed) = (&header.vars[var], [0; SHORT]);
    let footprint = Footprint::new(definition, &header.sections, Pattern::contiguous(values));
    let packed = packed.get_mut(footprint.packed(0..len)).filter(|_| footprint.is_one_run())?;
    let conversion = dataset.conversion(Direction::Read, var, data_type).ok()?;
    if let Err(error) = dataset.read_run(packed, footprint.bytes().start)? {
        return Some(Err(dataset.about(Direction::Read, var)(error)));
    }
    // SAFETY: the caller vouches for the region.
    let misfit =
        conversion.run(packed, unsafe { region.run_mut(0, len * data_type.size() as u64) });
    let error = |index| dataset.misfit_error(Direction::Read, var, first + index as u64, data_type);
    Some(misfit.map(error).map_or(Ok(()), Err))
}
