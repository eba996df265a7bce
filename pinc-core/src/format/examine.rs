//! Finds all faults of a file, for `pinc check`. Opening a file stops at the first one.

use std::fmt::Display;
use std::ops::Range;

use super::decode::{Fetch, Trace, parse};
use super::encode::NUMRECS_OFFSET;
use super::verify::end;
use super::{Format, Header, Var};
use crate::Result;

/// What a file's header and length show.
#[derive(Debug, Default)]
pub struct Examination {
    /// The format, if the header can be read.
    pub format: Option<Format>,
    /// What keeps values from being read, records that are not counted included.
    pub damage: Vec<Finding>,
    /// What is odd, but harmless.
    pub notes: Vec<Finding>,
    /// What mends all the damage, if anything does.
    pub repair: Option<Repair>,
    /// Whether a change has left its journal. Opening the file for writing finishes that.
    pub is_interrupted: bool,
}

/// One fault or oddity.
#[derive(Debug)]
pub struct Finding {
    /// The byte of the file that it concerns. In netCDF-4, the message names that.
    pub offset: Option<u64>,
    /// What is the matter there.
    pub message: String,
}

/// A corrected record count.
#[derive(Debug, PartialEq, Eq)]
pub struct Repair {
    /// The records that the header counts.
    pub counted: u64,
    /// The records that the file is long enough for.
    pub whole: u64,
    /// Where the count lies.
    pub offset: u64,
    /// The new count, as it is stored.
    pub bytes: Vec<u8>,
}

impl Finding {
    pub(crate) fn new(offset: u64, message: impl Display) -> Self {
        Self { offset: Some(offset), message: message.to_string() }
    }
}

/// Some writers pad a file with up to this many zeros.
const LONGEST_PADDING: u64 = 1 << 20;

/// Examines a file. It fails if that cannot be read, or is in another format. `repeats` tells
/// whether some bytes of the file are one value over and over.
pub(crate) fn examine(
    length: impl Fn() -> Result<u64>,
    fetch: Fetch<'_>,
    repeats: impl Fn(Range<u64>, &[u8]) -> Result<bool>,
) -> Result<Examination> {
    let (mut found, mut trace) = (Examination::default(), Trace::default());
    let parsed = parse(&mut Vec::new(), length()?, fetch, Some(&mut trace));
    if let Some((offset, what)) = trace.damage {
        found.damage.push(Finding::new(offset, what));
        return Ok(found);
    }
    let (mut header, numrecs, len) = parsed?;
    found.format = Some(header.format);
    // Each variable's `begin`, which follows its `vsize`.
    let width = header.format.count_size() as u64;
    let begin_at = |var: usize| trace.vsizes[var].0 + width;
    if let Err(error) = header.compute_sections(len as u64) {
        let farthest = (0..header.vars.len()).max_by_key(|&var| end(&header.vars[var]));
        found.damage.push(Finding::new(farthest.map_or(0, begin_at), error));
        return Ok(found);
    }
    // A job that is still writing makes the file longer before it counts a record.
    let file_len = length()?;
    header.records = header.count_records(numrecs, file_len).unwrap_or(numrecs);

    let misplaced = |with_records| {
        header.misplaced(with_records).map(|(var, error)| Finding::new(begin_at(var), error))
    };
    found.damage.extend(misplaced(header.records > 0));
    found.notes = header.oddities(&trace);
    if header.is_streaming(numrecs) {
        let what = "the record count is all ones (streaming), so the file's length gives it";
        found.notes.push(Finding::new(NUMRECS_OFFSET, what));
    }
    // Only a sound layout says how long the file should be.
    if found.damage.is_empty() {
        found.notes.extend(misplaced(true).take(1).map(|Finding { offset, message }| Finding {
            offset,
            message: format!("no record can be added: {message}"),
        }));
        let has_more = misplaced(true).next().is_none()
            && header.has_uncounted(file_len, |bytes| repeats(bytes, &[0]))?;
        match header.unfinished(file_len, repeats)?.filter(|_| has_more) {
            Some(Var { name, .. }) => {
                let what = format_args!(
                    "record {} was begun, but its {name} was not written, so it is not counted",
                    header.records
                );
                found.notes.push(Finding::new(header.sections.file_len(header.records), what));
            }
            None => found.measure(&header, file_len, has_more),
        }
    }
    found.damage.sort_by_key(|finding| finding.offset);
    found.notes.sort_by_key(|finding| finding.offset);
    Ok(found)
}

impl Header {
    /// The variable that a file of `file_len` bytes ends just before, if no other is missing. Some
    /// writers do not extend a file for a last variable that was never written.
    pub(crate) fn never_written(&self, file_len: u64) -> Option<usize> {
        let is_cut = |var: &Var| !var.is_record && end(var) > file_len;
        let mut cut = (0..self.vars.len()).filter(|&var| is_cut(&self.vars[var]));
        let has_records = self.records > 0 && self.sections.record_size > 0;
        let only = cut.next().filter(|_| cut.next().is_none() && !has_records);
        only.filter(|&var| (file_len..file_len + 4).contains(&self.vars[var].begin))
    }

    /// Finds a record variable that a killed job has not written. The file must have exactly one
    /// record beyond its count, and the variable must end there in zeros or fill values.
    fn unfinished(
        &self,
        file_len: u64,
        repeats: impl Fn(Range<u64>, &[u8]) -> Result<bool>,
    ) -> Result<Option<&Var>> {
        let has_one_more = self.records_within(file_len).checked_sub(self.records) == Some(1);
        for var in self.vars.iter().filter(|var| var.is_record && has_one_more) {
            let end = end(var) + self.records * self.sections.record_size;
            let (last, fill) = (end - var.size().min(4096)..end, var.fill_value());
            if repeats(last.clone(), &[0])? || repeats(last, &fill[..var.data_type.size()])? {
                return Ok(Some(var));
            }
        }
        Ok(None)
    }

    /// Whether a file of `file_len` bytes goes on with records beyond its count, and not just with
    /// padding.
    fn has_uncounted(
        &self,
        file_len: u64,
        is_blank: impl Fn(Range<u64>) -> Result<bool>,
    ) -> Result<bool> {
        let whole = self.records_within(file_len).min(self.most_records());
        if whole <= self.records {
            return Ok(false);
        }
        let rest = self.sections.file_len(self.records)..file_len;
        let ends_with_a_record = file_len <= self.sections.file_len(whole);
        Ok(ends_with_a_record || rest.end - rest.start > LONGEST_PADDING || !is_blank(rest)?)
    }
}

impl Examination {
    /// Compares the file's length with its header.
    fn measure(&mut self, header: &Header, file_len: u64, has_uncounted: bool) {
        let fixed = header.vars.iter().filter(|var| !var.is_record);
        let cut = Vec::from_iter(fixed.filter(|var| end(var) > file_len));
        if let Some(Var { name, .. }) = header.never_written(file_len).map(|it| &header.vars[it]) {
            let what = format_args!("the file ends where {name} begins, as if never written");
            return self.notes.push(Finding::new(file_len, what));
        }
        if let Some(first) = cut.iter().min_by_key(|var| var.begin) {
            let (name, lost) = (&first.name, end(first) - file_len.max(first.begin));
            let missing = header.sections.fixed.end - file_len;
            let what = format_args!(
                "the fixed variables are {missing} bytes short, starting with {lost} of {name}"
            );
            self.damage.push(Finding::new(file_len, what));
        }
        self.count(header, file_len, has_uncounted);
        if !self.damage.is_empty() {
            return;
        }
        let sections = &header.sections;
        let full = sections.file_len(if sections.record_size > 0 { header.records } else { 0 });
        let what = match file_len as i64 - full as i64 {
            -3..0 => "the last padding is absent".into(),
            ..=0 => return,
            extra => format!("bytes after the data: {extra}"),
        };
        self.notes.push(Finding::new(full.min(file_len), what));
    }

    /// Compares the record count with the records that are there.
    fn count(&mut self, header: &Header, file_len: u64, has_uncounted: bool) {
        let (counted, sections) = (header.records, &header.sections);
        let whole = header.records_within(file_len).min(header.most_records());
        let what = if counted > sections.most_records() {
            format!("no file can hold the {counted} records that are counted; this has {whole}")
        } else if counted > whole && sections.record_size > 0 {
            let missing = sections.file_len(counted) - file_len;
            format!(
                "the record count is {counted}, but the file has data for {whole}: it ends at \
                 byte {file_len}, {missing} bytes short"
            )
        } else if has_uncounted {
            format!(
                "the record count is {counted}, but the file has room for {whole}; records that \
                 are not counted may be incomplete, above all the last"
            )
        } else {
            return;
        };
        let (offset, bytes) = header.encode_records(whole);
        self.repair = self.damage.is_empty().then_some(Repair { counted, whole, offset, bytes });
        self.damage.push(Finding::new(offset, what));
    }
}
