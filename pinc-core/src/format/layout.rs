//! Where variables lie.
//!
//! ```text
//! | header | room | fixed variables | room | record 0 | record 1 | ...
//! ```
//!
//! Nothing here depends on the ranks or the file system, so a file's bytes do not either.

use std::ops::Range;

use super::{Format, Header, LARGEST_OFFSET, Var};
use crate::error::{Result, ensure, error};

/// The gaps that a new layout leaves. An alignment of 0 is the default one.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Spacing {
    /// Free bytes after the header, at least. By default a quarter of its size, and 1 KiB.
    pub(crate) header_room: Option<u64>,
    pub(crate) data_alignment: u64,
    /// Free bytes before the records, at least.
    pub(crate) record_room: u64,
    pub(crate) record_alignment: u64,
    /// Whether variables get the offsets that PnetCDF gives them.
    pub(crate) as_pnetcdf: bool,
}

impl Spacing {
    pub(crate) fn is_sane(&self) -> bool {
        let Self { header_room, data_alignment, record_room, record_alignment, .. } = *self;
        [header_room.unwrap_or(0), data_alignment, record_room, record_alignment]
            .iter()
            .all(|&it| it <= 1 << 40)
    }

    /// Where the data starts after a header of `len` bytes.
    fn data_start(&self, new: &Header, len: u64, old: &Header) -> u64 {
        let was = &old.sections;
        if self.as_pnetcdf {
            // Room and alignment are restored each time, even if all data has to move for it.
            let least = len.saturating_add(self.header_room.unwrap_or(0)).max(was.fixed.start);
            let only_records = new.vars.iter().all(|var| var.is_record);
            let alignment = if only_records { self.record_alignment } else { self.data_alignment };
            align(least, 0, or_default(alignment, 512))
        } else if !old.vars.is_empty() && len <= was.fixed.start {
            was.fixed.start
        } else {
            let room = self.header_room.unwrap_or((len / 4).max(1024));
            // The new header is written over all of the old one.
            align(len.max(was.header_len), room, or_default(self.data_alignment, 4096))
        }
    }

    /// Where the records start after the `fixed` variables.
    fn record_start(&self, fixed: Range<u64>, was: &Sections) -> u64 {
        let alignment = or_default(self.record_alignment, 4);
        if self.as_pnetcdf {
            let room = if fixed.is_empty() { 0 } else { self.record_room };
            align(fixed.end.saturating_add(room).max(was.record_begin), 0, alignment)
        } else if was.record_size > 0 && fixed.end <= was.record_begin {
            was.record_begin
        } else {
            align(fixed.end, self.record_room, alignment)
        }
    }
}

fn or_default(alignment: u64, default: u64) -> u64 {
    if alignment == 0 { default } else { alignment }
}

/// The parts of a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sections {
    pub(crate) header_len: u64,
    /// With the last variable's padding. It starts where the data does, even if it is empty.
    pub(crate) fixed: Range<u64>,
    pub(crate) record_begin: u64,
    /// 0 without record variables.
    pub(crate) record_size: u64,
    /// Whether all variables begin at a multiple of 4, and so have room for their padding.
    pub(crate) is_aligned: bool,
}

impl Sections {
    /// The full length of a file with this many records.
    pub(crate) fn file_len(&self, records: u64) -> u64 {
        if records == 0 { self.fixed.end } else { self.record_begin + records * self.record_size }
    }

    /// The records that a file of `len` bytes has begun.
    pub(crate) fn records_begun(&self, len: u64) -> u64 {
        let stored = len.saturating_sub(self.record_begin);
        if self.record_size == 0 { 0 } else { stored.div_ceil(self.record_size) }
    }

    /// The records that fit below the largest offset.
    pub(crate) fn most_records(&self) -> u64 {
        (LARGEST_OFFSET - self.record_begin) / self.record_size.max(1)
    }
}

fn align(offset: u64, room: u64, alignment: u64) -> u64 {
    let aligned =
        offset.saturating_add(room).checked_next_multiple_of(alignment.next_multiple_of(4));
    aligned.unwrap_or(u64::MAX)
}

impl Header {
    /// Works out the sections from the variables' offsets.
    pub(super) fn compute_sections(&mut self, header_len: u64) -> Result<()> {
        let (mut start, mut end, mut record_begin) = (None, None, None);
        let (mut record_size, mut lone, mut begins) = (0_u64, None, 0);
        let least =
            |so_far: Option<u64>, var: &Var| so_far.min(Some(var.begin)).or(Some(var.begin));
        for var in self.vars.iter() {
            begins |= var.begin;
            if var.is_record {
                lone = record_begin.is_none().then(|| var.size());
                record_begin = least(record_begin, var);
                record_size = record_size.saturating_add(var.padded_size());
            } else {
                start = least(start, var);
                end = end.max(Some(var.begin.saturating_add(var.padded_size())));
            }
        }
        // The records of a lone variable are not padded.
        let record_size = lone.unwrap_or(record_size);
        let start = start.or(record_begin).unwrap_or(header_len);
        let end = end.unwrap_or(start);
        let record_begin = record_begin.unwrap_or(end);
        let fits = end.max(record_begin.saturating_add(record_size)) <= LARGEST_OFFSET;
        ensure!(fits, TooLarge, "the variables need more than 2^63 bytes, which no format holds");
        // An unaligned record section may begin within the last padding.
        let end = if end.abs_diff(record_begin) < 4 { end.min(record_begin) } else { end };
        let is_aligned = begins % 4 == 0;
        self.sections =
            Sections { header_len, fixed: start..end, record_begin, record_size, is_aligned };
        Ok(())
    }

    /// Gives every variable its place. Those of `old`, the header in the file, stay where they
    /// are if they can, and otherwise move up together.
    pub(crate) fn lay_out(&mut self, old: &Header, spacing: &Spacing) -> Result<()> {
        self.close_gaps();
        self.offsets = None;
        let (len, was) = (self.encoded_len(), &old.sections);
        let start = spacing.data_start(self, len, old);
        let old_fixed = was.fixed.end - was.fixed.start;
        let end = self.place(old, false, (was.fixed.start, old_fixed), start);

        let record_begin = spacing.record_start(start..end, was);
        self.place(old, true, (was.record_begin, was.record_size), record_begin);
        self.check_limits()?;
        self.compute_sections(len)?;
        // PnetCDF keeps the place of records that have no variables yet, while the file is open.
        if self.sections.record_size == 0 && !self.vars.is_empty() {
            let kept = if spacing.as_pnetcdf { record_begin } else { was.record_begin };
            self.sections.record_begin = kept.clamp(self.sections.fixed.end, LARGEST_OFFSET);
        }
        Ok(())
    }

    /// Moves a section of `old_len` bytes from `old_start` to `start`, adds the new variables of
    /// its kind, and gives its end.
    fn place(&mut self, old: &Header, is_record: bool, was: (u64, u64), start: u64) -> u64 {
        let (old_start, old_len) = was;
        let mut end = start.saturating_add(old_len);
        for (index, var) in self.vars.iter_mut().enumerate() {
            if var.is_record != is_record {
                continue;
            }
            if let Some(before) = old.vars.get(index) {
                var.begin = start.saturating_add(before.begin - old_start);
            } else {
                var.begin = start.saturating_add(align(end - start, 0, 4));
                end = var.begin.saturating_add(var.padded_size());
            }
        }
        end
    }

    /// A variable may be of any size if nothing lies after it, as then no offset depends on it.
    fn check_limits(&self) -> Result<()> {
        let format = self.format;
        let (most_bytes, last_offset) = match format {
            Format::Cdf1 => (i32::MAX as u64 - 3, i32::MAX as u64),
            Format::Cdf2 => (u64::from(u32::MAX) - 3, LARGEST_OFFSET),
            _ => return Ok(()),
        };
        let last = self.vars.iter().map(|var| var.begin).max();
        let limited = self.vars.iter().filter(|var| Some(var.begin) != last && !self.is_copy);
        let oversized = |most| limited.clone().find(|var| var.size() > most);
        let cure = if oversized(u64::from(u32::MAX) - 3).is_none() { "CDF-2" } else { "CDF-5" };
        if let Some(var) = oversized(most_bytes) {
            let (name, size) = (&var.name, var.size());
            let each = if var.is_record { " a record" } else { "" };
            return Err(error!(
                TooLarge,
                "{name} has {size} bytes{each}, but {format} allows {most_bytes} for any variable \
                 but the last; {cure} holds it"
            ));
        }
        for Var { name, begin, .. } in self.vars.iter() {
            ensure!(
                *begin <= last_offset,
                TooLarge,
                "{name} would begin at byte {begin}, but offsets in {format} end at {last_offset}; \
                 {cure} holds it"
            );
        }
        Ok(())
    }
}
