//! The lists of varn. A program gives the same list for variable after variable and step after
//! step, so the last few are remembered, sorted, and a batch then shares one plan for them.

use pinc_core::Decomposition;

use super::place::{Bounds, Selected};
use crate::fault::{Fault, Result, ensure, fault};
use crate::pointer::In;

const REMEMBERED: usize = 8;

/// A start and an end. Lists of these are compared as plain bytes.
type Run = [usize; 2];

#[derive(Debug)]
struct Known {
    shape: Vec<usize>,
    runs: Vec<Run>,
    decomposition: Decomposition,
}

#[derive(Debug, Default)]
pub(in crate::ncmpix) struct Lists {
    /// The most recently used is last.
    known: Vec<Known>,
    /// Room for the next list.
    runs: Vec<Run>,
}

impl Lists {
    /// `slab` gives the start and the count of each of `num` slabs.
    pub(super) fn select(
        &mut self,
        bounds: &Bounds<'_>,
        has_records: bool,
        num: usize,
        slab: impl Fn(usize) -> (In<i64>, In<i64>) + Copy,
    ) -> Result<Selected> {
        self.runs.clear();
        let mut index = 0;
        while index < num {
            let rows = (index..num).map(slab);
            index += match bounds.lens[..] {
                [a] => self.push_rows([a], rows),
                [a, b] => self.push_rows([a, b], rows),
                [a, b, c] => self.push_rows([a, b, c], rows),
                [a, b, c, d] => self.push_rows([a, b, c, d], rows),
                _ => 0,
            };
            if index < num {
                self.push_slab(bounds, slab(index)).map_err(|fault| Fault {
                    message: format!("slab {index}: {}", fault.message),
                    ..fault
                })?;
                index += 1;
            }
        }

        // A list within one record is kept without it, so that it serves the next record too.
        let (mut shape, mut record) = (bounds.lens.to_vec(), None);
        if has_records {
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
        let decomposition = self.recall(shape)?;
        let selection =
            record.map_or_else(|| decomposition.into(), |record| decomposition.at(record));
        Ok(Selected { selection, len: decomposition.len(), map: None })
    }

    /// Lists have millions of slabs, nearly always each a part of one row. This adds slabs for as
    /// long as they are that, and in bounds, and tells how many.
    fn push_rows<const AXES: usize>(
        &mut self,
        lens: [usize; AXES],
        slabs: impl Iterator<Item = (In<i64>, In<i64>)>,
    ) -> usize {
        let row = |(start, count): (In<i64>, In<i64>)| {
            let start = start.bytes().cast::<[usize; AXES]>().get(0)?;
            let count = count.bytes().cast::<[usize; AXES]>().get(0).unwrap_or([1; AXES]);
            let (mut first, mut is_row) = (0_usize, true);
            for axis in 0..AXES {
                let most = if axis + 1 < AXES { 1 } else { lens[axis].wrapping_sub(start[axis]) };
                is_row &= (start[axis] < lens[axis]) & (count[axis].wrapping_sub(1) < most);
                first = first.wrapping_mul(lens[axis]).wrapping_add(start[axis]);
            }
            is_row.then(|| [first, first + count[AXES - 1]])
        };
        let before = self.runs.len();
        self.runs.extend(slabs.map_while(row));
        self.runs.len() - before
    }

    /// Checks any slab, and adds its runs.
    fn push_slab(&mut self, bounds: &Bounds<'_>, (start, count): (In<i64>, In<i64>)) -> Result {
        let lens = &bounds.lens;
        ensure!(!start.is_null() || lens.is_empty(), NC_ENULLSTART, "its start is null");
        bounds.check(start, count, In::default())?;
        let entry = |list: In<i64>, axis| list.get(axis).unwrap_or(1) as usize;
        // A run takes in the last axes, up to the first that is not selected whole.
        let (mut outer, mut len) = (lens.len(), 1);
        while let Some(axis) = outer.checked_sub(1) {
            (outer, len) = (axis, len * entry(count, axis));
            if entry(count, axis) != lens[axis] {
                break;
            }
        }
        let rows =
            (0..outer).map(|axis| entry(count, axis)).fold(len.min(1), usize::saturating_mul);
        self.runs.try_reserve(rows).map_err(|_| fault!(NC_ENOMEM, "{rows} rows exceed memory"))?;
        for mut row in 0..rows {
            let (mut first, mut stride) = (0, 1_usize);
            for axis in (0..lens.len()).rev() {
                let mut index = entry(start, axis);
                if axis < outer && row > 0 {
                    (index, row) = (index + row % entry(count, axis), row / entry(count, axis));
                }
                (first, stride) = (first + index * stride, stride * lens[axis]);
            }
            self.runs.push([first, first + len]);
        }
        Ok(())
    }

    fn recall(&mut self, shape: Vec<usize>) -> Result<&Decomposition> {
        let found =
            self.known.iter().rposition(|known| known.shape == shape && known.runs == self.runs);
        let known = match found {
            Some(index) => self.known.remove(index),
            None => {
                let decomposition = Decomposition::from_runs(
                    &shape,
                    self.runs.iter().map(|&[start, end]| start..end),
                )?;
                Known { shape, runs: self.runs.clone(), decomposition }
            }
        };
        self.known.drain(..self.known.len().saturating_sub(REMEMBERED - 1));
        self.known.push(known);
        Ok(&self.known[self.known.len() - 1].decomposition)
    }
}
