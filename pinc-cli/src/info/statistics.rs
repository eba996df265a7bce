//! Each variable's minimum, maximum and mean, and its fill values and NaNs.

use pinc_core::{AnyValue, DataType, Variable, World};
use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::number::{Scalar, with_type};
use crate::stream::{self, Buffer, NO_OFFSETS};
use crate::{Result, job};

/// The values that are looked at together; they stay in the first-level cache.
const BLOCK: usize = 2048;
/// Each lane keeps its own figures, so that the compiler can use vectors.
const LANES: usize = 16;

/// The range and the sum leave out fill values and NaNs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Statistics {
    range: Option<(AnyValue, AnyValue)>,
    /// Times [`scale`], and with what rounding has lost (Neumaier 1974).
    sum: (f64, f64),
    pub(super) fills: usize,
    pub(super) nans: usize,
}

/// Only rank 0 gets the complete result. Collective.
pub(super) fn of(world: &World, input: &Input, vars: &[Variable<'_>]) -> Result<Vec<Statistics>> {
    let records = input.file.record_count();
    vars.iter().try_for_each(|var| input.require(var, records))?;
    let array = |var| input.array(var, records).tiled(var, var).sample(input.never_wrote(var));
    let arrays = Vec::from_iter(vars.iter().map(array));
    let (mut all, mut buffer) = (vec![Statistics::default(); vars.len()], Buffer::default());
    stream::share(world, &arrays, ("reading", input.round_size(), None), |pieces| {
        buffer.read((&input.file, vars), pieces, |it| arrays[it.array].slab(it, NO_OFFSETS))?;
        for (index, piece) in pieces.iter().enumerate() {
            let (var, found) = (&vars[piece.array], &mut all[piece.array]);
            with_type!(var.data_type(), T => found.add::<T>(var, buffer.values(index))?);
        }
        Ok(())
    })?;
    job::merge(world, &mut all, Statistics::merge)?;
    for (found, var) in all.iter_mut().zip(vars).filter(|(_, var)| input.never_wrote(var)) {
        (found.fills, found.nans) = (found.fills * var.len(), found.nans * var.len());
        found.sum.0 *= var.len() as f64;
    }
    Ok(all)
}

/// A power of two that keeps the sum of a variable from overflowing.
fn scale(var: &Variable<'_>) -> f64 {
    1.0 / var.len().next_power_of_two() as f64
}

impl Statistics {
    /// The minimum, maximum and mean, if there are numbers to take them of.
    pub(super) fn figures(&self, var: &Variable<'_>) -> Option<[AnyValue; 3]> {
        let (min, max) = self.range.filter(|_| var.data_type() != DataType::Char)?;
        let count = (var.len() - self.fills - self.nans) as f64;
        let mean = (self.sum.0 + self.sum.1) / (count * scale(var));
        // The last two digits of a double are the noise of the sum.
        let rounded = format!("{mean:.13e}").parse().ok().filter(|it: &f64| it.is_finite());
        let rounded = rounded.unwrap_or(mean);
        let mean = match (min, max) {
            (AnyValue::Float(_), _) => AnyValue::Float(mean as f32),
            (AnyValue::Double(min), AnyValue::Double(max)) => {
                AnyValue::Double(rounded.clamp(min, max))
            }
            _ => AnyValue::Double(rounded),
        };
        Some([min, max, mean])
    }

    fn add<T: Scalar>(&mut self, var: &Variable<'_>, values: &[T]) -> Result<()> {
        // As in ncdump, bytes need all their values, and so have no default fill value.
        let is_byte = matches!(T::TYPE, DataType::I8 | DataType::U8);
        let has_fill = !is_byte || var.attribute("_FillValue").is_ok();
        let (fill, scale) = (var.fill_value::<T>()?, scale(var));
        let is_nan = |value: T| value.partial_cmp(&value).is_none();
        let is_fill = |value: T| has_fill & ((value == fill) | (is_nan(value) & is_nan(fill)));
        let is_valid = |value: T| !is_fill(value) & !is_nan(value);
        for block in values.chunks(BLOCK) {
            let invalid = count(block, |value| !is_valid(value));
            if invalid == 0 {
                self.merge(Self::of_numbers(block, |_| true, scale));
                continue;
            }
            let fills = count(block, is_fill);
            let numbers = Self::of_numbers(block, is_valid, scale);
            self.merge(Self { fills, nans: invalid - fills, ..numbers });
        }
        Ok(())
    }

    fn of_numbers<T: Scalar>(values: &[T], is_valid: impl Fn(T) -> bool, scale: f64) -> Self {
        let Some(&first) = values.iter().find(|&&it| is_valid(it)) else { return Self::default() };
        let or_first = |value| if is_valid(value) { value } else { first };
        let or_zero = |value| if is_valid(value) { value } else { T::default() }.real();
        let min = fold(values, first, or_first, |a, b| if a < b { a } else { b });
        let max = fold(values, first, or_first, |a, b| if a > b { a } else { b });
        let mut sum = fold(values, 0.0, or_zero, |a, b| a + b) * scale;
        if !sum.is_finite() {
            sum = values.iter().map(|&value| or_zero(value) * scale).sum();
        }
        Self { range: Some((min.into(), max.into())), sum: (sum, 0.0), fills: 0, nans: 0 }
    }

    fn merge(&mut self, other: Self) {
        self.range = match (self.range, other.range) {
            (Some(a), Some(b)) => {
                Some((if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 }))
            }
            (a, b) => a.or(b),
        };
        let ((a, lost), (b, lost_too)) = (self.sum, other.sum);
        let error = if a.abs() >= b.abs() { a - (a + b) + b } else { b - (a + b) + a };
        self.sum = (a + b, if error.is_finite() { lost + lost_too + error } else { 0.0 });
        self.fills += other.fills;
        self.nans += other.nans;
    }
}

#[inline]
fn count<T: Copy>(block: &[T], test: impl Fn(T) -> bool) -> usize {
    block.iter().map(|&value| u32::from(test(value))).sum::<u32>() as usize
}

#[inline]
fn fold<T: Copy, U: Copy>(
    values: &[T],
    start: U,
    map: impl Fn(T) -> U,
    join: impl Fn(U, U) -> U,
) -> U {
    let (mut lanes, (rows, rest)) = ([start; LANES], values.as_chunks::<LANES>());
    for row in rows {
        for (lane, &value) in lanes.iter_mut().zip(row) {
            *lane = join(*lane, map(value));
        }
    }
    lanes.into_iter().chain(rest.iter().map(|&value| map(value))).fold(start, &join)
}
