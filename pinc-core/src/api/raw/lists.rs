//! Lists of slabs. A program gives the same list for variable after variable and step after step,
//! so the last few are remembered, sorted, and a batch then shares one plan for them.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use super::slab::{Bounds, Part, Slab, Unaligned};
use crate::{Decomposition, Result, memory};

const REMEMBERED: usize = 8;
/// Lists that have not been reused are kept within this many bytes. Lists of particles are never
/// reused.
const ON_PROBATION: usize = 4 << 20;

/// A start and an end. Lists of these are compared as plain bytes.
type Run = [usize; 2];

#[derive(Debug)]
struct Known {
    shape: Vec<usize>,
    runs: Vec<Run>,
    hash: u64,
    decomposition: Decomposition,
    /// Whether it has been given again after another list.
    has_returned: bool,
}

#[derive(Debug, Default)]
pub(super) struct Lists {
    /// The most recently used is last.
    known: Vec<Known>,
    /// The hashes of the last lists that were given up before they came back.
    forgotten: VecDeque<u64>,
    /// Room for the next list.
    runs: Vec<Run>,
}

impl Lists {
    /// `slab` gives each of `num` slabs. `is_batching` says that requests are queued, which may use
    /// the lists that are known, and should then share them with those to come.
    pub(super) fn select<'a>(
        &mut self,
        bounds: &Bounds<'_>,
        (num, slab): (usize, impl Fn(usize) -> Slab<'a> + Copy),
        is_batching: bool,
    ) -> Result<Part> {
        let mut shape = Vec::from_iter((0..bounds.axes()).map(|axis| bounds.len(axis) as usize));
        self.runs.clear();
        let mut index = 0;
        while index < num {
            memory::reserve(&mut self.runs, num - index, "slabs")?;
            let rows = (index..num).map(slab);
            index += match shape[..] {
                [a] => self.push_rows([a], rows),
                [a, b] => self.push_rows([a, b], rows),
                [a, b, c] => self.push_rows([a, b, c], rows),
                [a, b, c, d] => self.push_rows([a, b, c, d], rows),
                _ => 0,
            };
            if index < num {
                let pushed = self.push_slab(bounds, &slab(index));
                pushed.map_err(|error| error.during(format_args!("slab {index}")))?;
                index += 1;
            }
        }

        // A list within one record is kept without it, so that it serves the next record too.
        let mut record = None;
        if bounds.has_records() {
            let len: usize = shape[1..].iter().product();
            let widen = |(first, last), &[start, end]: &Run| (start.min(first), end.max(last));
            let (start, end) = self.runs.iter().fold((usize::MAX, 0), widen);
            let first = start.min(end) / len;
            shape[0] = end.div_ceil(len);
            if shape[0] == first + 1 {
                if first > 0 {
                    self.runs.as_flattened_mut().iter_mut().for_each(|at| *at -= first * len);
                }
                record = Some(first);
                shape.remove(0);
            }
        }
        Ok(Part::of(self.recall(shape, is_batching)?, record))
    }

    /// Lists have millions of slabs, nearly always each a part of one row. This adds slabs for as
    /// long as they are that, and in bounds, and tells how many. There must be room for them.
    #[inline(never)]
    fn push_rows<'a, const AXES: usize>(
        &mut self,
        lens: [usize; AXES],
        slabs: impl Iterator<Item = Slab<'a>>,
    ) -> usize {
        let entries =
            |list: &[Unaligned<i64>]| Some(list.first_chunk::<AXES>()?.map(|it| it.0 as usize));
        // Branches that are never taken cost fewer instructions than flags would.
        let row = |slab: Slab<'_>| {
            let (start, count) = (entries(slab.start)?, entries(slab.count).unwrap_or([1; AXES]));
            let mut first = 0_usize;
            for axis in 0..AXES {
                if start[axis] >= lens[axis] || (axis + 1 < AXES && count[axis] != 1) {
                    return None;
                }
                first = first.wrapping_mul(lens[axis]).wrapping_add(start[axis]);
            }
            let (last, len) = (AXES - 1, count[AXES - 1]);
            (len.wrapping_sub(1) < lens[last] - start[last]).then(|| [first, first + len])
        };
        let mut added = 0;
        for (room, slab) in self.runs.spare_capacity_mut().iter_mut().zip(slabs) {
            let Some(run) = row(slab) else { break };
            room.write(run);
            added += 1;
        }
        // SAFETY: that many more have just been written.
        unsafe { self.runs.set_len(self.runs.len() + added) };
        added
    }

    /// Checks any slab, and adds its runs.
    fn push_slab(&mut self, bounds: &Bounds<'_>, slab: &Slab<'_>) -> Result<()> {
        let pattern = bounds.check(slab)?;
        memory::reserve(&mut self.runs, pattern.run_count() as usize, "rows")?;
        pattern.each_run(|start, len| {
            self.runs.push([start as usize, (start + len) as usize]);
            Ok(())
        })
    }

    fn recall(&mut self, shape: Vec<usize>, is_batching: bool) -> Result<&Decomposition> {
        let found = self.known.iter().rposition(|it| it.shape == shape && it.runs == self.runs);
        let known = if let Some(index) = found {
            let known = self.known.remove(index);
            Known { has_returned: known.has_returned || index < self.known.len(), ..known }
        } else {
            let hash = foldhash::fast::FixedState::default().hash_one(self.runs.as_flattened());
            let has_returned = self.forgotten.contains(&hash);
            self.make_room(if is_batching { usize::MAX } else { ON_PROBATION });
            let runs = self.runs.iter().map(|&[start, end]| start..end);
            let decomposition = Decomposition::from_runs(&shape, runs)?;
            let mut runs = std::mem::take(&mut self.runs);
            runs.shrink_to_fit();
            Known { shape, runs, hash, decomposition, has_returned }
        };
        self.known.push(known);
        Ok(&self.known[self.known.len() - 1].decomposition)
    }

    /// Before a new list is sorted: keeps the latest of those on probation that fit into `room`.
    fn make_room(&mut self, mut room: usize) {
        for index in (0..self.known.len()).rev() {
            let Known { runs, decomposition, has_returned: false, .. } = &self.known[index] else {
                continue;
            };
            match room.checked_sub(size_of_val(&**runs) + decomposition.size()) {
                Some(rest) => room = rest,
                None => self.forgotten.push_back(self.known.remove(index).hash),
            }
        }
        self.forgotten.drain(..self.forgotten.len().saturating_sub(REMEMBERED));
        self.known.drain(..self.known.len().saturating_sub(REMEMBERED - 1));
    }
}
