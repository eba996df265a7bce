//! Which aggregator owns a window, and in which round it gets to it.
//!
//! The windows that hold any data are dealt out in file order, an equal block to each
//! aggregator. So holes unbalance no one, and ranks that hold slabs mostly keep their own data.

use std::ops::Range;
use std::sync::Arc;

use super::{Direction, Footprint};
use crate::selection::{Pattern, Runs};

#[derive(Clone, Debug)]
pub(crate) struct Domains {
    /// The bytes of a window.
    window: u64,
    /// The numbers of the windows that are dealt out.
    active: Pattern,
    rounds: u64,
}

impl Domains {
    /// All windows that meet `bytes`.
    pub(crate) fn dense(bytes: Range<u64>, window: u64, aggregators: usize) -> Self {
        let active = Pattern::contiguous(bytes.start / window..bytes.end.div_ceil(window));
        Self::new(active, window, aggregators)
    }

    /// For a rank that moves its own bytes.
    pub(crate) fn solo(window: u64) -> Self {
        Self::dense(0..1 << 63, window, 1)
    }

    fn new(active: Pattern, window: u64, aggregators: usize) -> Self {
        Self { window, rounds: active.len().div_ceil(aggregators as u64).max(1), active }
    }

    pub(crate) fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The place, among the active ones, of the window that holds `offset`.
    fn turn(&self, offset: u64) -> u64 {
        self.active.before(offset / self.window)
    }

    pub(super) fn round_at(&self, offset: u64) -> u64 {
        self.turn(offset) % self.rounds
    }

    pub(super) fn window_at(&self, offset: u64) -> Range<u64> {
        let start = offset - offset % self.window;
        start..start + self.window
    }

    /// The aggregators that may own some of `bytes`.
    pub(crate) fn owners(&self, bytes: Range<u64>) -> Range<usize> {
        let owner = |offset| (self.turn(offset) / self.rounds) as usize;
        if bytes.is_empty() { 0..0 } else { owner(bytes.start)..owner(bytes.end - 1) + 1 }
    }

    /// From the start of an aggregator's first window to the end of its last.
    pub(crate) fn domain(&self, aggregator: usize) -> Range<u64> {
        let first = aggregator as u64 * self.rounds;
        let end = self.active.len().min(first + self.rounds);
        if first >= end {
            return 0..0;
        }
        self.active.at(first) * self.window..(self.active.at(end - 1) + 1) * self.window
    }
}

/// The windows that hold data, as bits that ranks can merge with an OR. In a very long extent,
/// one bit stands for several windows.
#[derive(Debug)]
pub(crate) struct Activity {
    pub(crate) bits: Vec<u8>,
    window: u64,
    /// The bytes that a bit stands for, and the number of the first such cell in the file.
    cell: u64,
    first: u64,
}

impl Activity {
    const MOST_BITS: u64 = 1 << 16;

    pub(crate) fn new(extent: Range<u64>, window: u64) -> Self {
        let cell = window * ((extent.end - extent.start) / window / Self::MOST_BITS + 1);
        let first = extent.start / cell;
        let bits = vec![0; (extent.end.div_ceil(cell) - first).div_ceil(8) as usize];
        Self { bits, window, cell, first }
    }

    pub(crate) fn mark(&mut self, footprint: &Footprint) {
        let mut rest = footprint.bytes();
        while let Some(offset) = footprint.first_in(rest.clone(), Direction::Write) {
            let bit = offset / self.cell - self.first;
            self.bits[(bit / 8) as usize] |= 1 << (bit % 8);
            rest.start = (offset / self.cell + 1) * self.cell;
        }
    }

    pub(crate) fn deal(&self, aggregators: usize) -> Domains {
        let (mut active, windows) = (Runs::default(), self.cell / self.window);
        for bit in 0..self.bits.len() * 8 {
            if self.bits[bit / 8] & (1 << (bit % 8)) != 0 {
                active.push((self.first + bit as u64) * windows, windows);
            }
        }
        Domains::new(Pattern::List(Arc::new(active), 0), self.window, aggregators)
    }
}
