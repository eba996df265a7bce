//! Gives up the low bits of floats, so that they compress.

use std::f64::consts::{LN_2, LN_10};

/// libnetcdf's three ways to choose the bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Keeps this many decimal digits in the worst case. The other bits are cleared and set in
    /// turn, so that a mean stays.
    BitGroom(u32),
    /// Rounds each value to the fewest bits that keep this many decimal digits of it.
    GranularBitRound(u32),
    /// Rounds to this many bits of the mantissa.
    BitRound(u32),
}

/// Quantises the values of one variable, except zeros, fill values and what is not finite.
#[derive(Clone, Copy, Debug)]
pub struct Quantizer {
    /// How.
    pub rounding: Rounding,
    /// The bytes of a value: 4 or 8.
    pub size: usize,
    /// Their order.
    pub is_big_endian: bool,
    /// The bits of the fill value.
    pub fill: u64,
}

const BITS_PER_DIGIT: f64 = LN_10 / LN_2;

/// The bits of the mantissa that `digits` decimal digits of `value` need.
fn granular_bits(value: f64, digits: u32) -> i32 {
    let value = value.abs();
    let exponent = (value.to_bits() >> 52) as i32 - 1022;
    let mantissa = f64::from_bits(value.to_bits() & ((1 << 52) - 1) | 1022 << 52).log10();
    let before_point = (f64::from(exponent) * (LN_2 / LN_10) + mantissa).floor() + 1.0;
    let quantum = (BITS_PER_DIGIT * (before_point - f64::from(digits))).floor();
    ((f64::from(exponent) - BITS_PER_DIGIT * mantissa).floor() - quantum).abs() as i32 - 1
}

macro_rules! quantize {
    ($name:ident, $float:ty, $word:ty) => {
        #[multiversion::multiversion(targets("x86_64+avx2"))]
        fn $name(quantizer: &Quantizer, values: &mut [u8], first: u64) {
            const MANTISSA: i32 = <$float>::MANTISSA_DIGITS as i32 - 1;
            const INFINITE: $word = <$float>::INFINITY.to_bits() << 1;
            let (fill, is_big_endian) = (quantizer.fill as $word, quantizer.is_big_endian);
            let low_bits = |kept: i32| ((1 as $word) << (MANTISSA - kept).clamp(0, MANTISSA)) - 1;
            let round = |bits: $word, low: $word| bits.wrapping_add(low - low / 2) & !low;
            // Bits are compared, because comparing a NaN can trap.
            let is_value = |bits: $word| bits != fill && bits << 1 != 0 && bits << 1 < INFINITE;
            macro_rules! each {
                ($change:expr) => {
                    for (value, index) in values.as_chunks_mut().0.iter_mut().zip(first..) {
                        let stored = <$word>::from_le_bytes(*value);
                        let old = if is_big_endian { stored.swap_bytes() } else { stored };
                        let new = if is_value(old) { $change(old, index) } else { old };
                        let new = if is_value(new) { new } else { old };
                        *value = if is_big_endian { new.to_be_bytes() } else { new.to_le_bytes() };
                    }
                };
            }
            match quantizer.rounding {
                Rounding::BitRound(bits) => {
                    let low = low_bits(bits as i32);
                    each!(|bits, _| round(bits, low));
                }
                Rounding::BitGroom(digits) => {
                    let low = low_bits((f64::from(digits) * BITS_PER_DIGIT).ceil() as i32 + 1);
                    each!(|bits, index| if index % 2 == 0 { bits & !low } else { bits | low });
                }
                Rounding::GranularBitRound(digits) => each!(|bits, _| {
                    round(bits, low_bits(granular_bits(<$float>::from_bits(bits).into(), digits)))
                }),
            }
        }
    };
}

quantize!(floats, f32, u32);
quantize!(doubles, f64, u64);

impl Quantizer {
    /// Quantises stored `values` that follow each other in the variable, from the index `first`.
    pub fn apply(&self, values: &mut [u8], first: u64) {
        if self.size == 4 { floats(self, values, first) } else { doubles(self, values, first) }
    }
}
