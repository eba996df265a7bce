//! Irregular patterns: a list of runs.

use std::ops::Range;
use std::sync::OnceLock;

use pinc_comm::internal::{Reader, Writer};

use crate::{Result, memory};

/// A processor cannot foresee where each of many short runs ends, and guessing wrong costs as much
/// as moving about this many values one by one.
const SHORT: u64 = 12;

#[derive(Clone, Copy, Debug)]
struct Run {
    start: u64,
    /// The items in this run and all before it.
    through: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Runs {
    runs: Vec<Run>,
    spelled_out: OnceLock<Option<Box<[u32]>>>,
}

impl Runs {
    /// From the start and the length of each.
    pub(crate) fn collect(given: impl IntoIterator<Item = (u64, u64)>) -> Result<Self> {
        let mut runs = Self::default();
        given.into_iter().try_for_each(|(start, len)| runs.try_push(start, len))?;
        runs.runs.shrink_to_fit();
        Ok(runs)
    }

    /// An empty list, with room for `count` runs.
    pub(super) fn with_room(count: usize) -> Result<Self> {
        let mut runs = Self::default();
        memory::reserve(&mut runs.runs, count, "runs").map(|()| runs)
    }

    /// [`push`](Self::push), unless memory is short.
    #[inline]
    pub(crate) fn try_push(&mut self, start: u64, len: u64) -> Result<()> {
        memory::reserve(&mut self.runs, 1, "runs").map(|()| self.push(start, len))
    }

    /// Appends a run, or lengthens the last one if this continues it.
    #[inline]
    pub(crate) fn push(&mut self, start: u64, len: u64) {
        let (items, count) = (self.len(), self.runs.len());
        if count > 0 && self.runs[count - 1].start + (items - self.items_before(count - 1)) == start
        {
            self.runs[count - 1].through += len;
        } else if len > 0 {
            self.runs.push(Run { start, through: items + len });
        }
    }

    #[inline]
    fn items_before(&self, run: usize) -> u64 {
        run.checked_sub(1).map_or(0, |previous| self.runs[previous].through)
    }

    #[inline]
    pub(super) fn len(&self) -> u64 {
        self.items_before(self.runs.len())
    }

    pub(crate) fn run_count(&self) -> u64 {
        self.runs.len() as u64
    }

    /// The bytes of memory that it holds, [spelled out](Self::spelled_out) if it may come to that.
    pub(super) fn size(&self) -> usize {
        size_of_val(&*self.runs) + if self.are_short() { 4 * self.len() as usize } else { 0 }
    }

    fn are_short(&self) -> bool {
        self.run_count() > 1 && self.len() / self.run_count() < SHORT
    }

    fn run_of(&self, item: u64) -> usize {
        self.runs.partition_point(|run| run.through <= item)
    }

    pub(super) fn at(&self, item: u64) -> u64 {
        let run = self.run_of(item);
        self.runs[run].start + (item - self.items_before(run))
    }

    pub(super) fn before(&self, position: u64) -> u64 {
        let Some(run) = self.runs.partition_point(|run| run.start < position).checked_sub(1) else {
            return 0;
        };
        let Run { start, through } = self.runs[run];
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
        for run in &self.runs[first..] {
            visit(run.start + skip, run.through.min(items.end) - item);
            if run.through >= items.end {
                break;
            }
            (item, skip) = (run.through, 0);
        }
    }

    /// The position of each item, if the runs are so short that this is the faster way, and memory
    /// holds them. It is worked out once, and no run may be pushed afterwards.
    pub(crate) fn spelled_out(&self) -> Option<&[u32]> {
        let spell = || {
            let mut positions = Vec::new();
            positions.try_reserve_exact(self.len() as usize).ok()?;
            self.walk(0..self.len(), |start, len| {
                positions.extend(start as u32..(start + len) as u32)
            });
            Some(positions.into())
        };
        let suits = || {
            let is_near = |run: &Run| run.start.saturating_add(self.len()) <= u32::MAX.into();
            self.are_short() && self.runs.iter().all(is_near)
        };
        self.spelled_out.get_or_init(|| suits().then(spell)?).as_deref()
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
        runs.runs.shrink_to_fit();
        Some(runs)
    }
}
