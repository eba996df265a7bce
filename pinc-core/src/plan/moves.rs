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
    pub(crate) fn reach(&self, len: u64) -> u64 {
        let reach = |it: &Move| {
            let last = len.saturating_sub(it.from).min(it.len * it.count).checked_sub(1)?;
            Some(it.to + last / it.len * it.stride + last % it.len + 1)
        };
        self.0.iter().filter_map(reach).max().unwrap_or(0)
    }

    /// The parts of the new file that data goes to.
    pub(crate) fn destinations(&self) -> impl Iterator<Item = Range<u64>> {
        self.0
            .iter()
            .filter(|it| it.count > 0)
            .map(|it| it.to..it.to + (it.count - 1) * it.stride + it.len)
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
