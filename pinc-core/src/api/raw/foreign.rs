//! Values in memory that belongs to C.

use crate::DataType;
use crate::region::Region;
use crate::request::Memory;
use crate::selection::Places;

/// Values in memory that Rust does not own.
#[derive(Clone, Debug)]
pub struct Foreign {
    /// What `places` count from.
    pub address: *mut u8,
    /// The type of the values.
    pub data_type: DataType,
    /// Where they are.
    pub places: Places,
    /// Whether `places` are those of bytes, as the values are not a whole number of values apart.
    pub is_bytewise: bool,
}

impl Foreign {
    /// What `places` count in.
    fn unit(&self) -> DataType {
        if self.is_bytewise { DataType::U8 } else { self.data_type }
    }

    /// The address of the values, if they lie one after another.
    pub(super) fn as_plain(&self) -> Option<*mut u8> {
        let low = self.address.wrapping_offset(self.places.low * self.unit().size() as isize);
        (self.places.pattern.run_count() == 1).then_some(low)
    }

    /// # Safety
    /// The values are borrowed for `'a`; if `writable`, exclusively, and no two share a place.
    pub(super) unsafe fn memory<'a>(&self, writable: bool) -> Memory<'a> {
        let (Places { low, span, pattern }, data_type) = (&self.places, self.unit());
        let start = self.address.wrapping_offset(low * data_type.size() as isize);
        // SAFETY: this spans the values from the lowest to the highest, and only they are visited.
        let region = unsafe { Region::from_raw(start, span * data_type.size(), writable) };
        Memory { region, data_type, positions: pattern.clone(), shape: Vec::new() }
    }

    /// Fills `copy`, which has just room for them, with the values.
    ///
    /// # Safety
    /// The values can be read, and are not in `copy`.
    pub(super) unsafe fn gather(&self, mut copy: &mut [u8]) {
        // SAFETY: the caller vouches for the values until this returns.
        let Memory { region, positions, data_type, .. } = unsafe { self.memory(false) };
        let size = data_type.size() as u64;
        positions.locations(0..positions.len(), size, 0, |locations| {
            region.gather(locations, &mut copy)
        });
    }

    /// Puts the values of `copy`, where they lie one after another, in their places.
    ///
    /// # Safety
    /// The values can be written, nothing else uses them meanwhile, and they are not in `copy`.
    pub(super) unsafe fn scatter(&self, mut copy: &[u8]) {
        // SAFETY: the caller vouches for the values until this returns.
        let Memory { region, positions, data_type, .. } = unsafe { self.memory(true) };
        // SAFETY: as above.
        positions.locations(0..positions.len(), data_type.size() as u64, 0, |locations| unsafe {
            region.scatter(locations, &mut copy)
        });
    }
}
