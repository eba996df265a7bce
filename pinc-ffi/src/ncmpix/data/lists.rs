//! The lists of varn. A program gives the same list for variable after variable and step after
//! step, so the last few are remembered, sorted, and a batch then shares one plan for them.

use std::ops::Range;

use pinc_core::Decomposition;

use super::place::{Bounds, Selected};
use crate::fault::{Fault, Result, ensure, fault};
use crate::pointer::In;

const REMEMBERED: usize = 8;

#[derive(Debug)]
struct Known {
    shape: Vec<usize>,
    runs: Vec<Range<usize>>,
    decomposition: Decomposition,
}

#[derive(Debug, Default)]
pub(in crate::ncmpix) struct Lists {
    /// The most recently used is last.
    known: Vec<Known>,
    /// Room for the next list.
    runs: Vec<Range<usize>>,
}

impl Lists {
    /// Takes the start and the count of each slab.
    pub(super) fn select(
        &mut self,
        bounds: &Bounds<'_>,
        has_records: bool,
        slabs: impl Iterator<Item = (In<i64>, In<i64>)>,
    ) -> Result<Selected> {
        self.runs.clear();
        for (index, (start, count)) in slabs.enumerate() {
            ensure!(
                !start.is_null() || bounds.lens.is_empty(),
                NC_ENULLSTART,
                "start {index} is null"
            );
            let about = |fault: Fault| Fault {
                message: format!("slab {index}: {}", fault.message),
                ..fault
            };
            bounds.check(start, count, In::default()).map_err(about)?;
            self.push_slab(&bounds.lens, start, count)?;
        }

        // A list within one record is kept without it, so that it serves the next record too.
        let (mut shape, mut record) = (bounds.lens.clone(), None);
        if has_records {
            let len: usize = shape[1..].iter().product();
            let first = self.runs.iter().map(|run| run.start).min().unwrap_or(0) / len;
            shape[0] = self.runs.iter().map(|run| run.end).max().unwrap_or(0).div_ceil(len);
            if shape[0] == first + 1 {
                self.runs
                    .iter_mut()
                    .for_each(|run| *run = run.start - first * len..run.end - first * len);
                record = Some(first);
                shape.remove(0);
            }
        }
        let decomposition = self.recall(shape)?;
        let selection =
            record.map_or_else(|| decomposition.into(), |record| decomposition.at(record));
        Ok(Selected { selection, len: decomposition.len(), map: None })
    }

    /// Adds the runs of a slab that has been checked.
    #[inline]
    fn push_slab(&mut self, lens: &[usize], start: In<i64>, count: In<i64>) -> Result {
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
            self.runs.push(first..first + len);
        }
        Ok(())
    }

    fn recall(&mut self, shape: Vec<usize>) -> Result<&Decomposition> {
        let found =
            self.known.iter().rposition(|known| known.shape == shape && known.runs == self.runs);
        let known = match found {
            Some(index) => self.known.remove(index),
            None => {
                let decomposition = Decomposition::from_runs(&shape, self.runs.iter().cloned())?;
                Known { shape, runs: self.runs.clone(), decomposition }
            }
        };
        self.known.drain(..self.known.len().saturating_sub(REMEMBERED - 1));
        self.known.push(known);
        Ok(&self.known[self.known.len() - 1].decomposition)
    }
}
