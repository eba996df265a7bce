//! Where a file's data goes when its layout changes. Data only ever moves up.

use std::ops::Range;

use crate::format::Sections;

/// `count` blocks of `len` bytes that lie end to end at `from`, and go `stride` apart to `to`.
#[derive(Clone, Copy, Debug)]
struct Move {
    from: u64,
    to: u64,
    len: u64,
    stride: u64,
    count: u64,
}

/// The fixed variables, as one block, and the records.
#[derive(Debug)]
pub(crate) struct Moves([Move; 2]);

impl Moves {
    pub(crate) fn new(old: &Sections, new: &Sections, records: u64) -> Self {
        let (from, to, len) = (old.fixed.start, new.fixed.start, old.fixed.end - old.fixed.start);
        let fixed = Move { from, to, len, stride: len, count: u64::from(len > 0) };
        let (from, to, len) = (old.record_begin, new.record_begin, old.record_size);
        let count = if len > 0 { records } else { 0 };
        Self([fixed, Move { from, to, len, stride: new.record_size, count }])
    }

    /// The lowest offset whose contents change, if any data moves.
    pub(crate) fn first_change(&self) -> Option<u64> {
        let moves = |it: &&Move| {
            (it.count > 0 && it.from != it.to) || (it.count > 1 && it.len != it.stride)
        };
        self.0.iter().find(moves).map(|it| it.from)
    }

    /// The end of the new place of the old file's first `len` bytes.
    fn reach(&self, len: u64) -> u64 {
        let reach = |it: &Move| {
            let last = len.saturating_sub(it.from).min(it.len * it.count).checked_sub(1)?;
            Some(it.to + last / it.len * it.stride + last % it.len + 1)
        };
        self.0.iter().filter_map(reach).max().unwrap_or(0)
    }

    /// How many of the old file's first bytes go to a place before `offset`.
    fn source(&self, offset: u64) -> u64 {
        let (mut low, mut high) = (0, offset);
        while low < high {
            let middle = low + (high - low).div_ceil(2);
            (low, high) =
                if self.reach(middle) <= offset { (middle, high) } else { (low, middle - 1) };
        }
        low
    }

    /// The parts of `window` that the old file's `data` goes to. That is sorted, as is the result.
    pub(crate) fn destinations(&self, data: &[Range<u64>], window: Range<u64>) -> Vec<Range<u64>> {
        let sources = within(data, self.source(window.start)..self.source(window.end));
        let sections = self.0.iter().filter(|it| it.count > 0);
        let sections = Vec::from_iter(sections.map(|it| it.from..it.from + it.len * it.count));
        let moved = sources.flat_map(|source| within(&sections, source));
        moved.map(|it| self.reach(it.start + 1) - 1..self.reach(it.end)).collect()
    }

    /// The end of the last place before `offset` that any of `data` goes to.
    pub(crate) fn last_destination(&self, data: &[Range<u64>], offset: u64) -> Option<u64> {
        within(data, 0..self.source(offset)).next_back().map(|last| self.reach(last.end))
    }

    /// What ends up in `window`: bytes of the old file and their new offset, in file order.
    pub(crate) fn arriving(&self, window: Range<u64>) -> impl Iterator<Item = (Range<u64>, u64)> {
        self.0.iter().filter(|it| it.count > 0).flat_map(move |it| {
            let first = window.start.saturating_sub(it.to) / it.stride;
            let end = window.end.saturating_sub(it.to).div_ceil(it.stride).min(it.count);
            (first..end).filter_map(move |block| {
                let (from, to) = (it.from + block * it.len, it.to + block * it.stride);
                let (start, end) = (to.max(window.start), (to + it.len).min(window.end));
                (start < end).then(|| (from + (start - to)..from + (end - to), start))
            })
        })
    }
}

/// What these sorted ranges have in common with `bytes`.
pub(crate) fn within(
    ranges: &[Range<u64>],
    bytes: Range<u64>,
) -> impl DoubleEndedIterator<Item = Range<u64>> {
    let first = ranges.partition_point(|it| it.end <= bytes.start);
    let end = ranges.partition_point(|it| it.start < bytes.end).max(first);
    let common = move |it: &Range<u64>| it.start.max(bytes.start)..it.end.min(bytes.end);
    ranges[first..end].iter().map(common).filter(|it| !it.is_empty())
}
