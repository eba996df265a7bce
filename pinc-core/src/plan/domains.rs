//! Which aggregator owns a window, and in which round it gets to it.
//!
//! The file is cut into *cells*, and only those that hold data are dealt out. So holes cost no
//! rounds, and unbalance no one.
//!
//! Mostly a cell is one window, and each aggregator gets an equal block of them, in file order.
//! Ranks that hold slabs then keep most of their own data.
//!
//! Striped servers lock for each host by themselves. There a window is a stripe, and a cell is what
//! all aggregators do in one round. They take its stripes cyclically, so that each server hears
//! from one of them (Liao and Choudhary, "Dynamically Adapting File Domain Partitioning Methods for
//! Collective I/O Based on Underlying Parallel File System Locking Protocols", 2008).

use std::ops::Range;
use std::sync::Arc;

use super::{Direction, Footprint};
use crate::selection::{Pattern, Runs};

/// The bytes of a cell and of a window.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub(crate) cell: u64,
    pub(super) window: u64,
    pub(super) cycle: Option<Cycle>,
}

impl Grid {
    pub(super) fn plain(window: u64) -> Self {
        Self { cell: window, window, cycle: None }
    }
}

/// Stripe `s` belongs to the aggregator `s % period % aggregators`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cycle {
    /// A multiple of the servers.
    pub(super) period: u64,
    pub(super) aggregators: u64,
}

impl Cycle {
    /// The first stripe of `owner` from `stripe` on.
    fn next(self, owner: u64, stripe: u64) -> u64 {
        let place = stripe % self.period;
        let own = owner + place.saturating_sub(owner).next_multiple_of(self.aggregators);
        stripe - place + if own < self.period { own } else { self.period + owner }
    }
}

/// One aggregator's part of the file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Domain {
    /// From its first window to its last, or what is still to come of that.
    pub(super) bytes: Range<u64>,
    /// If only some windows of those are its own: their size, the cycle, and its place there.
    cyclic: Option<(u64, Cycle, u64)>,
}

impl Domain {
    pub(super) fn all_of(bytes: Range<u64>) -> Self {
        Self { bytes, cyclic: None }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Drops all before the first byte of `footprint` in this domain, and gives that.
    pub(super) fn seek(&mut self, footprint: &Footprint, direction: Direction) -> Option<u64> {
        loop {
            let offset = footprint.first_in(self.bytes.clone(), direction)?;
            let own = |(window, cycle, owner): (u64, Cycle, u64)| {
                offset.max(cycle.next(owner, offset / window).saturating_mul(window))
            };
            self.bytes.start = self.cyclic.map_or(offset, own);
            if self.bytes.start == offset {
                return Some(offset);
            }
        }
    }

    /// The values of `footprint` in this domain.
    pub(super) fn values(
        mut self,
        footprint: &Footprint,
        direction: Direction,
    ) -> impl Iterator<Item = Range<u64>> {
        std::iter::from_fn(move || {
            let start = self.seek(footprint, direction)?;
            let end =
                self.cyclic.map_or(self.bytes.end, |(window, ..)| (start / window + 1) * window);
            self.bytes.start = end;
            Some(footprint.values_in(start..end, direction))
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Domains {
    grid: Grid,
    /// The numbers of the cells that are dealt out.
    active: Pattern,
    rounds: u64,
}

impl Domains {
    /// All cells that meet `bytes`.
    pub(crate) fn dense(bytes: Range<u64>, grid: Grid, aggregators: usize) -> Self {
        let active = Pattern::contiguous(bytes.start / grid.cell..bytes.end.div_ceil(grid.cell));
        Self::new(active, grid, aggregators)
    }

    /// For a rank that moves its own bytes.
    pub(crate) fn solo(window: u64) -> Self {
        Self::dense(0..1 << 63, Grid::plain(window), 1)
    }

    fn new(active: Pattern, grid: Grid, aggregators: usize) -> Self {
        let side_by_side = if grid.cycle.is_some() { 1 } else { aggregators as u64 };
        Self { grid, rounds: active.len().div_ceil(side_by_side).max(1), active }
    }

    pub(crate) fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The place, among the active ones, of the cell that holds `offset`.
    fn turn(&self, offset: u64) -> u64 {
        self.active.before(offset / self.grid.cell)
    }

    pub(super) fn round_at(&self, offset: u64) -> u64 {
        self.turn(offset) % self.rounds
    }

    pub(super) fn window_at(&self, offset: u64) -> Range<u64> {
        let start = offset - offset % self.grid.window;
        start..start + self.grid.window
    }

    /// The aggregators that may own some of `bytes`.
    pub(crate) fn owners(&self, bytes: Range<u64>) -> Range<usize> {
        if bytes.is_empty() {
            return 0..0;
        }
        let [first, last] = match self.grid.cycle {
            None => [bytes.start, bytes.end - 1].map(|offset| self.turn(offset) / self.rounds),
            Some(Cycle { period, aggregators }) => {
                let [first, last] = [bytes.start, bytes.end - 1].map(|it| it / self.grid.window);
                if first == last { [first % period % aggregators; 2] } else { [0, aggregators - 1] }
            }
        };
        first as usize..last as usize + 1
    }

    pub(crate) fn domain(&self, aggregator: usize) -> Domain {
        let Grid { cell, window, cycle } = self.grid;
        let first = if cycle.is_some() { 0 } else { aggregator as u64 * self.rounds };
        let end = self.active.len().min(first + self.rounds);
        if first >= end {
            return Domain::default();
        }
        Domain {
            bytes: self.active.at(first) * cell..(self.active.at(end - 1) + 1) * cell,
            cyclic: cycle.map(|cycle| (window, cycle, aggregator as u64)),
        }
    }
}

/// The cells that hold data, as bits that ranks can merge with an OR. In a very long extent, one
/// bit stands for several cells.
#[derive(Debug)]
pub(crate) struct Activity {
    pub(crate) bits: Vec<u8>,
    grid: Grid,
    /// The bytes that a bit stands for, and the number of the first such span in the file.
    span: u64,
    first: u64,
}

impl Activity {
    const MOST_BITS: u64 = 1 << 16;

    pub(crate) fn new(extent: Range<u64>, grid: Grid) -> Self {
        let span = grid.cell * ((extent.end - extent.start) / grid.cell / Self::MOST_BITS + 1);
        let first = extent.start / span;
        let bits = vec![0; (extent.end.div_ceil(span) - first).div_ceil(8) as usize];
        Self { bits, grid, span, first }
    }

    pub(crate) fn mark(&mut self, footprint: &Footprint) {
        let mut rest = footprint.bytes();
        while let Some(offset) = footprint.first_in(rest.clone(), Direction::Write) {
            let bit = offset / self.span - self.first;
            self.bits[(bit / 8) as usize] |= 1 << (bit % 8);
            rest.start = (offset / self.span + 1) * self.span;
        }
    }

    pub(crate) fn deal(&self, aggregators: usize) -> Domains {
        let (mut active, cells) = (Runs::default(), self.span / self.grid.cell);
        for bit in 0..self.bits.len() * 8 {
            if self.bits[bit / 8] & (1 << (bit % 8)) != 0 {
                active.push((self.first + bit as u64) * cells, cells);
            }
        }
        Domains::new(Pattern::List(Arc::new(active), 0), self.grid, aggregators)
    }
}
