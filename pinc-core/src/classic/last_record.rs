//! What one rank has written of the last record.

use std::ops::Range;

use crate::format::Header;
use crate::plan::Direction;
use crate::request::Request;
use crate::transfer::Placed;

/// The values written to the last record, by variable. What is written twice counts twice.
#[derive(Debug, Default)]
pub(super) struct LastRecord {
    /// The number of records, including the last.
    pub(super) records: u64,
    pub(super) bytes: u64,
    values: Vec<u64>,
    /// The variables that have any.
    touched: Vec<usize>,
}

impl LastRecord {
    pub(super) fn clear(&mut self) {
        self.touched.drain(..).for_each(|var| self.values[var] = 0);
        self.bytes = 0;
    }

    /// Adds `puts`, after which the file has `records`.
    pub(super) fn add(&mut self, header: &Header, records: u64, puts: &[Placed<'_>]) {
        if records != self.records {
            self.clear();
            self.records = records;
        }
        let Some(last) = records.checked_sub(1) else { return };
        let start = header.sections.record_begin + last * header.sections.record_size;
        for Placed { request: Request { var, .. }, footprint } in
            puts.iter().filter(|it| header.vars[it.var].is_record)
        {
            let Range { start: first, end } = footprint.bytes();
            let values = match first >= start {
                true => footprint.len(),
                false => footprint.values_in(start..end, Direction::Read).count() as u64,
            };
            if values > 0 {
                self.values.resize(self.values.len().max(var + 1), 0);
                self.touched.extend((self.values[*var] == 0).then_some(*var));
                self.values[*var] = self.values[*var].saturating_add(values);
                self.bytes = self.bytes.saturating_add(values * footprint.size());
            }
        }
    }

    /// The values written to `var`, if the file has `records`.
    pub(super) fn of(&self, records: u64, var: usize) -> u64 {
        self.values.get(var).copied().filter(|_| records == self.records).unwrap_or(0)
    }

    /// Whether this rank has written all of each variable that it has written any of.
    pub(super) fn is_unshared(&self, header: &Header) -> bool {
        self.bytes > 0
            && self.touched.iter().all(|&var| self.values[var] >= header.vars[var].values)
    }
}
