//! The bytes of a file that a request touches.

use std::ops::Range;
use std::sync::Arc;

use pinc_comm::internal::{Reader, Writer};

use crate::format::{Sections, Var};
use crate::selection::{Locations, Pattern, Runs, Strip};

/// The direction decides what happens to a value that a window's edge cuts through. A write gives
/// that value to both windows, and each writes its own bytes of it, so that no page has two
/// writers. A read leaves it to the first window, which reads a little further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// A pattern of a variable's values, placed in the file. The values are numbered from 0.
#[derive(Clone, Debug)]
pub(crate) struct Footprint {
    pattern: Pattern,
    begin: u64,
    /// The bytes of one value.
    size: u64,
    /// The values of a record and the distance between records, if there are gaps between them.
    records: Option<(u64, u64)>,
    /// From the first value's first byte to the last one's last.
    bytes: Range<u64>,
    /// The number of values within those bytes.
    len: u64,
}

impl Footprint {
    /// `pattern` holds row-major indices into `var`.
    pub(crate) fn new(var: &Var, sections: &Sections, pattern: Pattern) -> Self {
        Self::with_record_len(var, var.values, sections, pattern)
    }

    /// As if each record of `var` had this many `values`, which may reach into its padding.
    pub(crate) fn with_record_len(
        var: &Var,
        values: u64,
        sections: &Sections,
        pattern: Pattern,
    ) -> Self {
        let size = var.data_type.size() as u64;
        let gaps = var.is_record && sections.record_size != values * size;
        let records = gaps.then_some((values, sections.record_size));
        let mut footprint = Self { pattern, begin: var.begin, size, records, bytes: 0..0, len: 0 };
        footprint.restore();
        footprint
    }

    /// Just these bytes.
    pub(crate) fn of_bytes(bytes: Range<u64>) -> Self {
        let (begin, len) = (bytes.start, bytes.end - bytes.start);
        Self { pattern: Pattern::contiguous(0..len), begin, size: 1, records: None, bytes, len }
    }

    /// Whether its values lie one after another in the file.
    pub(crate) fn is_one_run(&self) -> bool {
        self.bytes.end - self.bytes.start == self.len * self.size
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn bytes(&self) -> Range<u64> {
        self.bytes.clone()
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// About how many contiguous stretches of the file it has.
    pub(crate) fn run_count(&self) -> u64 {
        let span = self.bytes.end - self.bytes.start;
        let records = self.records.map_or(0, |(_, stride)| span.div_ceil(stride));
        self.pattern.run_count().max(records.min(self.pattern.len()))
    }

    /// About the bytes that reading it costs, with the short gaps between its runs.
    pub(crate) fn sieved(&self) -> u64 {
        const GAP: u64 = 8 << 10;
        let span = self.bytes.end - self.bytes.start;
        // The pattern does not know of the gaps between records.
        let in_one_record = self.records.is_none_or(|(values, _)| span <= values * self.size);
        let values = self.pattern.sieved(GAP / self.size).filter(|_| in_one_record);
        values.map_or(span, |values| span.min(values * self.size))
    }

    /// Where these values are among packed ones.
    #[inline]
    pub(crate) fn packed(&self, values: Range<u64>) -> Range<usize> {
        (values.start * self.size) as usize..(values.end * self.size) as usize
    }

    /// A value's row-major index in the variable.
    fn index(&self, value: u64) -> u64 {
        self.pattern.at(value)
    }

    pub(crate) fn offset(&self, value: u64) -> u64 {
        let index = self.index(value);
        match self.records {
            None => self.begin + index * self.size,
            Some((values, stride)) => {
                self.begin + index / values * stride + index % values * self.size
            }
        }
    }

    /// From the first byte of these values to their last.
    pub(crate) fn span(&self, values: Range<u64>) -> Range<u64> {
        if values.is_empty() {
            return 0..0;
        }
        self.offset(values.start)..self.offset(values.end - 1) + self.size
    }

    /// How many values start before `offset`.
    fn before(&self, offset: u64) -> u64 {
        let distance = offset.min(self.bytes.end).saturating_sub(self.begin);
        self.pattern.before(match self.records {
            None => distance.div_ceil(self.size),
            Some((values, stride)) => {
                distance / stride * values + (distance % stride).div_ceil(self.size).min(values)
            }
        })
    }

    /// The values that belong to these bytes of the file.
    pub(crate) fn values_in(&self, bytes: Range<u64>, direction: Direction) -> Range<u64> {
        let reach = if direction == Direction::Write { self.size - 1 } else { 0 };
        let end = self.before(bytes.end);
        if bytes.is_empty() {
            end..end
        } else {
            self.before(bytes.start.saturating_sub(reach))..end
        }
    }

    /// The first of `bytes` that any value belongs to.
    pub(crate) fn first_in(&self, bytes: Range<u64>, direction: Direction) -> Option<u64> {
        let value = self.values_in(bytes.clone(), direction).next()?;
        Some(self.offset(value).max(bytes.start))
    }

    /// Drops the values that do not lie wholly within a file of this length.
    pub(crate) fn cut(&mut self, file_len: u64) {
        self.keep(self.before(file_len.saturating_sub(self.size - 1)));
    }

    /// Undoes a [`cut`](Self::cut).
    pub(crate) fn restore(&mut self) {
        self.keep(self.pattern.len());
    }

    fn keep(&mut self, len: u64) {
        (self.bytes, self.len) = (self.span(0..len), len);
    }

    /// Cuts `values` into stretches within which offsets are linear in the index, and gives each
    /// with the offset from `origin` that index 0 would have.
    #[inline]
    fn by_record(
        &self,
        mut values: Range<u64>,
        origin: u64,
        mut visit: impl FnMut(Range<u64>, u64),
    ) {
        while !values.is_empty() {
            let (mut zero, mut end) = (self.begin.wrapping_sub(origin), values.end);
            if let Some((per_record, stride)) = self.records {
                let record = self.index(values.start) / per_record;
                zero = zero.wrapping_add(record * (stride - per_record * self.size));
                end = end.min(self.pattern.before((record + 1) * per_record));
            }
            visit(values.start..end, zero);
            values.start = end;
        }
    }

    /// The bytes of `values` that follow each other through several records: the end of one record,
    /// all whole ones as one strip, and the start of another. A record may be a single value.
    #[inline]
    fn across_records(
        &self,
        values: Range<u64>,
        origin: u64,
    ) -> Option<impl Iterator<Item = Strip>> {
        let (per_record, stride) = self.records?;
        if values.end - values.start <= per_record || self.pattern.run_count() != 1 {
            return None;
        }
        let first = self.index(values.start);
        let body = values.start + (first.next_multiple_of(per_record) - first);
        let count = (values.end - body) / per_record;
        let tail = body + count * per_record;
        let parts = [
            (values.start, body - values.start, 1),
            (body, per_record, count),
            (tail, values.end - tail, 1),
        ];
        Some(parts.into_iter().filter(|&(_, len, count)| len * count > 0).map(
            move |(value, len, count)| {
                let start = self.offset(value).wrapping_sub(origin);
                Strip { start, len: len * self.size, stride, count }
            },
        ))
    }

    /// Visits the bytes of these values, in order, as offsets from `origin`.
    #[inline]
    pub(crate) fn walk(&self, values: Range<u64>, origin: u64, mut visit: impl FnMut(Strip)) {
        if let Some(strips) = self.across_records(values.clone(), origin) {
            return strips.for_each(visit);
        }
        self.by_record(values, origin, |values, zero| {
            self.pattern.walk(values, |strip| visit(strip.in_bytes(self.size, zero)));
        });
    }

    /// The same, in the form that copies best.
    #[inline]
    pub(crate) fn locations(
        &self,
        values: Range<u64>,
        origin: u64,
        mut visit: impl FnMut(Locations<'_>),
    ) {
        if let Some(strips) = self.across_records(values.clone(), origin) {
            return strips.map(Locations::Strip).for_each(visit);
        }
        self.by_record(values, origin, |values, zero| {
            self.pattern.locations(values, self.size, zero, &mut visit)
        });
    }

    /// A bit mask: any power of two that divides it also divides the offsets of all values.
    pub(crate) fn alignment(&self) -> u64 {
        self.begin | self.size | self.records.map_or(0, |(_, stride)| stride)
    }

    pub(super) fn encode(&self, out: &mut Writer, list: impl FnOnce(&Arc<Runs>) -> usize) {
        self.pattern.encode(out, list);
        let (per_record, stride) = self.records.unwrap_or_default();
        for number in [self.begin, self.size, per_record, stride, self.bytes.start, self.bytes.end]
        {
            out.number(number);
        }
    }

    pub(super) fn decode(input: &mut Reader<'_>, lists: &[Arc<Runs>]) -> Option<Self> {
        let footprint = Self {
            pattern: Pattern::decode(input, lists)?,
            begin: input.number()?,
            size: input.number()?,
            records: Some((input.number()?, input.number()?)).filter(|(values, _)| *values > 0),
            bytes: input.number()?..input.number()?,
            len: 0,
        };
        Some(Self { len: footprint.before(footprint.bytes.end), ..footprint })
    }
}
