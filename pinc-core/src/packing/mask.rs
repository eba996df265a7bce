//! Finds the stored values that are missing, or outside the valid range.

use std::collections::BTreeSet;

use bytemuck::{bytes_of, pod_read_unaligned};
use multiversion::multiversion;

use super::numbers::{Number, range};
use super::{Limit, Packing};
use crate::convert::{exceptions, with_type};
use crate::{AnyValue, DataType, Result, Values};

/// The values that are looked at together; they stay in the first-level cache.
const BLOCK: usize = 2048;

/// Whether each value is within the range, and is neither a NaN nor the marker.
#[multiversion(targets("x86_64+avx2"))]
fn are_all_valid<T: Number>(stored: &[u8], range: [T; 2], marker: T) -> bool {
    let values = stored.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>);
    values.fold(true, |all, it| all & (it >= range[0]) & (it <= range[1]) & (it != marker))
}

impl Packing {
    /// The type that values are compared as. A valid range above 127 makes bytes unsigned.
    fn compared_type(&self) -> DataType {
        let is_high =
            |it: &Limit| !it.is_stored && it.value.to_f64() > 127.0 && it.value.to_f64() <= 255.0;
        let is_unsigned = self.stored == DataType::I8 && self.limits.iter().flatten().any(is_high);
        if is_unsigned { DataType::U8 } else { self.meant }
    }

    /// The least and the greatest valid value. If none is valid, the least is the greater.
    fn valid<T: Number>(&self, compared: DataType) -> [T; 2] {
        let Some(all) = range(compared) else {
            let none = [f64::NEG_INFINITY, f64::INFINITY].map(AnyValue::Double);
            return [0, 1]
                .map(|end| T::from_any(self.limits[end].map_or(none[end], |it| it.value)));
        };
        let (least, greatest) = all.into_inner();
        let whole = |end: usize, round: fn(f64) -> f64| match self.limits[end]? {
            Limit { value, is_stored: true } => Some(T::from_any(value).whole()),
            Limit { value: AnyValue::Integer(value), .. } => Some(value),
            Limit { value, .. } => {
                Some(round(value.to_f64())).filter(|it| !it.is_nan()).map(|it| it as i128)
            }
        };
        let (low, high) =
            (whole(0, f64::ceil).unwrap_or(least), whole(1, f64::floor).unwrap_or(greatest));
        let ends = match low > greatest || high < least {
            true => [greatest, least],
            false => [low.max(least), high.min(greatest)],
        };
        ends.map(|end| T::from_whole(end).0)
    }

    /// Sets the byte in `mask` of each value that is missing, leaves the others as they are, and tells
    /// whether there was any.
    #[doc(hidden)]
    pub fn mask(&self, stored: &[u8], mask: &mut [u8]) -> bool {
        let compared = self.compared_type();
        let mask_as = with_type!(compared, T => Self::mask_as::<T> as fn(&_, _, &_, &mut _) -> _);
        exceptions::held(|| std::hint::black_box(mask_as)(self, compared, stored, mask))
    }

    fn mask_as<T: Number>(&self, compared: DataType, stored: &[u8], mask: &mut [u8]) -> bool {
        let markers = &self.markers[..self.markers.len() - usize::from(!self.masks_fill)];
        let masks_nan = markers.iter().any(|it| it.to_f64().is_nan());
        let ([low, high], mut has_any) = (self.valid::<T>(compared), false);
        // Most variables have one marker, and most blocks do not hold it.
        let only = if let [only] = markers { Some(T::from_any(*only)) } else { None };
        for (stored, mask) in stored.chunks(BLOCK * size_of::<T>()).zip(mask.chunks_mut(BLOCK)) {
            if only.is_some_and(|marker| are_all_valid(stored, [low, high], marker)) {
                continue;
            }
            let values = || stored.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>);
            let found = &mut [0_u8; BLOCK][..mask.len()];
            for (found, value) in found.iter_mut().zip(values()) {
                let is_nan = value.partial_cmp(&value).is_none();
                *found = ((value < low) | (value > high) | (masks_nan & is_nan)).into();
            }
            for marker in markers.iter().map(|&it| T::from_any(it)) {
                found
                    .iter_mut()
                    .zip(values())
                    .for_each(|(found, it)| *found |= u8::from(it == marker));
            }
            if found.iter().fold(0, |any, found| any | found) != 0 {
                mask.iter_mut().zip(found).for_each(|(mask, found)| *mask |= *found);
                has_any = true;
            }
        }
        has_any
    }

    /// Whether the same stored values are missing under both.
    #[doc(hidden)]
    pub fn masks_like(&self, other: &Self) -> bool {
        let rules = |it: &Self| {
            let limits =
                it.limits.map(|limit| limit.map(|it| (it.value.to_string(), it.is_stored)));
            let markers = &it.markers[..it.markers.len() - usize::from(!it.masks_fill)];
            // As text, a NaN equals itself.
            (it.types(), BTreeSet::from_iter(markers.iter().map(AnyValue::to_string)), limits)
        };
        rules(self) == rules(other)
    }

    /// What a missing value is stored as. Bytes may have only a valid range to say so.
    pub(super) fn marker(&self) -> AnyValue {
        let others = [0, -1, 127, -128].map(AnyValue::Integer);
        let is_byte = matches!(self.stored, DataType::I8 | DataType::U8);
        let is_masked = |&it: &AnyValue| is_byte && self.mask(&[u8::from_any(it)], &mut [0]);
        [self.markers[0]].into_iter().chain(others).find(is_masked).unwrap_or(self.markers[0])
    }

    /// All of `missing_value`, and then the fill value, as they are stored.
    #[doc(hidden)]
    pub fn markers(&self) -> Result<Values> {
        let mut markers = Values::zeros(self.stored, self.markers.len())?;
        for (bytes, &marker) in
            markers.as_bytes_mut().chunks_mut(self.stored.size()).zip(&self.markers)
        {
            with_type!(self.stored, T => bytes.copy_from_slice(bytes_of(&T::from_any(marker))));
        }
        Ok(markers)
    }
}
