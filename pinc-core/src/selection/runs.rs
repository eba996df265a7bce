//! Irregular patterns: a list of runs.

use std::ops::Range;
use std::sync::OnceLock;

use pinc_comm::internal::{Reader, Writer};

use crate::{Result, memory};

/// A list is expanded if its runs average fewer values than this. The end of each short run is a
/// mispredicted branch, which costs as much as moving about this many single values.
const SHORT: u64 = 12;

#[derive(Clone, Copy, Debug)]
struct Run {
    start: u64,
    /// The items in this run and all before it.
    through: u64,
}

/// The upper 32 bits of both numbers of a run, for all runs from `first` on.
#[derive(Clone, Copy, Debug)]
struct High {
    first: usize,
    halves: [u32; 2],
}

/// A run takes 8 bytes: the upper halves of its two numbers seldom change, and are kept apart.
#[derive(Debug, Default)]
pub(crate) struct Runs {
    low: Vec<[u32; 2]>,
    high: Vec<High>,
    /// The items, and the position after the last.
    len: u64,
    end: u64,
    expanded: OnceLock<Option<Box<[u32]>>>,
}

impl Runs {
    /// From the start and the length of each.
    pub(crate) fn collect(given: impl IntoIterator<Item = (u64, u64)>) -> Result<Self> {
        let mut runs = Self::default();
        given.into_iter().try_for_each(|(start, len)| runs.try_push(start, len))?;
        runs.low.shrink_to_fit();
        Ok(runs)
    }

    /// An empty list, with room for `count` runs.
    pub(super) fn with_room(count: usize) -> Result<Self> {
        let mut runs = Self::default();
        memory::reserve(&mut runs.low, count, "runs").map(|()| runs)
    }

    /// [`push`](Self::push), unless memory is short.
    #[inline]
    pub(crate) fn try_push(&mut self, start: u64, len: u64) -> Result<()> {
        memory::reserve(&mut self.low, 1, "runs").map(|()| self.push(start, len))
    }

    /// Appends a run, or lengthens the last one if this continues it.
    #[inline]
    pub(crate) fn push(&mut self, mut start: u64, len: u64) {
        if len == 0 {
            return;
        }
        let continues = start == self.end && self.len > 0;
        (self.len, self.end) = (self.len + len, start.wrapping_add(len));
        if continues {
            start = self.get(self.low.len() - 1).start;
            self.low.pop();
            self.high.pop_if(|it| it.first == self.low.len());
        }
        let halves = [start, self.len].map(|number| (number >> 32) as u32);
        if halves != self.high.last().map_or([0; 2], |it| it.halves) {
            self.high.push(High { first: self.low.len(), halves });
        }
        self.low.push([start as u32, self.len as u32]);
    }

    #[inline]
    fn get(&self, run: usize) -> Run {
        let [start, through] = self.low[run].map(u64::from);
        if self.high.is_empty() {
            return Run { start, through };
        }
        let high = self.high[..self.high.partition_point(|it| it.first <= run)].last();
        let [above_start, above_through] = high.map_or([0; 2], |it| it.halves).map(u64::from);
        Run { start: above_start << 32 | start, through: above_through << 32 | through }
    }

    /// The number of leading runs for which `such` holds, by binary search.
    #[inline]
    fn count_while(&self, such: impl Fn(Run) -> bool) -> usize {
        let (mut first, mut count) = (0, self.low.len());
        while count > 1 {
            let middle = first + count / 2;
            first = std::hint::select_unpredictable(such(self.get(middle)), middle, first);
            count -= count / 2;
        }
        first + usize::from(count > 0 && such(self.get(first)))
    }

    #[inline]
    fn items_before(&self, run: usize) -> u64 {
        run.checked_sub(1).map_or(0, |previous| self.get(previous).through)
    }

    #[inline]
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(crate) fn run_count(&self) -> u64 {
        self.low.len() as u64
    }

    /// The bytes of memory that it holds, including those that [`expanded`](Self::expanded) may
    /// add.
    pub(super) fn size(&self) -> usize {
        size_of_val(&*self.low) + size_of_val(&*self.high) + self.expanded_size()
    }

    fn expanded_size(&self) -> usize {
        if self.are_short() { 4 * self.len as usize } else { 0 }
    }

    /// Takes the bytes of the expansion from `budget`. If they do not fit, the list is never
    /// expanded.
    pub(crate) fn limit_expansion(&self, budget: &mut usize) {
        match budget.checked_sub(self.expanded_size()) {
            Some(rest) => *budget = rest,
            None => _ = self.expanded.set(None),
        }
    }

    fn are_short(&self) -> bool {
        self.run_count() > 1 && self.len() / self.run_count() < SHORT
    }

    fn run_of(&self, item: u64) -> usize {
        self.count_while(|run| run.through <= item)
    }

    pub(super) fn at(&self, item: u64) -> u64 {
        let run = self.run_of(item);
        self.get(run).start + (item - self.items_before(run))
    }

    pub(super) fn before(&self, position: u64) -> u64 {
        let Some(run) = self.count_while(|run| run.start < position).checked_sub(1) else {
            return 0;
        };
        let Run { start, through } = self.get(run);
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
        for run in (first..self.low.len()).map(|run| self.get(run)) {
            visit(run.start + skip, run.through.min(items.end) - item);
            if run.through >= items.end {
                break;
            }
            (item, skip) = (run.through, 0);
        }
    }

    /// The position of each item, if the runs are so short that this is the faster way, and memory
    /// holds them. It is worked out once, and no run may be pushed afterwards.
    pub(crate) fn expanded(&self) -> Option<&[u32]> {
        let expand = || {
            let mut positions = Vec::new();
            positions.try_reserve_exact(self.len() as usize).ok()?;
            self.walk(0..self.len(), |start, len| {
                positions.extend(start as u32..(start + len) as u32)
            });
            Some(positions.into())
        };
        let suits = || {
            let is_near = |&[start, _]: &[u32; 2]| u64::from(start) + self.len <= u32::MAX.into();
            self.are_short() && self.high.is_empty() && self.low.iter().all(is_near)
        };
        self.expanded.get_or_init(|| suits().then(expand)?).as_deref()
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
        runs.low.shrink_to_fit();
        Some(runs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_beyond_32_bits_keep_their_upper_halves() {
        let given = [
            (5, 2),
            (7, 1 << 32),
            (3 << 32, 1),
            ((3 << 32) + 1, 5 << 32),
            (9 << 32, 3),
            (1 << 60, 1),
        ];
        let (runs, mut walked) = (Runs::collect(given).unwrap(), Vec::new());
        runs.walk(0..runs.len(), |start, len| walked.push((start, len)));
        assert_eq!(walked, [(5, (1 << 32) + 2), (3 << 32, (5 << 32) + 1), given[4], given[5]]);
        for position in [5, 1 << 32, 3 << 32, 8 << 32, (9 << 32) + 2, 1 << 60] {
            assert_eq!(runs.at(runs.before(position)), position);
        }
    }
}
