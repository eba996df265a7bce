//! The differences between the values of two files.

use bytemuck::cast_slice;
use pinc_core::{AnyValue, DataType, Variable, World};
use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::number::{Scalar, with_type};
use crate::stream::{self, Array, Buffer, NO_OFFSETS, Piece};
use crate::{Result, job};

/// The values that are looked at together; they stay in the first-level cache.
const BLOCK: usize = 1024;
/// Doubles hold every integer below this.
const EXACT: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub(super) struct Tolerance {
    /// The absolute difference that values may have
    #[arg(long, value_name = "X", default_value = "0", value_parser = tolerance)]
    #[arg(allow_hyphen_values = true)]
    atol: f64,

    /// The difference that values may have, relative to the larger one
    #[arg(long, value_name = "X", default_value = "0", value_parser = tolerance)]
    #[arg(allow_hyphen_values = true)]
    rtol: f64,
}

fn tolerance(text: &str) -> Result<f64> {
    let valid = text.parse().ok().filter(|it| (0.0..f64::INFINITY).contains(it));
    valid.ok_or_else(|| "a tolerance is a number from 0 up, such as 1e-6".into())
}

impl Tolerance {
    /// Whether two values agree, `gap` apart. It has no branches, so that it can use vectors.
    #[inline]
    fn admits(self, a: f64, b: f64, gap: f64) -> bool {
        let larger = if a.abs() > b.abs() { a.abs() } else { b.abs() };
        let is_near = (gap <= self.atol + self.rtol * larger) & (gap < f64::INFINITY);
        is_near | (a == b) & gap.is_nan() | a.is_nan() & b.is_nan()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Criteria {
    pub(super) tolerance: Tolerance,
    /// How many values are listed.
    pub(super) show: usize,
    /// Whether a value that is missing in only one file differs.
    pub(super) masks: bool,
}

/// The values of one variable that do not agree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub(super) count: usize,
    /// Those that are missing in one file, and not in the other.
    pub(super) masked: usize,
    /// The largest difference between two of them, NaNs apart.
    pub(super) largest: f64,
    /// The first few, by their row-major index.
    pub(super) first: Vec<(usize, [AnyValue; 2])>,
}

/// A variable with values that differ.
#[derive(Debug)]
pub(super) struct Mismatch<'a> {
    pub(super) name: &'a str,
    /// As much of it as was compared.
    pub(super) array: Array,
    pub(super) tally: Tally,
}

/// Only rank 0 gets the complete result. Collective.
pub(super) fn compare<'a>(
    world: &World,
    inputs: [&Input; 2],
    pairs: &[[Variable<'a>; 2]],
    Criteria { tolerance, show, masks }: Criteria,
) -> Result<Vec<Mismatch<'a>>> {
    let arrays = Vec::from_iter(pairs.iter().map(common));
    let vars = [0, 1].map(|side| Vec::from_iter(pairs.iter().map(|pair| pair[side])));
    for (input, vars) in inputs.iter().zip(&vars) {
        vars.iter().zip(&arrays).try_for_each(|(var, array)| input.require(var, array.rows()))?;
    }
    let is_uniform =
        |pair: &[Variable<'_>; 2]| [0, 1].iter().all(|&it| inputs[it].never_wrote(&pair[it]));
    let read =
        Vec::from_iter(arrays.iter().zip(pairs).map(|(it, pair)| it.sample(is_uniform(pair))));
    let (mut tallies, mut buffers) =
        (vec![Tally::default(); pairs.len()], <[Buffer; 2]>::default());
    let packings = pairs.iter().map(|[a, b]| a.packing().ok().zip(b.packing().ok()));
    let packings = Vec::from_iter(packings.map(|it| it.filter(|(a, b)| masks && !a.masks_like(b))));
    let size = inputs[0].round_size().max(inputs[1].round_size());
    stream::share(world, &read, ("comparing", size, None), |pieces| {
        let slab = |piece: &Piece| read[piece.array].slab(piece, NO_OFFSETS);
        for (side, buffer) in buffers.iter_mut().enumerate() {
            buffer.read((&inputs[side].file, &vars[side]), pieces, slab)?;
        }
        for (index, piece @ Piece { array, .. }) in pieces.iter().enumerate() {
            let [a, b] = pairs[*array].map(|var| var.data_type());
            let tolerance = if a == DataType::Char { Tolerance::default() } else { tolerance };
            let mut found = Tally::default();
            with_type!(a, A => with_type!(b, B => {
                let both = (buffers[0].values::<A>(index), buffers[1].values::<B>(index));
                found.add(both, tolerance, show);
            }));
            if let Some((own, other)) = &packings[*array] {
                let [own, other] = [(0, own, a), (1, other, b)].map(|(side, packing, stored)| {
                    let mut mask = vec![0; piece.values.len()];
                    packing.mask(buffers[side].bytes(index, stored.size()), &mut mask);
                    mask
                });
                found.masked = own.iter().zip(other).filter(|(a, b)| *a != b).count();
            }
            found.first.iter_mut().for_each(|(at, _)| *at = read[*array].flat(piece, *at));
            tallies[*array].merge(found, show);
        }
        Ok(())
    })?;
    job::merge(world, &mut tallies, |own, other| own.merge(other, show))?;
    for ((tally, array), _) in
        tallies.iter_mut().zip(&arrays).zip(pairs).filter(|it| is_uniform(it.1))
    {
        tally.repeat(array.len(), show);
    }
    let all =
        vars[0].iter().zip(arrays).zip(tallies).filter(|(_, tally)| tally.count + tally.masked > 0);
    Ok(all.map(|((var, array), tally)| Mismatch { name: var.name(), array, tally }).collect())
}

/// The part that both variables have: all of it, or the records of the shorter.
fn common(vars: &[Variable<'_>; 2]) -> Array {
    let rows = vars.map(|var| var.dimensions().next().map_or(1, |dim| dim.len()));
    let leader = if vars[0].is_record() { &vars[0] } else { &vars[1] };
    let size = vars[0].data_type().size().max(vars[1].data_type().size());
    let records = leader.is_record().then_some(rows[0].min(rows[1]));
    Array { size, ..Array::of(leader, records) }.tiled(&vars[0], &vars[1])
}

/// The absolute difference. It is computed in integers where doubles would round 64-bit values.
#[inline]
fn gap<A: Scalar, B: Scalar>(a: A, b: B) -> f64 {
    let rough = (a.real() - b.real()).abs();
    let is_long = |data_type| matches!(data_type, DataType::I64 | DataType::U64);
    if !is_long(A::TYPE) && !is_long(B::TYPE) {
        return rough;
    }
    let is_fine = rough < EXACT && a.real().abs().max(b.real().abs()) >= EXACT;
    let whole =
        |number, real: f64| if let AnyValue::Integer(it) = number { it } else { real as i128 };
    match is_fine {
        true => whole(a.into(), a.real()).abs_diff(whole(b.into(), b.real())) as f64,
        false => rough,
    }
}

impl Tally {
    fn add<A: Scalar, B: Scalar>(
        &mut self,
        (a, b): (&[A], &[B]),
        tolerance: Tolerance,
        show: usize,
    ) {
        let agree = |a: A, b: B| tolerance.admits(a.real(), b.real(), gap(a, b));
        for (block, (a, b)) in a.chunks(BLOCK).zip(b.chunks(BLOCK)).enumerate() {
            let pairs = a.iter().copied().zip(b.iter().copied());
            if A::TYPE == B::TYPE && cast_slice::<A, u8>(a) == cast_slice::<B, u8>(b) {
                continue;
            }
            // Counting can use vectors, and is mostly all that a block needs.
            let (mut count, mut is_larger) = (0, false);
            for (a, b) in pairs.clone() {
                count += u32::from(!agree(a, b));
                is_larger |= !agree(a, b) & (gap(a, b) > self.largest);
            }
            self.count += count as usize;
            if count == 0 || !is_larger && self.first.len() == show {
                continue;
            }
            for (at, (a, b)) in pairs.enumerate().filter(|(_, (a, b))| !agree(*a, *b)) {
                if gap(a, b) > self.largest {
                    self.largest = gap(a, b);
                }
                if self.first.len() < show {
                    self.first.push((block * BLOCK + at, [a.into(), b.into()]));
                }
            }
        }
    }

    /// Extends the result for the first value to `len` equal values.
    fn repeat(&mut self, len: usize, show: usize) {
        (self.count, self.masked) = (self.count * len, self.masked * len);
        if let Some((_, values)) = self.first.pop() {
            self.first.extend((0..len.min(show)).map(|index| (index, values)));
        }
    }

    fn merge(&mut self, other: Self, show: usize) {
        self.count += other.count;
        self.masked += other.masked;
        self.largest = self.largest.max(other.largest);
        self.first.extend(other.first);
        self.first.sort_by_key(|(index, _)| *index);
        self.first.truncate(show);
    }
}
