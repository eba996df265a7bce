//! The records that a file has, by its `numrecs` and by its length.

use super::Header;
use crate::error::{Result, ensure};

impl Header {
    /// The most records that the file can grow to.
    pub(crate) fn most_records(&self) -> u64 {
        self.largest_count().min(self.sections.most_records())
    }

    /// Other writers use all 32 bits of a count. All ones would mean streaming.
    fn largest_count(&self) -> u64 {
        self.format.largest_count().max(if self.is_copy { u64::from(u32::MAX - 1) } else { 0 })
    }

    /// A `numrecs` of all ones means streaming: as many records as there are.
    pub(crate) fn is_streaming(&self, numrecs: u64) -> bool {
        numrecs == u64::MAX >> (64 - 8 * self.format.count_size())
    }

    /// The whole records in a file of `file_len` bytes, though the last may lack its padding.
    pub(crate) fn records_within(&self, file_len: u64) -> u64 {
        let sections = &self.sections;
        let last = self.vars.iter().filter(|var| var.is_record).max_by_key(|var| var.begin);
        let padding = last.map_or(0, |last| {
            sections.record_size.min(last.padded_size()).saturating_sub(last.size())
        });
        let stored = (file_len + padding).saturating_sub(sections.record_begin);
        stored.checked_div(sections.record_size).unwrap_or(0)
    }

    /// The records of a file of `file_len` bytes.
    pub(super) fn count_records(&self, numrecs: u64, file_len: u64) -> Result<u64> {
        if self.is_streaming(numrecs) {
            return Ok(self.records_within(file_len));
        }
        let fits = numrecs <= self.sections.most_records();
        ensure!(fits, Damaged, "the header is damaged: no file can hold {numrecs} records");
        Ok(numrecs)
    }
}
