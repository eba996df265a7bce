//! Which way a collective call goes. Every rank decides from the same few numbers.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{Footprint, Tuning};
use crate::hints::Strategy;

/// Up to this many bytes, the steps of a call cost more than its data.
const TINY: u64 = 64 << 10;

/// The requests of some ranks, in a form that an allreduce can merge.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Summary {
    start: u64,
    end: u64,
    pub(crate) bytes: u64,
    runs: u64,
    /// The bytes that the ranks would read, if each read the short gaps between its runs too.
    spans: u64,
    /// Nonzero unless each rank's extent ends before the next one's starts.
    interleaved: u64,
}

impl Summary {
    /// One rank's requests.
    pub(crate) fn of<'a>(footprints: impl Iterator<Item = &'a Footprint>) -> Self {
        let one = |footprint: &Footprint| {
            let (Range { start, end }, runs) = (footprint.bytes(), footprint.run_count());
            let bytes = footprint.len() * footprint.size();
            Self { start, end, bytes, runs, spans: footprint.sieved(), interleaved: 0 }
        };
        let all = footprints.map(one).fold(Self::default(), Self::merge);
        // Thin record variables that are all written leave no gap between each other.
        let runs = if all.bytes == all.end - all.start { all.runs.min(1) } else { all.runs };
        Self { runs, spans: all.spans.min(all.end - all.start), interleaved: 0, ..all }
    }

    /// Adds the requests of the ranks that come `next`.
    pub(crate) fn merge(self, next: Self) -> Self {
        if self.bytes == 0 || next.bytes == 0 {
            return if self.bytes == 0 { next } else { self };
        }
        Self {
            start: self.start.min(next.start),
            end: self.end.max(next.end),
            bytes: self.bytes.saturating_add(next.bytes),
            runs: self.runs.saturating_add(next.runs),
            spans: self.spans.saturating_add(next.spans),
            interleaved: self.interleaved | next.interleaved | u64::from(self.end > next.start),
        }
    }

    pub(crate) fn extent(&self) -> Range<u64> {
        self.start..self.end
    }

    pub(crate) fn is_interleaved(&self) -> bool {
        self.interleaved != 0
    }

    /// Whether the bytes are enough to fill nearly all of the extent.
    pub(crate) fn is_dense(&self) -> bool {
        self.bytes >= (self.end - self.start) / 8 * 7
    }

    /// Whether nearly all blocks of the extent are likely to be written, as the gaps are few or short.
    pub(crate) fn fills_blocks(&self) -> bool {
        let extent = self.end - self.start;
        self.is_dense() || self.bytes >= extent / 3 * 2 && extent / self.runs.max(1) < 512
    }

    fn has_long_runs(&self, tuning: &Tuning) -> bool {
        self.bytes / self.runs.max(1) >= tuning.long_run
    }
}

impl Strategy {
    /// The most bytes, descriptions included, that are gathered to one rank.
    pub(crate) fn gather_limit(tuning: &Tuning, ranks: usize) -> u64 {
        const MOST: u64 = 4 << 20;
        match tuning.strategy {
            Some(Self::Gather) => MOST,
            None | Some(Self::Sieve) if ranks > 1 => (256 * ranks as u64).clamp(TINY, MOST),
            _ => 0,
        }
    }

    /// `Direct` is provisional: ranks that overlap fall back to two-phase.
    pub(crate) fn for_writing(all: &Summary, payloads: u64, tuning: &Tuning, ranks: usize) -> Self {
        match tuning.strategy {
            _ if payloads <= Self::gather_limit(tuning, ranks) => Self::Gather,
            _ if tuning.write_unit > 1 => Self::TwoPhase,
            Some(Self::Direct) => Self::Direct,
            Some(Self::TwoPhase | Self::Gather) => Self::TwoPhase,
            // Each rank would take locks on every server.
            _ if tuning.servers > 0 => Self::TwoPhase,
            _ if ranks == 1 || all.has_long_runs(tuning) => Self::Direct,
            // Each rank can patch its own stretch, as where thin record variables have padding.
            _ if tuning.one_host
                && !all.is_interleaved()
                && all.bytes >= (all.end - all.start) / 4 =>
            {
                Self::Direct
            }
            _ => Self::TwoPhase,
        }
    }

    /// Whether a rank reads its `own` requests at once, and comes to the call with them done.
    pub(crate) fn reads_first(own: &Summary, tuning: &Tuning) -> bool {
        let cost =
            own.spans.min(own.runs.saturating_mul(tuning.call_cost).saturating_add(own.bytes));
        tuning.strategy.map_or(cost <= TINY, |strategy| strategy == Self::Gather)
    }

    pub(crate) fn for_reading(all: &Summary, tuning: &Tuning, ranks: usize) -> Self {
        // A byte that goes through an aggregator is copied about this many times as often as one
        // that is read from the page cache.
        const DETOUR: u64 = 5;
        let extent = all.end - all.start;
        let shared = !tuning.one_host && all.bytes / 2 > extent;
        match tuning.strategy {
            Some(strategy) => strategy,
            None if all.has_long_runs(tuning) && !shared => Self::Direct,
            None if ranks == 1 => Self::Sieve,
            // Shared windows cost no detour, but the ranks have to agree on a plan.
            None if tuning.shares_memory && all.spans > extent + (2 * extent).max(1 << 20) => {
                Self::TwoPhase
            }
            None if tuning.one_host && all.spans / DETOUR <= all.bytes.max(extent) => Self::Sieve,
            None => Self::TwoPhase,
        }
    }
}
