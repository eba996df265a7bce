//! The one kind of request: some values of one variable, and the caller's memory for them.

mod transpose;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pinc_comm::Buffer;

use self::transpose::Transposition;
use crate::DataType;
use crate::convert::Conversion;
use crate::error::{Result, ensure};
use crate::region::Region;
use crate::selection::{Frame, Locations, Order, Pattern, Selected, Strip};
use crate::types::Scalar;

/// Runs of fewer bytes are first brought together, so that conversion runs on full vectors.
pub(crate) const SHORT_RUN: u64 = 256;
/// How many bytes are brought together at a time; they stay in the first-level cache.
const STAGE: usize = 16 << 10;

/// The caller's values.
#[derive(Debug)]
pub(crate) struct Memory<'a> {
    pub(crate) region: Region<'a>,
    pub(crate) data_type: DataType,
    /// Their positions in the region, counted in values. If it is writable, all are distinct.
    pub(crate) positions: Pattern,
    /// Empty for a plain slice.
    pub(crate) shape: Vec<u64>,
}

impl<'a> Memory<'a> {
    /// All of `region`.
    pub(crate) fn plain(region: Region<'a>, data_type: DataType) -> Self {
        let positions = Pattern::contiguous(0..(region.len() / data_type.size()) as u64);
        Self { region, data_type, positions, shape: Vec::new() }
    }

    /// Checks that it has as many values as are selected, and their shape unless one side is flat.
    pub(crate) fn check_fit(&self, selected: &Selected) -> Result<()> {
        let (wanted, given) = (selected.len, self.positions.len());
        ensure!(
            wanted == given,
            ShapeMismatch,
            "{wanted} values are selected, but the data has {given}"
        );
        let (wanted, given) = (&selected.shape[..], &self.shape[..]);
        let [a, b] = [wanted, given].map(|shape| shape.iter().filter(|&&len| len != 1));
        let is_flat = a.clone().count() < 2 || b.clone().count() < 2 || selected.len == 0;
        ensure!(
            is_flat || a.eq(b),
            ShapeMismatch,
            "the shape {wanted:?} is selected, but the data has {given:?}"
        );
        Ok(())
    }
}

/// Its values are numbered in the variable's order. "Packed" means in that order, and as the file
/// stores each.
#[derive(Debug)]
pub(crate) struct Request<'a> {
    pub(crate) var: usize,
    /// The row-major indices of its values in the variable.
    pub(crate) indices: Pattern,
    pub(crate) frame: Frame,
    /// The bytes of a stored value.
    size: u64,
    memory: Memory<'a>,
    order: Option<Arc<Order>>,
    conversion: Conversion,
    /// Where the values begin in memory, if they lie there one after another, in order.
    row: Option<u64>,
    short_runs: bool,
    transposition: Option<Box<Transposition>>,
    /// The first value that was out of range.
    misfit: AtomicU64,
}

/// Divides values of `size` bytes into parts that each fit a stage, and lends one to `work`.
pub(crate) fn in_stages(
    values: Range<u64>,
    size: u64,
    mut work: impl FnMut(Range<u64>, &mut [u8]),
) {
    let most = STAGE as u64 / size;
    let mut stage = Buffer::new(((values.end - values.start).min(most) * size) as usize);
    for start in values.clone().step_by(most as usize) {
        let end = values.end.min(start + most);
        work(start..end, &mut stage[..((end - start) * size) as usize]);
    }
}

impl<'a> Request<'a> {
    pub(crate) fn new(
        (var, stored): (usize, DataType),
        Selected { pattern: indices, order, frame, .. }: Selected,
        memory: Memory<'a>,
        conversion: Conversion,
    ) -> Self {
        let places = order.as_ref().map_or(0, |order| order.places.run_count());
        let runs = memory.positions.run_count().max(places);
        let bytes = memory.positions.len().saturating_mul(memory.data_type.size() as u64);
        let short_runs = runs > 1 && bytes / runs < SHORT_RUN;
        let (size, misfit) = (stored.size() as u64, u64::MAX.into());
        let is_row = order.is_none() && runs == 1;
        let row = is_row.then(|| memory.positions.at(0) * memory.data_type.size() as u64);
        let transposition = (short_runs && order.is_none())
            .then(|| Transposition::of(&memory.positions, memory.data_type.size() as u64))
            .flatten();
        Self {
            var,
            indices,
            frame,
            size,
            memory,
            order,
            conversion,
            row,
            short_runs,
            transposition,
            misfit,
        }
    }

    /// The bytes of its values in the file.
    pub(crate) fn stored_size(&self) -> u64 {
        self.indices.len() * self.size
    }

    pub(crate) fn memory_type(&self) -> DataType {
        self.memory.data_type
    }

    #[inline]
    fn memory_size(&self) -> u64 {
        self.memory.data_type.size() as u64
    }

    #[inline]
    fn packed(&self, values: Range<u64>) -> Range<usize> {
        (values.start * self.size) as usize..(values.end * self.size) as usize
    }

    /// Visits the memory of these values, in bytes.
    #[inline]
    fn walk(&self, values: Range<u64>, mut visit: impl FnMut(Strip)) {
        let (positions, size) = (&self.memory.positions, self.memory_size());
        let mut visit = |items| positions.walk(items, |strip| visit(strip.in_bytes(size, 0)));
        match &self.order {
            None => visit(values),
            Some(order) => order.places.walk(values, |run| visit(run.start..run.start + run.len)),
        }
    }

    /// The same, in the form that copies best.
    #[inline]
    fn locations(&self, values: Range<u64>, mut visit: impl FnMut(Locations<'_>)) {
        let (positions, size) = (&self.memory.positions, self.memory_size());
        match &self.order {
            None => positions.locations(values, size, 0, visit),
            Some(order) if positions.run_count() == 1 => {
                order.places.locations(values, size, positions.at(0) * size, visit);
            }
            Some(_) => self.walk(values, |strip| visit(Locations::Strip(strip))),
        }
    }

    /// Visits each run of these values: its bytes in memory, and its values.
    fn each_run(&self, values: Range<u64>, mut visit: impl FnMut(Range<u64>, Range<u64>)) {
        let (mut next, size) = (values.start, self.memory_size());
        self.walk(values, |strip| {
            let len = strip.len / size;
            for bytes in strip.runs() {
                visit(bytes, next..next + len);
                next += len;
            }
        });
    }

    #[inline]
    fn convert(&self, first: u64, input: &[u8], output: &mut [u8]) {
        if let Some(index) = self.conversion.run(input, output) {
            self.misfit.fetch_min(first + index as u64, Relaxed);
        }
    }

    /// Converts these values from memory into `packed`.
    #[inline]
    pub(crate) fn pack(&self, values: Range<u64>, packed: &mut [u8]) {
        match self.in_row(&values) {
            Some((start, len)) => {
                self.convert(values.start, self.memory.region.run(start, len), packed)
            }
            None => self.pack_scattered(values, packed),
        }
    }

    /// The start and the length of these values' bytes, if all values are in a row.
    #[inline]
    fn in_row(&self, values: &Range<u64>) -> Option<(u64, u64)> {
        let size = self.memory_size();
        self.row.map(|start| (start + values.start * size, (values.end - values.start) * size))
    }

    fn pack_scattered(&self, values: Range<u64>, packed: &mut [u8]) {
        let Some(transposition) = &self.transposition else {
            return self.pack_in_order(values, packed);
        };
        let first = values.start;
        transposition.gather(
            (&self.memory.region, &self.memory.positions),
            values,
            |part, bytes| {
                let packed = &mut packed[self.packed(part.start - first..part.end - first)];
                match bytes {
                    Some(bytes) => self.convert(part.start, bytes, packed),
                    None => self.pack_in_order(part, packed),
                }
            },
        );
    }

    fn pack_in_order(&self, values: Range<u64>, packed: &mut [u8]) {
        let (region, first) = (&self.memory.region, values.start);
        let at = |part: &Range<u64>| self.packed(part.start - first..part.end - first);
        if self.short_runs {
            in_stages(values, self.memory_size(), |part, stage| {
                let mut free = &mut *stage;
                self.locations(part.clone(), |locations| region.gather(locations, &mut free));
                self.convert(part.start, stage, &mut packed[at(&part)]);
            });
        } else {
            self.each_run(values, |bytes, part| {
                let input = region.run(bytes.start, bytes.end - bytes.start);
                self.convert(part.start, input, &mut packed[at(&part)]);
            });
        }
    }

    /// Converts these values from `packed` into memory. In a transposed read, some arrive only when
    /// the rest of their band does.
    ///
    /// # Safety
    /// No other thread unpacks any of the same values at the same time.
    #[inline]
    pub(crate) unsafe fn unpack(&self, values: Range<u64>, packed: &[u8]) {
        // SAFETY: as the caller promises.
        unsafe {
            match self.in_row(&values) {
                Some((start, len)) => {
                    self.convert(values.start, packed, self.memory.region.run_mut(start, len))
                }
                None => self.unpack_scattered(values, packed),
            }
        }
    }

    /// # Safety
    /// As for [`unpack`](Self::unpack).
    unsafe fn unpack_scattered(&self, values: Range<u64>, packed: &[u8]) {
        let (memory, first) = ((&self.memory.region, &self.memory.positions), values.start);
        // SAFETY: as the caller promises, and the request has its memory alone.
        unsafe {
            let Some(transposition) = &self.transposition else {
                return self.unpack_in_order(values, packed);
            };
            transposition.scatter(memory, values, |part, bytes| {
                let packed = &packed[self.packed(part.start - first..part.end - first)];
                match bytes {
                    Some(bytes) => self.convert(part.start, packed, bytes),
                    None => self.unpack_in_order(part, packed),
                }
            });
        }
    }

    /// # Safety
    /// As for [`unpack`](Self::unpack).
    unsafe fn unpack_in_order(&self, values: Range<u64>, packed: &[u8]) {
        let (region, first) = (&self.memory.region, values.start);
        let at = |part: &Range<u64>| self.packed(part.start - first..part.end - first);
        if self.short_runs {
            in_stages(values, self.memory_size(), |part, stage| {
                self.convert(part.start, &packed[at(&part)], stage);
                let mut rest = &*stage;
                // SAFETY: other values lie elsewhere in memory, and these are ours.
                self.locations(part, |locations| unsafe { region.scatter(locations, &mut rest) });
            });
        } else {
            self.each_run(values, |bytes, part| {
                // SAFETY: as above.
                let output = unsafe { region.run_mut(bytes.start, bytes.end - bytes.start) };
                self.convert(part.start, &packed[at(&part)], output);
            });
        }
    }

    /// Delivers the stored `value` for all values from the `first` on.
    ///
    /// # Safety
    /// As for [`unpack`](Self::unpack).
    pub(crate) unsafe fn substitute_from(&self, first: u64, value: Scalar) {
        in_stages(first..self.indices.len(), self.size, |part, stage| {
            let copies = stage.chunks_mut(self.size as usize);
            copies.for_each(|it| it.copy_from_slice(&value[..it.len()]));
            // SAFETY: as the caller promises.
            unsafe { self.unpack(part, stage) };
        });
    }

    /// Ends a read: copies what the caller asked for more than once.
    pub(crate) fn copy_duplicates(&mut self) {
        let (Memory { region, positions, .. }, size) = (&self.memory, self.memory_size());
        for duplicate in self.order.iter().flat_map(|order| &order.duplicates) {
            for index in 0..duplicate.len {
                let [from, to] =
                    [duplicate.from, duplicate.to].map(|at| positions.at(at + index) * size);
                // SAFETY: the request is borrowed exclusively, and its positions are distinct.
                unsafe { region.run_mut(to, size) }.copy_from_slice(region.run(from, size));
            }
        }
    }

    /// The row-major index, in the variable, of the first value that was out of range.
    pub(crate) fn misfit(&self) -> Option<u64> {
        let value = self.misfit.load(Relaxed);
        (value != u64::MAX).then(|| self.indices.at(value))
    }

    /// Forgets all about a read that is to be done again.
    pub(crate) fn restart(&self) {
        self.misfit.store(u64::MAX, Relaxed);
    }
}
