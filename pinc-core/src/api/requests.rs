//! The requests of one call, for all languages.

use std::slice;

use smallvec::SmallVec;

use super::data::{Given, Source};
use super::merge::Merger;
use crate::dataset::Dataset;
use crate::plan::Direction::{self, Read, Write};
use crate::region::Region;
use crate::request::{Memory, Request};
use crate::selection::Selected;
use crate::{DataType, Error, ErrorKind, Result, Selection, memory};

/// A call with fewer requests than this merges none.
const FEW: usize = 64;

/// Each with the number of its request, in ascending order.
pub type Failures = Vec<(usize, Error)>;

/// Requests are numbered as they are added, also those that are refused.
#[derive(Debug, Default)]
pub(super) struct Requests<'a> {
    pub(super) puts: SmallVec<[Request<'a>; 1]>,
    pub(super) gets: SmallVec<[Request<'a>; 1]>,
    /// The number of each of those that is not a merged one, and its place in its list.
    numbers: SmallVec<[(usize, Direction, usize); 1]>,
    count: usize,
    /// It holds the memory of the merged requests.
    merger: Option<Box<Merger<'a>>>,
    /// The memory of the writes of strings, as characters.
    padded: Vec<Vec<u8>>,
}

impl<'a> Requests<'a> {
    pub(super) fn put(
        &mut self,
        dataset: &Dataset,
        var: usize,
        selection: &Selection,
        memory: Result<Memory<'a>>,
    ) -> Result<()> {
        let select = |memory: Memory<'a>| {
            dataset.check_writable()?;
            Ok((dataset.select(var, selection, Some(memory.positions.len()))?, memory))
        };
        self.add(dataset, Write, var, memory.and_then(select))
    }

    pub(super) fn put_source(
        &mut self,
        dataset: &Dataset,
        var: usize,
        selection: &Selection,
        Source(given): Source<'a>,
    ) -> Result<()> {
        let memory = given.and_then(|given| match given {
            Given::Memory(memory) => Ok(memory),
            Given::Strings(strings) => {
                self.pad(dataset.header.string_width(var, &strings)?, &strings)
            }
        });
        self.put(dataset, var, selection, memory)
    }

    fn pad(&mut self, width: u64, strings: &[&[u8]]) -> Result<Memory<'a>> {
        let mut bytes = memory::zeroed(strings.len().saturating_mul(width as usize), "characters")?;
        let rows = bytes.chunks_mut(width.max(1) as usize).zip(strings);
        rows.for_each(|(row, string)| row[..string.len()].copy_from_slice(string));
        // SAFETY: the bytes are kept in `padded`, where nothing touches them, for as long as `puts` is.
        let region = unsafe { Region::from_raw(bytes.as_mut_ptr(), bytes.len(), false) };
        self.padded.push(bytes);
        Ok(Memory::plain(region, DataType::Char))
    }

    /// `memory` is made for what is selected.
    pub(super) fn get(
        &mut self,
        dataset: &Dataset,
        var: usize,
        selection: &Selection,
        memory: impl FnOnce(&Selected) -> Result<Memory<'a>>,
    ) -> Result<()> {
        let found = dataset.select(var, selection, None).and_then(|it| Ok((memory(&it)?, it)));
        self.add(dataset, Read, var, found.map(|(memory, selected)| (selected, memory)))
    }

    fn add(
        &mut self,
        dataset: &Dataset,
        direction: Direction,
        var: usize,
        found: Result<(Selected, Memory<'a>)>,
    ) -> Result<()> {
        let number = self.count;
        self.count += 1;
        let added = found.and_then(|(selected, memory)| {
            let conversion = dataset.conversion(direction, var, memory.data_type)?;
            memory.check_fit(&selected)?;
            if number >= FEW {
                let merger = self.merger.get_or_insert_default();
                if merger.wants(direction, var, &selected, &memory) {
                    return merger.add(dataset, (number, direction, var), &selected, memory);
                }
                // The later write wins.
                if direction == Write {
                    merger.end_puts(dataset, var, &mut self.puts)?;
                }
            }
            let (list, request) = match direction {
                Write => (&mut self.puts, dataset.put_request(var, selected, memory, conversion)),
                Read => (&mut self.gets, dataset.get_request(var, selected, memory, conversion)?),
            };
            let room = list.try_reserve(1).and(self.numbers.try_reserve(1));
            room.map_err(|_| Error::out_of_memory(format_args!("{number} requests")))?;
            self.numbers.push((number, direction, list.len()));
            list.push(request);
            Ok(())
        });
        let added = added.map_err(dataset.about(direction, var));
        added.inspect_err(|why| _ = (direction == Write).then(|| dataset.note_refusal(why)))
    }

    /// Completes `puts` and `gets`. If that fails, it empties them.
    pub(super) fn seal(&mut self, dataset: &Dataset) -> Result<()> {
        let Some(merger) = &mut self.merger else { return Ok(()) };
        let sealed = merger.end(dataset, &mut self.puts, &mut self.gets);
        let sealed = sealed.inspect_err(|why| dataset.note_refusal(why));
        sealed.inspect_err(|_| *self = Self::default()).map_err(dataset.context("using"))
    }

    /// Ends a call that has run with the result `done`. It gives the requests that have met values
    /// out of range, unless the whole call has failed.
    pub(super) fn finish(mut self, dataset: &Dataset, done: Result<()>) -> Result<Failures> {
        let mut failures = Vec::new();
        match done {
            Err(error) if error.kind() == ErrorKind::OutOfRange => {
                failures.extend(self.numbers.iter().filter_map(|&(number, direction, place)| {
                    let list = if direction == Write { &self.puts } else { &self.gets };
                    Some((
                        number,
                        dataset.check_range(direction, slice::from_ref(&list[place])).err()?,
                    ))
                }));
            }
            done => done?,
        }
        if let Some(merger) = self.merger.take() {
            drop(self);
            failures.extend(merger.deliver(dataset)?);
            failures.sort_by_key(|(number, _)| *number);
        }
        Ok(failures)
    }
}

/// The failure of the first request that has one.
pub fn first_failure(failures: Failures) -> Result<()> {
    failures.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
}
