//! From stored values to those that they stand for, and back.
//!
//! Values pass through a small stage of doubles, or of integers where those give the exact result. A
//! double that is rounded to a float after each step gives just what a float would.

use bytemuck::{bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::Packing;
use super::numbers::{Number, promoted, range};
use crate::convert::{exceptions, with_type};
use crate::error::{ensure, error};
use crate::{AnyValue, DataType, Error, Result, Value, Values, memory};

/// The values of a stage; they stay in the first-level cache.
const BLOCK: usize = 1024;

/// Values in the host's byte order, at any address, and their type.
type Input<'a> = (&'a [u8], DataType);
type Output<'a> = (&'a mut [u8], DataType);

/// What a stage holds.
trait Staged: Copy + Default {
    fn of<T: Number>(value: T) -> Self;
    fn to<T: Number>(self) -> (T, bool);
}

impl Staged for f64 {
    #[inline(always)]
    fn of<T: Number>(value: T) -> Self {
        value.real()
    }

    #[inline(always)]
    fn to<T: Number>(self) -> (T, bool) {
        T::from_real(self)
    }
}

impl Staged for i128 {
    #[inline(always)]
    fn of<T: Number>(value: T) -> Self {
        value.whole()
    }

    #[inline(always)]
    fn to<T: Number>(self) -> (T, bool) {
        T::from_whole(self)
    }
}

fn load<T: Number, S: Staged>(input: &[u8], stage: &mut [S]) {
    let values = input.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>);
    stage.iter_mut().zip(values).for_each(|(staged, value)| *staged = S::of(value));
}

fn store<T: Number, S: Staged>(stage: &[S], output: &mut [u8], fits: &mut [bool]) {
    for ((staged, bytes), fits) in
        stage.iter().zip(output.chunks_exact_mut(size_of::<T>())).zip(fits)
    {
        let value: T;
        (value, *fits) = staged.to();
        bytes.copy_from_slice(bytes_of(&value));
    }
}

/// One value of a type, as by `as`.
fn scalar_of(value: AnyValue, data_type: DataType) -> [u8; 8] {
    with_type!(data_type, T => crate::types::scalar(bytes_of(&T::from_any(value))))
}

/// One way from values of one type to those of another.
struct Pass<'a, S> {
    compute: &'a dyn Fn(&mut [S]),
    /// Nonzero for each value that is missing.
    mask: Option<&'a [u8]>,
    /// Whether a NaN is missing too.
    masks_nan: bool,
    /// Gives what a missing value becomes.
    missing: &'a dyn Fn(S) -> [u8; 8],
    /// What a value becomes that does not fit.
    misfit: [u8; 8],
}

impl<S: Staged + PartialEq> Pass<'_, S> {
    /// Gives the first value that does not fit.
    fn run(&self, input: Input<'_>, output: Output<'_>) -> Option<usize> {
        exceptions::held(|| {
            std::hint::black_box(Self::run_held as fn(_, _, _) -> _)(self, input, output)
        })
    }

    fn run_held(&self, (input, from): Input<'_>, (output, to): Output<'_>) -> Option<usize> {
        let load: fn(&_, &mut _) = with_type!(from, T => load::<T, S>);
        let store: fn(&_, &mut _, &mut _) = with_type!(to, T => store::<T, S>);
        let (mut stage, mut fits, mut misfit) = ([S::default(); BLOCK], [true; BLOCK], None);
        let blocks = input.chunks(BLOCK * from.size()).zip(output.chunks_mut(BLOCK * to.size()));
        for ((input, output), first) in blocks.zip((0..).step_by(BLOCK)) {
            let len = output.len() / to.size();
            let (stage, fits) = (&mut stage[..len], &mut fits[..len]);
            load(input, stage);
            (self.compute)(stage);
            store(stage, output, fits);
            let mask = self.mask.map_or(&[0; BLOCK][..len], |mask| &mask[first..][..len]);
            if mask.iter().zip(&*fits).fold(true, |all, (&mask, fits)| all & (mask == 0) & fits) {
                continue;
            }
            load(input, stage);
            for (at, (bytes, &given)) in output.chunks_exact_mut(to.size()).zip(&*stage).enumerate()
            {
                #[expect(clippy::eq_op, reason = "only a NaN differs from itself")]
                if mask[at] != 0 || self.masks_nan && given != given {
                    bytes.copy_from_slice(&(self.missing)(given)[..to.size()]);
                } else if !fits[at] {
                    bytes.copy_from_slice(&self.misfit[..to.size()]);
                    misfit.get_or_insert(first + at);
                }
            }
        }
        misfit
    }
}

/// Applies a step to all of a stage, as `data_type` would compute it.
#[inline(always)]
fn each(stage: &mut [f64], data_type: DataType, step: impl Fn(f64) -> f64) {
    match data_type {
        DataType::F32 => stage.iter_mut().for_each(|it| *it = f64::from(step(*it) as f32)),
        _ => stage.iter_mut().for_each(|it| *it = step(*it)),
    }
}

impl Packing {
    fn check_converts(&self, other: DataType) -> Result<()> {
        let (stored, is_text) = (self.stored, |it| it == DataType::Char);
        let is_alike = other.is_value() && is_text(stored) == is_text(other);
        ensure!(is_alike, TypeMismatch, "{stored} does not convert to or from {other}");
        Ok(())
    }

    /// Unpacks `stored` values into as many of `output`. Those in the `mask` become `missing`, or else
    /// stay as they are. Gives the first that does not fit, which becomes 0.
    #[doc(hidden)]
    pub fn unpack_into(
        &self,
        stored: &[u8],
        (mask, missing): (Option<&[u8]>, Option<&[u8]>),
        output @ (_, to): Output<'_>,
    ) -> Result<Option<usize>> {
        self.check_converts(to)?;
        let (input, natural, misfit) = ((stored, self.meant), self.unpacked_type(), [0; 8]);
        let masked = |given| missing.map_or_else(|| scalar_of(given, to), crate::types::scalar);
        if range(natural).is_some() {
            let [factor, offset] = self.whole_factor_and_offset();
            let compute = &|stage: &mut [i128]| {
                stage
                    .iter_mut()
                    .for_each(|it| *it = it.saturating_mul(factor).saturating_add(offset))
            };
            let missing = &|given| masked(AnyValue::Integer(given));
            return Ok(Pass { compute, mask, masks_nan: false, missing, misfit }.run(input, output));
        }
        let [factor, offset] = self.factor_and_offset();
        let compute = &|stage: &mut [f64]| {
            (factor != 1.0).then(|| each(stage, natural, |it| it * factor));
            (offset != 0.0).then(|| each(stage, natural, |it| it + offset));
        };
        let missing = &|given| masked(AnyValue::Double(given));
        Ok(Pass { compute, mask, masks_nan: false, missing, misfit }.run(input, output))
    }

    /// Packs `input` into as many `stored` values. Those in the `mask` are stored as missing. Gives the
    /// first that does not fit, which becomes the fill value.
    #[doc(hidden)]
    pub fn pack_into(
        &self,
        input @ (_, from): Input<'_>,
        mask: Option<&[u8]>,
        stored: &mut [u8],
    ) -> Result<Option<usize>> {
        self.check_converts(from)?;
        let (output, marker) = ((stored, self.meant), scalar_of(self.marker(), self.stored));
        let (missing_values, fill) = self.markers.split_at(self.markers.len() - 1);
        let misfit = scalar_of(fill[0], self.stored);
        // Of several missing values, each keeps its meaning.
        let masked = |is_given: &dyn Fn(AnyValue) -> bool| {
            let own = missing_values.iter().find(|&&it| missing_values.len() > 1 && is_given(it));
            own.map_or(marker, |&it| scalar_of(it, self.stored))
        };
        let types = self.scaling.iter().flatten().map(|(_, data_type)| *data_type);
        let [factor, offset] = self.factor_and_offset();
        if factor == 1.0 && types.clone().chain([from]).all(|it| range(it).is_some()) {
            let [_, offset] = self.whole_factor_and_offset();
            let compute = &|stage: &mut [i128]| stage.iter_mut().for_each(|it| *it -= offset);
            let missing = &|given| masked(&|it| it == AnyValue::Integer(given));
            return Ok(Pass { compute, mask, masks_nan: false, missing, misfit }.run(input, output));
        }
        let natural = match types.fold(from, promoted) {
            integers if range(integers).is_some() => DataType::F64,
            real if self.stored.size() > 2 => promoted(real, self.stored),
            real => real,
        };
        let rounds = self.is_scaled() && range(self.stored).is_some();
        let compute = &|stage: &mut [f64]| {
            (offset != 0.0).then(|| each(stage, natural, |it| it - offset));
            (factor != 1.0).then(|| each(stage, natural, |it| it / factor));
            rounds.then(|| each(stage, DataType::F64, f64::round_ties_even));
        };
        let missing = &|given| masked(&|it| it.to_f64() == given);
        Ok(Pass { compute, mask, masks_nan: rounds, missing, misfit }.run(input, output))
    }

    /// The values that `stored` ones stand for, with `missing`, such as NaN, for those that are missing
    /// or outside the valid range.
    ///
    /// # Errors
    /// If they are not of the variable's type, or one does not fit `T`.
    pub fn unpack<T: Value>(&self, stored: &Values, missing: T) -> Result<Vec<T>> {
        let (given, wanted) = (stored.data_type(), self.stored);
        ensure!(given == wanted, TypeMismatch, "the variable stores {wanted}, not {given}");
        let mut mask = memory::zeroed(stored.len(), "values")?;
        let mask = self.mask(stored.as_bytes(), &mut mask).then_some(&mask[..]);
        let mut values = memory::zeroed(stored.len(), "values")?;
        let (missing, output) = (Some(bytes_of(&missing)), (cast_slice_mut(&mut values), T::TYPE));
        let misfit = self.unpack_into(stored.as_bytes(), (mask, missing), output)?;
        misfit.map_or(Ok(values), |at| Err(misfit_error(at, T::TYPE, "unpacked")))
    }

    /// The values to store. Those that equal `missing`, which may be NaN, are stored as missing.
    /// Integers are rounded to the nearest once they are scaled.
    ///
    /// # Errors
    /// If one does not fit the variable's type.
    pub fn pack<T: Value>(&self, values: &[T], missing: T) -> Result<Values> {
        let is_nan = |value: &T| value.partial_cmp(value).is_none();
        let mut mask = memory::zeroed::<u8>(values.len(), "values")?;
        let marks =
            values.iter().map(|value| (*value == missing) | (is_nan(value) & is_nan(&missing)));
        mask.iter_mut().zip(marks).for_each(|(mask, is_missing)| *mask = is_missing.into());
        let mut stored = Values::zeros(self.stored, values.len())?;
        let misfit =
            self.pack_into((cast_slice(values), T::TYPE), Some(&mask), stored.as_bytes_mut())?;
        misfit.map_or(Ok(stored), |at| Err(misfit_error(at, self.meant, "packed")))
    }
}

/// The error for the value at index `at`, which does not fit `to` once it is packed or unpacked.
pub fn misfit_error(at: usize, to: DataType, state: &str) -> Error {
    error!(OutOfRange, "value {at} does not fit {to} once it is {state}")
}
