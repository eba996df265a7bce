//! The commonest request, made without a selection or a layout. In a call of a few values, those
//! cost more than the transfer.

use std::ops::Range;
use std::slice;

use super::Raw;
use super::slab::{Bounds, Slab};
use crate::dataset::Dataset;
use crate::plan::Direction;
use crate::region::Region;
use crate::request::Memory;
use crate::selection::{Pattern, Selected};
use crate::transfer::SHORT;
use crate::{DataType, Result};

impl Raw {
    /// [`run`](Self::run) in data mode, for one slab with its values one after another at
    /// `address`. It does nothing and returns `None` unless the slab is valid and contiguous in the
    /// variable, and the hint `background` is off.
    ///
    /// # Safety
    /// As for [`Transfer::new`](super::Transfer::new). The file is open for writing if the request
    /// `writes`.
    #[inline]
    pub unsafe fn run_contiguous(
        &mut self,
        call: Option<&'static str>,
        (var, writes): (usize, bool),
        slab: &Slab<'_>,
        (address, data_type): (*mut u8, DataType),
    ) -> Option<Result<()>> {
        if self.budget.bound > 0 || address.is_null() {
            return None;
        }
        let dataset = self.dataset();
        let run = Bounds::new(&dataset.header, var, writes).run_of(slab);
        let (first, len) = run.filter(|&(_, len)| len < 1 << 48)?;
        let values = first..first + len;
        // SAFETY: the caller vouches for the values, and the region ends with this call.
        let region = unsafe { Region::from_raw(address, len as usize * data_type.size(), !writes) };
        if call.is_some() && !writes {
            // SAFETY: the region is writable, and only this call has it.
            let done = unsafe { read_short(dataset, var, values.clone(), (&region, data_type)) };
            if done.is_some() {
                return done;
            }
        }
        let selected = Selected::flat(Pattern::contiguous(values));
        let direction = if writes { Direction::Write } else { Direction::Read };
        let conversion = dataset.conversion(direction, var, data_type).ok()?;
        let (positions, shape) = (Pattern::contiguous(0..len), Vec::new());
        let memory = Memory { region, data_type, positions, shape };
        let mut request = match writes {
            true => dataset.put_request(var, selected, memory, conversion),
            false => dataset.get_request(var, selected, memory, conversion).ok()?,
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
    let (first, len, mut packed) = (values.start, values.end - values.start, [0; SHORT]);
    let packed = packed.get_mut(..len as usize * dataset.header.vars[var].data_type.size())?;
    let conversion = dataset.conversion(Direction::Read, var, data_type).ok()?;
    if let Err(error) = dataset.read_run(var, values, packed)? {
        return Some(Err(dataset.about(Direction::Read, var)(error)));
    }
    // SAFETY: the caller vouches for the region.
    let misfit =
        conversion.run(packed, unsafe { region.run_mut(0, len * data_type.size() as u64) });
    let error = |index| {
        dataset.misfit_error(Direction::Read, (var, &None), first + index as u64, data_type)
    };
    Some(misfit.map(error).map_or(Ok(()), Err))
}
