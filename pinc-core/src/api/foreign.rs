//! Values in memory that belongs to C. It is outside the API promise.

use std::sync::Arc;

use crate::error::{ensure, error};
use crate::region::Region;
use crate::request::Memory;
use crate::selection::{Pattern, Runs};
use crate::{DataType, Layout, Result};

/// Where values lie around an address, counted in values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Places {
    /// This many values, one after another.
    Plain(usize),
    /// The first value, and the length and stride of each axis, outermost first.
    Strided(isize, Vec<(usize, isize)>),
    /// The start and the length of each run.
    Runs(Arc<[(isize, usize)]>),
}

/// Values in memory that Rust does not own.
#[derive(Clone, Debug)]
pub struct Foreign {
    /// What `places` count from.
    pub address: *mut u8,
    /// The type of the values.
    pub data_type: DataType,
    /// Where they are.
    pub places: Places,
}

impl Foreign {
    /// # Safety
    /// The values are borrowed for `'a`; if `writable`, exclusively, and no two share a place.
    pub(super) unsafe fn memory<'a>(&self, writable: bool) -> Result<Memory<'a>> {
        let (low, high) = match &self.places {
            &Places::Plain(len) => (0, len as i128),
            Places::Strided(_, axes) if axes.iter().any(|(len, _)| *len == 0) => (0, 0),
            Places::Strided(first, axes) => {
                let reaches = axes.iter().map(|&(len, stride)| (len as i128 - 1) * stride as i128);
                let side = |pick: fn(i128, i128) -> i128| {
                    reaches.clone().map(|it| pick(it, 0)).fold(*first as i128, i128::saturating_add)
                };
                (side(i128::min), side(i128::max).saturating_add(1))
            }
            Places::Runs(runs) => {
                let spans = runs.iter().map(|&(at, len)| (at as i128, at as i128 + len as i128));
                spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
            }
        };
        let size = self.data_type.size();
        let within = low.unsigned_abs().max(high.unsigned_abs()) < 1 << 58;
        ensure!(within, InvalidArgument, "the values lie further apart than memory is large");
        let (low, len) = (low as isize, (high - low) as usize);
        let positions = match &self.places {
            Places::Plain(_) => Pattern::contiguous(0..len as u64),
            Places::Strided(first, axes) => {
                let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
                Layout::strided(first.wrapping_sub(low) as usize, &shape, &strides)
                    .resolve(len, false)?
                    .0
            }
            Places::Runs(given) => {
                let mut runs = Runs::default();
                given.iter().for_each(|&(at, len)| runs.push((at - low) as u64, len as u64));
                Pattern::List(Arc::new(runs), 0)
            }
        };
        let start = self.address.wrapping_offset(low * size as isize);
        // SAFETY: this spans the values from the lowest to the highest, and only they are visited.
        let region = unsafe { Region::from_raw(start, len * size, writable) };
        Ok(Memory { region, data_type: self.data_type, positions, shape: Vec::new() })
    }

    /// Fills `copy` with the values, one after another, and points there from now on.
    ///
    /// # Safety
    /// The values can be read, and are not in `copy`.
    pub unsafe fn move_to(&mut self, copy: &mut Vec<u8>) -> Result<()> {
        // SAFETY: the caller vouches for the values until this returns.
        let Memory { region, positions, .. } = unsafe { self.memory(false) }?;
        let (values, size) = (positions.len(), self.data_type.size() as u64);
        let len = values.saturating_mul(size) as usize;
        if copy.len() != len {
            let room = bytemuck::try_zeroed_vec(len);
            *copy = room.map_err(|()| error!(TooLarge, "a copy of the data exceeds memory"))?;
        }
        let mut free = &mut copy[..];
        positions.spots(0..values, size, 0, |spots| region.gather(spots, &mut free));
        (self.address, self.places) = (copy.as_mut_ptr(), Places::Plain(values as usize));
        Ok(())
    }

    /// Puts the values of `copy`, where they lie one after another, in their places.
    ///
    /// # Safety
    /// The values can be written, nothing else uses them meanwhile, and they are not in `copy`.
    pub unsafe fn fill_from(&self, mut copy: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the values until this returns.
        let Memory { region, positions, .. } = unsafe { self.memory(true) }?;
        let size = self.data_type.size() as u64;
        // SAFETY: as above.
        positions.spots(0..positions.len(), size, 0, |spots| unsafe {
            region.scatter(spots, &mut copy)
        });
        Ok(())
    }
}
