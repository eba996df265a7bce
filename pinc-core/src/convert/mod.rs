//! Type conversion and byte order in one pass.
//!
//! There is one plain loop. The compiler vectorises it for each pair of types, once for the
//! baseline of the target (SSE2, or NEON on aarch64) and once more for AVX2.

mod cast;

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};

use self::cast::{Cast, Unbounded, Word};
use crate::error::ensure;
use crate::types::Scalar;
use crate::{DataType, Result};

/// Converts all of its input, and tells whether every value fitted.
type Kernel = unsafe fn(&[u8], &mut [u8], &Scalar) -> bool;

/// A conversion between native values in memory and big-endian values in a file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conversion {
    kernel: Kernel,
    input_size: usize,
    output_size: usize,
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
        let kernel: Kernel = match (fill, has_avx2()) {
            (Some(_), true) => with_avx2::<Unbounded, f32, true>,
            (Some(_), false) => portable::<Unbounded, f32, true>,
            (None, true) => with_avx2::<Unbounded, f32, false>,
            (None, false) => portable::<Unbounded, f32, false>,
        };
        let fill = fill.unwrap_or(DataType::F32.default_fill());
        Self { kernel, input_size: 8, output_size: 4, fill }
    }

    fn new<const ENCODE: bool>(from: DataType, to: DataType, fill: Scalar) -> Result<Self> {
        ensure!(
            (from == DataType::Char) == (to == DataType::Char),
            TypeMismatch,
            "{from} does not convert to {to}: text and numbers are kept apart"
        );
        let kernel = kernel::<ENCODE>(from, to, has_avx2());
        Ok(Self { kernel, input_size: from.size(), output_size: to.size(), fill })
    }

    /// Converts `input` into `output`, and gives the index of the first value that did not fit.
    #[inline]
    pub(crate) fn run(&self, input: &[u8], output: &mut [u8]) -> Option<usize> {
        debug_assert_eq!(input.len() / self.input_size, output.len() / self.output_size);
        if self.fits(input, output) {
            return None;
        }
        let mut values =
            input.chunks_exact(self.input_size).zip(output.chunks_exact_mut(self.output_size));
        values.position(|(input, output)| !self.fits(input, output))
    }

    fn fits(&self, input: &[u8], output: &mut [u8]) -> bool {
        // SAFETY: a kernel's only demand is its instruction set, which was checked when it was chosen.
        unsafe { (self.kernel)(input, output, &self.fill) }
    }
}

fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    false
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

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
fn with_avx2<F: Cast<T>, T: Word, const ENCODE: bool>(
    input: &[u8],
    output: &mut [u8],
    fill: &Scalar,
) -> bool {
    portable::<F, T, ENCODE>(input, output, fill)
}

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
        }
    };
}

fn kernel<const ENCODE: bool>(from: DataType, to: DataType, avx2: bool) -> Kernel {
    with_type!(from, F => with_type!(to, T => {
        if avx2 { with_avx2::<F, T, ENCODE> } else { portable::<F, T, ENCODE> }
    }))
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

    #[test]
    fn this_machines_kernels_agree_with_the_portable_ones() {
        let noise =
            (0..8 * 301_u32).map(|i| (i.wrapping_mul(2_654_435_761) >> (13 + i % 19)) as u8);
        let noise: Vec<u8> = noise.collect();
        for (from, to) in DataType::ALL.into_iter().flat_map(|f| DataType::ALL.map(|t| (f, t))) {
            for pick in [kernel::<true>, kernel::<false>] {
                let run = |avx2| {
                    let mut output = vec![0; 300 * to.size()];
                    let input = &noise[1..][..300 * from.size()];
                    // SAFETY: AVX2 is asked for only where it was detected.
                    let fit = unsafe { pick(from, to, avx2)(input, &mut output, &[7; 8]) };
                    (fit, output)
                };
                assert_eq!(run(has_avx2()), run(false), "{from} to {to}");
            }
        }
    }
}
