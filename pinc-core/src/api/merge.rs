//! Many small requests for one variable become one list.
//!
//! A request costs some hundred bytes, and a visit in each step of the plan. A run of a list costs
//! a tenth of that. The values of the list lie in a buffer as the file has them, so each request
//! keeps its own type, and its own values out of range.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::convert::Conversion;
use crate::dataset::Dataset;
use crate::plan::Direction::{self, Read, Write};
use crate::region::Region;
use crate::request::{Memory, Request};
use crate::selection::{Selected, Unsorted};
use crate::{DataType, Error, Result, memory};

/// The most values of a request that is merged.
const SMALL: u64 = 32;
/// A variable has this many small requests of their own before a list is worth its cost.
const UNMERGED: usize = 8;

type List<'a> = SmallVec<[Request<'a>; 1]>;

/// A merged read, which gets its values at the end.
#[derive(Debug)]
struct Destination<'a> {
    number: usize,
    region: Region<'a>,
    data_type: DataType,
    /// The row-major index of its first value, and the distance to each next one.
    first: u64,
    step: u32,
}

#[derive(Debug, Default)]
struct Group<'a> {
    /// The small requests so far, merged or not.
    seen: usize,
    runs: Unsorted,
    bytes: Vec<u8>,
    destinations: Vec<Destination<'a>>,
}

#[derive(Debug, Default)]
pub(super) struct Merger<'a> {
    /// By variable.
    puts: BTreeMap<usize, Group<'a>>,
    gets: BTreeMap<usize, Group<'a>>,
    /// The buffers of the lists of writes that have been ended.
    written: Vec<Vec<u8>>,
    misfits: Vec<(usize, Error)>,
    /// Why a list could not be ended.
    lost: Option<Error>,
}

/// The distance between neighbours, if all are equally far apart.
fn step_of(Selected { pattern, len, .. }: &Selected) -> Option<u32> {
    let step = if *len > 1 { pattern.at(1) - pattern.at(0) } else { 1 };
    let is_even = (2..*len).all(|item| pattern.at(item) - pattern.at(item - 1) == step);
    step.try_into().ok().filter(|_| is_even)
}

impl<'a> Group<'a> {
    /// Makes one request of all that have been added, if any have.
    ///
    /// # Safety
    /// `bytes` is neither used nor freed while that request is in use.
    unsafe fn end(
        &mut self,
        dataset: &Dataset,
        (direction, var): (Direction, usize),
        list: &mut List<'a>,
    ) -> Result<()> {
        if self.bytes.is_empty() {
            return Ok(());
        }
        list.try_reserve(1).map_err(|_| Error::out_of_memory("another request"))?;
        let selected = std::mem::take(&mut self.runs).sort()?.select(0);
        // SAFETY: the caller vouches for the bytes.
        let region = unsafe { Region::from_raw(self.bytes.as_mut_ptr(), self.bytes.len(), true) };
        let stored = dataset.header.vars[var].data_type;
        let (memory, verbatim) = (Memory::plain(region, stored), Conversion::verbatim(stored));
        list.push(match direction {
            Write => dataset.put_request(var, selected, memory, verbatim),
            Read => dataset.get_request(var, selected, memory, verbatim)?,
        });
        Ok(())
    }
}

impl<'a> Merger<'a> {
    fn group(&mut self, direction: Direction, var: usize) -> &mut Group<'a> {
        if direction == Write { &mut self.puts } else { &mut self.gets }.entry(var).or_default()
    }

    /// Takes note of a request, and tells whether it is one to [add](Self::add).
    pub(super) fn wants(
        &mut self,
        direction: Direction,
        var: usize,
        selected: &Selected,
        memory: &Memory<'_>,
    ) -> bool {
        let is_small = (1..=SMALL).contains(&selected.len)
            && selected.order.is_none()
            && selected.frame.is_none();
        let is_plain = memory.positions.run_count() == 1
            && memory.region.len() as u64 == selected.len * memory.data_type.size() as u64;
        if !is_small || !is_plain || step_of(selected).is_none() {
            return false;
        }
        let group = self.group(direction, var);
        group.seen += 1;
        group.seen > UNMERGED
    }

    /// A request that is refused changes nothing.
    pub(super) fn add(
        &mut self,
        dataset: &Dataset,
        (number, direction, var): (usize, Direction, usize),
        selected: &Selected,
        Memory { region, data_type, .. }: Memory<'a>,
    ) -> Result<()> {
        let conversion = dataset.conversion(direction, var, data_type)?;
        let size = selected.len as usize * dataset.header.vars[var].data_type.size();
        let group = self.group(direction, var);
        if direction == Read {
            dataset.check_readable(var, &selected.pattern, true)?;
            memory::reserve(&mut group.destinations, 1, "requests")?;
        }
        memory::reserve(&mut group.bytes, size, "bytes of requests")?;
        group.runs.add(&selected.pattern)?;
        let start = group.bytes.len();
        group.bytes.resize(start + size, 0);
        if direction == Read {
            let (first, step) = (selected.pattern.at(0), step_of(selected).unwrap_or(1));
            group.destinations.push(Destination { number, region, data_type, first, step });
        } else if let Some(at) =
            conversion.run(region.run(0, region.len() as u64), &mut group.bytes[start..])
        {
            let index = selected.pattern.at(at as u64);
            let error = dataset.misfit_error(Write, (var, &None), index, data_type);
            dataset.note_refusal(&error);
            self.misfits.push((number, error));
        }
        Ok(())
    }

    /// Adds the merged writes of one variable to `puts`, which must not outlive this.
    pub(super) fn end_puts(
        &mut self,
        dataset: &Dataset,
        var: usize,
        puts: &mut List<'a>,
    ) -> Result<()> {
        let has_list = |group: &&mut Group<'_>| !group.bytes.is_empty();
        let Some(mut group) = self.puts.get_mut(&var).filter(has_list).map(std::mem::take) else {
            return Ok(());
        };
        // SAFETY: the bytes are kept in `written`, where nothing touches them.
        let ended = unsafe { group.end(dataset, (Write, var), puts) };
        self.written.push(group.bytes);
        // Earlier requests are lost with this list, so the whole call must fail.
        ended.inspect_err(|error| self.lost = Some(error.clone()))
    }

    /// The same for all variables, and for reads too.
    pub(super) fn end(
        &mut self,
        dataset: &Dataset,
        puts: &mut List<'a>,
        gets: &mut List<'a>,
    ) -> Result<()> {
        for var in Vec::from_iter(self.puts.keys().copied()) {
            self.end_puts(dataset, var, puts)?;
        }
        for (&var, group) in &mut self.gets {
            // SAFETY: only `deliver` uses the bytes, once the requests are gone.
            unsafe { group.end(dataset, (Read, var), gets) }?;
        }
        self.lost.take().map_or(Ok(()), Err)
    }

    /// Gives the reads their values, and tells which requests have met values out of range.
    pub(super) fn deliver(mut self, dataset: &Dataset) -> Result<Vec<(usize, Error)>> {
        for (var, group) in self.gets {
            let (mut rest, size) = (&group.bytes[..], dataset.header.vars[var].data_type.size());
            for Destination { number, region, data_type, first, step } in group.destinations {
                let own;
                (own, rest) = rest.split_at(region.len() / data_type.size() * size);
                // SAFETY: a read has its memory to itself.
                let output = unsafe { region.run_mut(0, region.len() as u64) };
                if let Some(at) = dataset.conversion(Read, var, data_type)?.run(own, output) {
                    let index = first + at as u64 * u64::from(step);
                    self.misfits
                        .push((number, dataset.misfit_error(Read, (var, &None), index, data_type)));
                }
            }
        }
        Ok(self.misfits)
    }
}
