//! The writes of one rank that have failed, and so keep records from being counted.

use std::ops::Range;

use crate::Error;
use crate::format::Header;
use crate::request::Request;
use crate::transfer::Placed;

/// A failed write to records that are not counted yet.
#[derive(Debug)]
struct Gap {
    var: usize,
    bytes: Range<u64>,
    values: u64,
    record: u64,
}

impl Gap {
    fn is_closed_by(&self, put: &Placed<'_>) -> bool {
        let (bytes, values) = (put.footprint.bytes(), put.footprint.len());
        let is_whole = put.footprint.run_count() == 1 || put.footprint.is_one_run();
        put.var == self.var
            && (bytes == self.bytes && values >= self.values
                || is_whole && bytes.start <= self.bytes.start && self.bytes.end <= bytes.end)
    }
}

/// No record is counted from the first of these on, until that write has been made again.
#[derive(Debug, Default)]
pub(super) struct Gaps {
    open: Vec<Gap>,
    /// The first record of those that are no longer remembered, and so stay.
    forgotten: Option<u64>,
    pub(super) cause: Option<Error>,
}

impl Gaps {
    const MOST: usize = 1024;

    /// Records that `puts` have failed, in a file that has `counted` records.
    pub(super) fn open(&mut self, header: &Header, counted: u64, puts: &[Placed<'_>], why: &Error) {
        self.close(puts);
        let sections = &header.sections;
        for Placed { request: Request { var, .. }, footprint } in
            puts.iter().filter(|it| header.vars[it.var].is_record)
        {
            let (bytes, values) = (footprint.bytes(), footprint.len());
            if sections.records_begun(bytes.end) <= counted {
                continue;
            }
            let record = (sections.records_begun(bytes.start + 1) - 1).max(counted);
            match self.open.len() < Self::MOST {
                true => self.open.push(Gap { var: *var, bytes, values, record }),
                false => self.forgotten = Some(self.forgotten.map_or(record, |it| it.min(record))),
            }
        }
        if !puts.is_empty() || self.cause.is_none() {
            self.cause = Some(why.clone());
        }
    }

    pub(super) fn close(&mut self, puts: &[Placed<'_>]) {
        self.open.retain(|gap| !puts.iter().any(|put| gap.is_closed_by(put)));
    }

    /// These records and all later ones have been dropped.
    pub(super) fn forget_from(&mut self, record: u64) {
        self.open.retain(|gap| gap.record < record);
        self.forgotten.take_if(|first| *first >= record);
    }

    /// The first record with a gap, once `puts` have succeeded.
    pub(super) fn first(&self, puts: &[Placed<'_>]) -> Option<u64> {
        let left = self.open.iter().filter(|gap| !puts.iter().any(|put| gap.is_closed_by(put)));
        left.map(|gap| gap.record).chain(self.forgotten).min()
    }

    /// Follows the records to their new place.
    pub(super) fn follow(&mut self, old: &Header, new: &Header) {
        for Gap { var, bytes, .. } in &mut self.open {
            let (from, to) = (old.vars[*var].begin, new.vars[*var].begin);
            let moved = |offset: u64| {
                let (size, new_size) = (old.sections.record_size, new.sections.record_size);
                to + (offset - from) / size * new_size + (offset - from) % size
            };
            *bytes = moved(bytes.start)..moved(bytes.end - 1) + 1;
        }
    }
}
