//! Type conversion and byte order in one pass.
//!
//! There is one plain loop. The compiler vectorises it for each pair of types, once for the
//! baseline of the target (SSE2, or NEON on aarch64) and once more for AVX2.

mod cast;
pub(crate) mod exceptions;

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use multiversion::multiversion;

use self::cast::{Cast, Unbounded, Word};
use crate::error::ensure;
use crate::types::Scalar;
use crate::{DataType, Result};

/// Evaluates `$body` with `$alias` as the Rust type of a [`DataType`].
macro_rules! with_type {
    ($data_type:expr, $alias:ident => $body:expr) => {
        with_type!(@arms $data_type, $alias, $body; Char u8, I8 i8, U8 u8, I16 i16, U16 u16,
            I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64)
    };
    (@arms $data_type:expr, $alias:ident, $body:expr; $($name:ident $type:ty),*) => {
        match $data_type {
            $(DataType::$name => {
                type $alias = $type;
                $body
            })*
            other => unreachable!("{other} has no conversions"),
        }
    };
}

pub(crate) use with_type;

/// Converts all of its input, and tells whether every value fitted.
type Kernel = fn(&[u8], &mut [u8], &Scalar) -> bool;

/// A conversion between native values in memory and values in a file, which are big endian by
/// default.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    kernel: Kernel,
    input_size: u8,
    output_size: u8,
    /// Whether the kernel computes with floats, and does not just move them.
    may_raise: bool,
    /// Set if the file is little endian: `true` swaps the kernel's output, and `false` its input.
    reversed: Option<bool>,
    /// What a value that does not fit becomes; big endian.
    fill: Scalar,
}

impl Conversion {
    /// From memory to a file, where `fill` replaces what does not fit.
    pub(crate) fn encoding(memory: DataType, file: DataType, fill: Scalar) -> Result<Self> {
        Self::new::<true>(memory, file, fill)
    }

    /// From a file to memory, where the type's default fill value replaces what does not fit.
    pub(crate) fn decoding(file: DataType, memory: DataType) -> Result<Self> {
        Self::new::<false>(file, memory, memory.default_fill())
    }

    /// From double to float, where an infinity stays one. It encodes if there is a `fill`.
    pub(crate) fn keeping_infinity(fill: Option<Scalar>) -> Self {
        let kernel: Kernel = match fill {
            Some(_) => fastest::<Unbounded, f32, true>,
            None => fastest::<Unbounded, f32, false>,
        };
        let fill = fill.unwrap_or(DataType::F32.default_fill());
        Self { kernel, input_size: 8, output_size: 4, may_raise: true, reversed: None, fill }
    }

    /// Copies the bytes unchanged.
    pub(crate) fn verbatim(data_type: DataType) -> Self {
        let kernel: Kernel = |input, output, _| {
            output.copy_from_slice(input);
            true
        };
        let (size, fill) = (data_type.size() as u8, Scalar::default());
        Self { kernel, input_size: size, output_size: size, may_raise: false, reversed: None, fill }
    }

    /// The same for a file with little-endian values. It `encodes` or decodes.
    pub(crate) fn little_endian(self, encodes: bool) -> Self {
        Self { reversed: Some(encodes), ..self }
    }

    fn new<const ENCODE: bool>(from: DataType, to: DataType, fill: Scalar) -> Result<Self> {
        if let Some(other) = [from, to].into_iter().find(|it| !it.is_value()) {
            return Err(other.lacks_values());
        }
        ensure!(
            (from == DataType::Char) == (to == DataType::Char),
            TypeMismatch,
            "{from} does not convert to {to}: text and numbers are kept apart"
        );
        let is_float = |data_type| matches!(data_type, DataType::F32 | DataType::F64);
        Ok(Self {
            kernel: with_type!(from, F => with_type!(to, T => fastest::<F, T, ENCODE>)),
            input_size: from.size() as u8,
            output_size: to.size() as u8,
            may_raise: from != to && (is_float(from) || is_float(to)),
            reversed: None,
            fill,
        })
    }

    /// Converts `input` into `output`, and gives the index of the first value that did not fit.
    /// It raises no floating-point exception.
    #[inline]
    pub(crate) fn run(&self, input: &[u8], output: &mut [u8]) -> Option<usize> {
        let (from, to) = (usize::from(self.input_size), usize::from(self.output_size));
        debug_assert_eq!(input.len() / from, output.len() / to);
        if self.fits(input, output) {
            return None;
        }
        let mut values = input.chunks_exact(from).zip(output.chunks_exact_mut(to));
        values.position(|(input, output)| !self.fits(input, output))
    }

    #[inline]
    fn fits(&self, input: &[u8], output: &mut [u8]) -> bool {
        match self.reversed {
            None => self.call_kernel(input, output),
            Some(encodes) => self.reversing(encodes, input, output),
        }
    }

    /// Works in pieces that stay in the first-level cache.
    fn reversing(&self, encodes: bool, input: &[u8], output: &mut [u8]) -> bool {
        const VALUES: usize = 512;
        let (from, to) = (usize::from(self.input_size), usize::from(self.output_size));
        let (mut stage, mut all_fit) = ([0; 8 * VALUES], true);
        for (input, output) in input.chunks(from * VALUES).zip(output.chunks_mut(to * VALUES)) {
            if encodes {
                all_fit &= self.call_kernel(input, &mut stage[..output.len()]);
                reverse(to, &stage[..output.len()], output);
            } else {
                reverse(from, input, &mut stage[..input.len()]);
                all_fit &= self.call_kernel(&stage[..input.len()], output);
            }
        }
        all_fit
    }

    #[inline]
    fn call_kernel(&self, input: &[u8], output: &mut [u8]) -> bool {
        match self.may_raise {
            true => {
                exceptions::held(|| std::hint::black_box(self.kernel)(input, output, &self.fill))
            }
            false => (self.kernel)(input, output, &self.fill),
        }
    }
}

/// Copies values of `size` bytes into the other byte order. netCDF-4 needs a little-endian host.
fn reverse(size: usize, input: &[u8], output: &mut [u8]) {
    let kernel: Kernel = match size {
        1 => fastest::<u8, u8, true>,
        2 => fastest::<u16, u16, true>,
        4 => fastest::<u32, u32, true>,
        _ => fastest::<u64, u64, true>,
    };
    kernel(input, output, &Scalar::default());
}

#[inline(always)]
fn portable<F: Cast<T>, T: Word, const ENCODE: bool>(
    input: &[u8],
    output: &mut [u8],
    fill: &Scalar,
) -> bool {
    let fill = T::load(pod_read_unaligned(&fill[..size_of::<T>()]), true);
    let mut all_fit = true;
    for (input, output) in cast_slice(input).iter().zip(cast_slice_mut(output)) {
        let (value, fits) = F::load(*input, !ENCODE).cast();
        *output = if fits { value } else { fill }.store(ENCODE);
        all_fit &= fits;
    }
    all_fit
}

#[multiversion(targets("x86_64+avx2"))]
fn fastest<F: Cast<T>, T: Word, const ENCODE: bool>(
    input: &[u8],
    output: &mut [u8],
    fill: &Scalar,
) -> bool {
    portable::<F, T, ENCODE>(input, output, fill)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    fn encode<F: Value>(values: &[F], to: DataType) -> (Vec<u8>, Option<usize>) {
        let mut output = vec![0; values.len() * to.size()];
        let conversion = Conversion::encoding(F::TYPE, to, to.default_fill()).unwrap();
        let misfit = conversion.run(cast_slice(values), &mut output);
        (output, misfit)
    }

    #[test]
    fn a_misfit_becomes_the_fill_value_and_the_rest_is_converted() {
        let expected = (vec![0, 1, 0x80, 1, 0xff, 0xfe, 0x80, 1], Some(1));
        assert_eq!(encode(&[1.9, 4e4, -2.9, f64::NAN], DataType::I16), expected);
    }

    #[test]
    fn limits_are_exact() {
        let fits = |value: f64, to| encode(&[value], to).1.is_none();
        assert!(fits(127.0, DataType::I8) && !fits(127.5, DataType::I8));
        assert!(fits(-0.0, DataType::U8) && !fits(-0.5, DataType::U8));
        assert!(fits(-(2_f64.powi(63)), DataType::I64) && !fits(2_f64.powi(63), DataType::I64));
        assert!(fits(f64::NAN, DataType::F32) && !fits(f64::INFINITY, DataType::F32));
        assert_eq!(encode(&[2_147_483_520_f32, 2_147_483_648.0], DataType::I32).1, Some(1));
        assert_eq!(encode(&[i64::MAX as u64, 1 << 63], DataType::I64).1, Some(1));
    }

    /// NetCDF's rule for one value, in plain arithmetic. Both sides are big endian.
    #[allow(clippy::unnecessary_cast, reason = "it is one for only some of the types")]
    fn by_the_rule(from: DataType, bytes: &[u8], to: DataType) -> Option<Vec<u8>> {
        use DataType::{F32, F64};
        let (real, whole) = with_type!(from, F => {
            let value = <F as Word>::load(bytes.try_into().unwrap(), true);
            (value as f64, value as i128)
        });
        let is_real = matches!(from, F32 | F64);
        with_type!(to, T => {
            let fits = match to {
                F32 => from != F64 || real.is_nan() || real.abs() <= f32::MAX.into(),
                F64 => true,
                _ if is_real && !(T::MIN as f64..=T::MAX as f64).contains(&real) => false,
                _ => (T::MIN as i128..=T::MAX as i128).contains(&whole),
            };
            fits.then(|| if is_real { real as T } else { whole as T }.to_be_bytes().into())
        })
    }

    /// Reverses the bytes of each value, unless the machine is big endian.
    fn swapped(bytes: &[u8], data_type: DataType) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        if cfg!(target_endian = "little") {
            bytes.chunks_mut(data_type.size()).for_each(<[u8]>::reverse);
        }
        bytes
    }

    #[test]
    fn every_kernel_follows_the_rule() {
        let noise =
            (0..8 * 300_u32).map(|i| (i.wrapping_mul(2_654_435_761) >> (13 + i % 19)) as u8 & 0xef);
        let noise: Vec<u8> = noise.collect();
        for (from, to) in DataType::ALL.into_iter().flat_map(|f| DataType::ALL.map(|t| (f, t))) {
            let (input, fill) = (&noise[..300 * from.size()], [7; 8]);
            let values =
                Vec::from_iter(input.chunks(from.size()).map(|it| by_the_rule(from, it, to)));
            let all_fit = values.iter().all(Option::is_some);
            let or_fill = |value: Option<Vec<u8>>| value.unwrap_or(fill[..to.size()].into());
            let expected = Vec::from_iter(values.into_iter().flat_map(or_fill));

            let kernels: [[Kernel; 2]; 2] = with_type!(from, F => with_type!(to, T => [
                [portable::<F, T, true>, portable::<F, T, false>],
                [fastest::<F, T, true>, fastest::<F, T, false>],
            ]));
            for [encode, decode] in kernels {
                let mut output = vec![0; expected.len()];
                assert_eq!(encode(&swapped(input, from), &mut output, &fill), all_fit);
                assert_eq!(output, expected, "{from} to {to}");
                assert_eq!(decode(input, &mut output, &fill), all_fit);
                assert_eq!(swapped(&output, to), expected, "{from} to {to}");
            }
        }
    }
}
