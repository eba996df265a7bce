//! A request that has been checked, and no longer needs the caller's arrays of indices.

use std::slice;

use super::foreign::Foreign;
use super::slab::{Indices, Part};
use crate::api::requests::{Failures, Requests};
use crate::convert::Conversion;
use crate::dataset::Dataset;
use crate::region::Region;
use crate::request::Memory;
use crate::{DataType, Decomposition, Result, Selection, VarId, memory};

/// A copy of up to this many bytes needs no allocation.
const INLINE: usize = 16;

#[derive(Debug)]
enum Values {
    /// In the caller's memory, one after another.
    Plain(*mut u8),
    Scattered(Box<Foreign>),
    Inline([u8; INLINE]),
    Copied(Box<[u8]>),
    /// A read whose values are not a whole number of values apart goes through a copy.
    Staged(Box<(Foreign, Vec<u8>)>),
}

/// One request. Millions may be queued, so it is small.
#[derive(Debug)]
pub struct Transfer {
    var: u32,
    writes: bool,
    /// The type of the values in memory, and their number.
    data_type: DataType,
    len: usize,
    indices: Indices,
    values: Values,
}

const _: () = assert!(size_of::<Option<Transfer>>() <= 56);

// SAFETY: the caller's memory is lent to the request, whichever thread completes it.
unsafe impl Send for Transfer {}

impl Transfer {
    /// `memory` has as many values as `part`.
    ///
    /// # Safety
    /// The values are borrowed until the request has been run, dropped or copied. Those that are
    /// read into are borrowed exclusively, each at a place of its own.
    pub unsafe fn new(var: VarId, writes: bool, part: Part, memory: Foreign) -> Result<Self> {
        let (Part { indices, len }, data_type) = (part, memory.data_type);
        let (size, is_bytewise) = (len * data_type.size(), memory.is_bytewise);
        assert_eq!(memory.places.count(), if is_bytewise { size } else { len });
        let values = match memory.as_plain() {
            Some(address) => Values::Plain(address),
            None if is_bytewise => {
                let mut copy = memory::zeroed(size, "bytes of a copy")?;
                // SAFETY: the caller vouches for the values, and `copy` is new.
                unsafe { memory.gather(&mut copy) };
                if writes {
                    Values::Copied(copy.into())
                } else {
                    Values::Staged((memory, copy).into())
                }
            }
            None => Values::Scattered(memory.into()),
        };
        Ok(Self { var: var.index as u32, writes, data_type, len, indices, values })
    }

    /// The number of its variable.
    pub fn var(&self) -> usize {
        self.var as usize
    }

    /// Whether it writes or reads.
    pub fn writes(&self) -> bool {
        self.writes
    }

    /// The type of its values in memory.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// Whether its values are in the caller's memory, and not in a row.
    pub fn is_scattered(&self) -> bool {
        matches!(self.values, Values::Scattered(_))
    }

    /// The number of its values.
    pub fn count(&self) -> usize {
        self.len
    }

    /// The bytes of its values in memory.
    pub fn size(&self) -> usize {
        self.len * self.data_type.size()
    }

    pub(super) fn decomposition_mut(&mut self) -> Option<&mut Decomposition> {
        let Indices::Any(selection) = &mut self.indices else { return None };
        selection.decomposition_mut()
    }

    /// Gives a write a copy of its values, unless it has one, and so frees the caller's memory.
    pub fn copy(&mut self) -> Result<()> {
        self.copy_into(|_| None)
    }

    /// The same. `spare` may have a buffer of the size that is needed.
    pub(super) fn copy_into(
        &mut self,
        spare: impl FnOnce(usize) -> Option<Box<[u8]>>,
    ) -> Result<()> {
        let size = self.size();
        if !self.writes || matches!(self.values, Values::Inline(_) | Values::Copied(_)) {
            return Ok(());
        }
        // SAFETY: the values are still borrowed, and the copy is not the caller's memory.
        let fill = |copy: &mut [u8]| unsafe {
            match &self.values {
                Values::Plain(address) => {
                    copy.copy_from_slice(slice::from_raw_parts(*address, size))
                }
                Values::Scattered(memory) => memory.gather(copy),
                _ => unreachable!("only a read is staged"),
            }
        };
        self.values = if size <= INLINE {
            let mut copy = [0; INLINE];
            fill(&mut copy[..size]);
            Values::Inline(copy)
        } else {
            let new = || memory::zeroed(size, "bytes of a copy").map(Vec::into_boxed_slice);
            let mut copy = spare(size).map_or_else(new, Ok)?;
            fill(&mut copy);
            Values::Copied(copy)
        };
        Ok(())
    }

    /// Replaces the values of a write by what `encoding` makes of them, in the host's byte order.
    /// Gives the first that does not fit.
    pub(super) fn convert(&mut self, encoding: &Conversion, to: DataType) -> Result<Option<usize>> {
        const STEP: usize = 1024;
        if !matches!(self.values, Values::Plain(_)) {
            self.copy()?;
        }
        let input = match &self.values {
            // SAFETY: the values are still borrowed.
            Values::Plain(address) => unsafe { slice::from_raw_parts(*address, self.size()) },
            Values::Inline(copy) => &copy[..self.size()],
            Values::Copied(copy) => copy,
            _ => unreachable!("a write has been copied"),
        };
        let mut copy = memory::zeroed(self.len * to.size(), "bytes of a copy")?;
        let (decoding, mut encoded, mut misfit) =
            (Conversion::decoding(to, to)?, [0; 8 * STEP], None);
        let steps =
            input.chunks(STEP * self.data_type.size()).zip(copy.chunks_mut(STEP * to.size()));
        for (step, (input, output)) in steps.enumerate() {
            let encoded = &mut encoded[..output.len()];
            misfit = misfit.or(encoding.run(input, encoded).map(|at| step * STEP + at));
            decoding.run(encoded, output);
        }
        (self.values, self.data_type) = (Values::Copied(copy.into()), to);
        Ok(misfit)
    }

    /// Its copy, for another request to use.
    pub(super) fn into_copy(self) -> Option<Box<[u8]>> {
        if let Values::Copied(copy) = self.values { Some(copy) } else { None }
    }

    fn add_to<'a>(&'a mut self, requests: &mut Requests<'a>, dataset: &Dataset) -> Result<()> {
        let (var, size, plain) = (self.var(), self.size(), |it| Memory::plain(it, self.data_type));
        // SAFETY: the caller's memory is borrowed for as long as this request lives.
        let memory = unsafe {
            match &mut self.values {
                Values::Plain(address) => plain(Region::from_raw(*address, size, !self.writes)),
                Values::Scattered(memory) => memory.memory(!self.writes),
                Values::Inline(copy) => plain(Region::shared(&copy[..size])),
                Values::Copied(copy) => plain(Region::shared(copy)),
                Values::Staged(staged) => plain(Region::exclusive(&mut staged.1)),
            }
        };
        let selection = match &self.indices {
            &Indices::Run(first) => &Selection::run(first..first + self.len as u64),
            Indices::Any(selection) => selection,
        };
        match self.writes {
            true => requests.put(dataset, var, selection, Ok(memory)),
            false => requests.get(dataset, var, selection, |_| Ok(memory)),
        }
    }
}

/// Runs requests as the collective `call`, or independently if there is none, and gives those that
/// have failed by themselves.
pub(super) fn run(
    dataset: &mut Dataset,
    call: Option<&'static str>,
    transfers: &mut [Transfer],
) -> Result<Failures> {
    let (mut requests, mut failures) = (Requests::default(), Vec::new());
    for (number, transfer) in transfers.iter_mut().enumerate() {
        failures.extend(transfer.add_to(&mut requests, dataset).err().map(|error| (number, error)));
    }
    let sealed = requests.seal(dataset);
    let done = match call {
        Some(call) => dataset.transfer(call, &mut requests.puts, &mut requests.gets),
        None => dataset.transfer_independently(&mut requests.puts, &mut requests.gets),
    };
    failures.extend(requests.finish(dataset, sealed.and(done))?);
    failures.sort_by_key(|(number, _)| *number);
    for transfer in transfers {
        if let Values::Staged(staged) = &transfer.values {
            // SAFETY: a read has the caller's memory to itself.
            unsafe { staged.0.scatter(&staged.1) };
        }
    }
    Ok(failures)
}
