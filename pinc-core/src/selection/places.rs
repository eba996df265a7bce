//! Where values lie around an address, built up as MPI's datatypes are.

use std::sync::Arc;

use super::{Lattice, Pattern, Runs};
use crate::error::{Result, ensure, error};
use crate::memory;

/// Positions on either side of an address, in the order of their values. They stay a few strides
/// for as long as they are regular.
#[derive(Clone, Debug)]
pub struct Places {
    /// The lowest one, which `pattern` counts from.
    pub(crate) low: isize,
    /// The distance from there to just past the highest one.
    pub(crate) span: usize,
    pub(crate) pattern: Pattern,
}

/// Checks that a distance in values is small enough to be counted in bytes too.
fn within_reach(distance: i128) -> Result<isize> {
    let within = distance.unsigned_abs() < 1 << 58;
    ensure!(within, InvalidArgument, "the values lie further apart than memory is large");
    Ok(distance as isize)
}

impl Places {
    /// `len` consecutive places, starting at 0.
    #[inline]
    pub fn plain(len: usize) -> Self {
        Self { low: 0, span: len, pattern: Pattern::contiguous(0..len as u64) }
    }

    /// From the start and the length of each run.
    pub fn from_runs(runs: &[(isize, usize)]) -> Result<Self> {
        let Some(&(first, len)) = runs.first() else { return Ok(Self::plain(0)) };
        let stride = runs.get(1).map_or(0, |(second, _)| second - first);
        if runs.windows(2).all(|pair| pair[1] == (pair[0].0 + stride, len)) {
            return Self::plain(len).repeated(runs.len(), stride)?.shifted(first);
        }
        let low = runs.iter().fold(first, |low, &(start, _)| low.min(start));
        let high = runs.iter().fold(first, |high, &(start, len)| high.max(start + len as isize));
        let runs = Runs::collect(runs.iter().map(|&(at, len)| ((at - low) as u64, len as u64)))?;
        let span = within_reach((high - low) as i128)? as usize;
        Ok(Self { low, span, pattern: Pattern::List(Arc::new(runs), 0) })
    }

    /// Their number.
    #[inline]
    pub fn count(&self) -> usize {
        self.pattern.len() as usize
    }

    /// Adds the start and the length of each run to a list, whose last run the first may continue.
    pub fn append_to(&self, runs: &mut Vec<(isize, usize)>) -> Result<()> {
        memory::reserve(runs, self.pattern.run_count() as usize, "runs of a layout")?;
        self.pattern.each_run(|start, len| {
            append(runs, (self.low + start as isize, len as usize));
            Ok(())
        })
    }

    /// The same, moved by `shift`.
    pub fn shifted(self, shift: isize) -> Result<Self> {
        Ok(Self { low: within_reach(self.low as i128 + shift as i128)?, ..self })
    }

    /// `count` copies, `stride` apart.
    pub fn repeated(&self, count: usize, stride: isize) -> Result<Self> {
        match within_reach(self.count() as i128 * count as i128)? {
            0 => return Ok(Self::plain(0)),
            _ if count == 1 => return Ok(self.clone()),
            _ => {}
        }
        let reach = within_reach((count as i128 - 1) * stride as i128)?;
        let low = within_reach(self.low as i128 + reach.min(0) as i128)?;
        let span = within_reach(self.span as i128 + reach.abs() as i128)? as usize;
        // Where the first copy lies.
        let first = (self.low - low) as u64;
        let pattern = match &self.pattern {
            Pattern::Lattice(lattice) => {
                let steps = lattice.steps().chain([(count as u64, stride as u64)]);
                Pattern::Lattice(Lattice::new(lattice.at(0) + first, steps))
            }
            list => {
                let mut runs = Runs::with_room(list.run_count() as usize * count)?;
                for shift in (0..count as isize).map(|copy| (copy * stride) as i64) {
                    let origin = first.wrapping_add_signed(shift);
                    list.each_run(|start, len| runs.try_push(origin + start, len))?;
                }
                Pattern::List(Arc::new(runs), 0)
            }
        };
        Ok(Self { low, span, pattern })
    }

    /// The places of the bytes, if each of these is that of a value of `size` bytes.
    pub fn in_bytes(&self, size: usize) -> Result<Self> {
        let scaled = |units: i128| within_reach(units * size as i128);
        let (low, span) = (scaled(self.low as i128)?, scaled(self.span as i128)? as usize);
        let size = scaled(self.count() as i128).map(|_| size as u64)?;
        let pattern = match &self.pattern {
            _ if span == 0 => return Ok(Self::plain(0)),
            Pattern::Lattice(lattice) => {
                let steps = lattice.steps().map(|(count, step)| (count, step.wrapping_mul(size)));
                let steps = [(size, 1)].into_iter().chain(steps);
                Pattern::Lattice(Lattice::new(lattice.at(0) * size, steps))
            }
            list => {
                let mut runs = Runs::with_room(list.run_count() as usize)?;
                list.each_run(|start, len| runs.try_push(start * size, len * size))?;
                Pattern::List(Arc::new(runs), 0)
            }
        };
        Ok(Self { low, span, pattern })
    }

    /// The same places, taken in another order: `axes` has the count and the stride of each axis,
    /// outermost first, as if they lay one after another.
    pub fn mapped(&self, axes: &[(usize, isize)]) -> Result<Self> {
        let repeat = |inner: Self, &(count, stride): &_| inner.repeated(count, stride);
        self.select(&axes.iter().rev().try_fold(Self::plain(1), repeat)?)
    }

    /// Selects some of these places, in the order of `map`, which holds indices into them.
    pub fn select(&self, map: &Self) -> Result<Self> {
        if self.pattern.run_count() == 1 {
            return map.clone().shifted(self.low);
        }
        if map.low < 0 || map.low as usize + map.span > self.count() {
            return Err(error!(InvalidArgument, "the values reach outside the datatype"));
        }
        let mut runs = Vec::new();
        memory::reserve(&mut runs, map.count(), "runs of a layout")?;
        map.pattern.each_run(|start, len| {
            let first = map.low as u64 + start;
            self.pattern.walk(first..first + len, |strip| {
                let starts = strip.runs().map(|run| self.low + run.start as isize);
                starts.for_each(|start| append(&mut runs, (start, strip.len as usize)));
            });
            Ok(())
        })?;
        Self::from_runs(&runs)
    }
}

fn append(runs: &mut Vec<(isize, usize)>, (start, len): (isize, usize)) {
    match runs.last_mut() {
        Some((at, so_far)) if *at + *so_far as isize == start => *so_far += len,
        _ => runs.push((start, len)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(places: &Places) -> Vec<isize> {
        let all = (0..places.pattern.len()).map(|it| places.low + places.pattern.at(it) as isize);
        let all = Vec::from_iter(all);
        assert_eq!(all.iter().min(), Some(&places.low));
        assert_eq!(all.iter().max(), Some(&(places.low + places.span as isize - 1)));
        all
    }

    #[test]
    fn strides_and_lists_are_built_alike() {
        for runs in [&[(4, 2), (0, 2)][..], &[(3, 1), (-2, 2), (7, 1)]] {
            let (places, mut again) = (Places::from_runs(runs).unwrap(), Vec::new());
            let all = Vec::from_iter(runs.iter().flat_map(|&(at, len)| at..at + len as isize));
            assert_eq!(expanded(&places), all);
            places.append_to(&mut again).unwrap();
            assert_eq!(again, runs);

            let copies = [0, -20, -40].into_iter().flat_map(|by| all.iter().map(move |at| at + by));
            assert_eq!(expanded(&places.repeated(3, -20).unwrap()), Vec::from_iter(copies));
            let bytes = all.iter().flat_map(|at| 4 * at..4 * at + 4);
            assert_eq!(expanded(&places.in_bytes(4).unwrap()), Vec::from_iter(bytes));
            let transposed = places.mapped(&[(2, 1), (2, 2)]).unwrap();
            assert_eq!(expanded(&transposed), [0, 2, 1, 3].map(|index| all[index]));
            assert!(places.mapped(&[(2, 1), (2, 3)]).is_err());
        }
    }
}
