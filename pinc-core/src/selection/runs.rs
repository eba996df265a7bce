//! Irregular patterns: a list of runs.

use std::ops::Range;

use pinc_comm::internal::{Reader, Writer};

#[derive(Clone, Copy, Debug)]
struct Run {
    start: u64,
    /// The items in this run and all before it.
    through: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Runs(Vec<Run>);

impl Runs {
    /// Appends a run, or lengthens the last one if this continues it.
    #[inline]
    pub(crate) fn push(&mut self, start: u64, len: u64) {
        let (items, count) = (self.len(), self.0.len());
        if count > 0 && self.0[count - 1].start + (items - self.items_before(count - 1)) == start {
            self.0[count - 1].through += len;
        } else if len > 0 {
            self.0.push(Run { start, through: items + len });
        }
    }

    #[inline]
    fn items_before(&self, run: usize) -> u64 {
        run.checked_sub(1).map_or(0, |previous| self.0[previous].through)
    }

    #[inline]
    pub(super) fn len(&self) -> u64 {
        self.items_before(self.0.len())
    }

    pub(crate) fn run_count(&self) -> u64 {
        self.0.len() as u64
    }

    fn run_of(&self, item: u64) -> usize {
        self.0.partition_point(|run| run.through <= item)
    }

    pub(super) fn at(&self, item: u64) -> u64 {
        let run = self.run_of(item);
        self.0[run].start + (item - self.items_before(run))
    }

    pub(super) fn before(&self, position: u64) -> u64 {
        let Some(run) = self.0.partition_point(|run| run.start < position).checked_sub(1) else {
            return 0;
        };
        let Run { start, through } = self.0[run];
        through.min(self.items_before(run).saturating_add(position - start))
    }

    /// Visits the start and the length of each run of these items.
    #[inline]
    pub(crate) fn walk(&self, items: Range<u64>, mut visit: impl FnMut(u64, u64)) {
        if items.is_empty() {
            return;
        }
        let first = self.run_of(items.start);
        let (mut item, mut skip) = (items.start, items.start - self.items_before(first));
        for run in &self.0[first..] {
            visit(run.start + skip, run.through.min(items.end) - item);
            if run.through >= items.end {
                break;
            }
            (item, skip) = (run.through, 0);
        }
    }

    /// Writes the runs of some ascending, disjoint ranges of items, as lengths and gaps. Short
    /// runs take two bytes each.
    pub(crate) fn encode(&self, parts: &[Range<u64>], out: &mut Writer) {
        let mut end = 0;
        for part in parts {
            self.walk(part.clone(), |start, len| {
                out.number(len).number(start - end);
                end = start + len;
            });
        }
        out.number(0);
    }

    pub(crate) fn decode(input: &mut Reader<'_>) -> Option<Self> {
        let (mut runs, mut end) = (Self::default(), 0_u64);
        while let len @ 1.. = input.number()? {
            let start = end.checked_add(input.number()?)?;
            end = start.checked_add(len)?;
            runs.push(start, len);
        }
        Some(runs)
    }
}
