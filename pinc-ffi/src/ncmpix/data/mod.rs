//! The two functions behind all of put, get, iput, iget, bput, mput and mget.

mod buffer;
mod place;
pub(super) mod records;
pub(super) mod wait;

use pinc_core::internal::{Transfer, first_failure, push};

pub(crate) use self::buffer::Buffer;
pub(crate) use self::place::Place;
use super::define::check_has_values;
use super::file::{File, with_definitions};
use crate::constants::{NC_EIOMISMATCH, NC_REQ_NULL};
use crate::fault::{Fault, Result, ensure};
use crate::pointer::{Out, size};

/// An iput of up to this many bytes is copied. PnetCDF does so too, and programs that queue a
/// variable on the stack have come to rely on it.
const COPIED: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Put,
    /// A put whose values are copied when it is queued.
    BufferedPut,
    Get,
}

/// One request, as C gave it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item<'a> {
    pub(crate) varid: i32,
    pub(crate) place: Place<'a>,
    pub(crate) buffer: Buffer,
}

impl File {
    /// Makes PnetCDF's checks. `None` if there is nothing to transfer.
    fn prepare(
        &mut self,
        verb: Verb,
        Item { varid, place, buffer }: Item,
    ) -> Result<Option<Transfer>> {
        let (var, stored) = self.var(varid).map(|var| (var.id(), var.data_type()))?;
        let mut prepare = || {
            check_has_values(stored)?;
            buffer.check_text(stored)?;
            if verb == Verb::BufferedPut {
                self.attached.size()?;
            }
            let part = place.select(&mut self.raw, var, verb != Verb::Get)?;
            let selected = (part.count(), place.map(&self.raw, var));
            let memory = buffer.locate(stored, selected, self.as_pnetcdf)?;
            // SAFETY: C has lent the buffer to the request until that is complete or copied.
            let new = |memory| unsafe { Transfer::new(var, verb != Verb::Get, part, memory) };
            Ok(memory.map(new).transpose()?)
        };
        prepare().map_err(|fault: Fault| {
            fault.about(format_args!("`{}`", self.raw.variable(var).map_or("", |var| var.name())))
        })
    }

    /// Prepares all items. If one is bad, none is transferred.
    fn prepare_all<'a>(
        &mut self,
        verb: Verb,
        count: i32,
        item: &dyn Fn(usize) -> Result<Item<'a>>,
    ) -> Result<Vec<Transfer>> {
        let mut transfers = Vec::with_capacity(1);
        let prepare = |index| match self.prepare(verb, item(index)?)? {
            Some(transfer) => Ok(push(&mut transfers, transfer, "requests")?),
            None => Ok(()),
        };
        // A buffer of the wrong size is reported only if no item has another mistake.
        let faults = (0..size(count, "num")?).map(prepare).filter_map(Result::err);
        let fault = faults.min_by_key(|fault: &Fault| fault.code == NC_EIOMISMATCH);
        fault.map_or(Ok(transfers), Err)
    }

    /// The fast path for a valid item that is contiguous in the file and in memory. `None` for others.
    #[inline]
    fn run_contiguous(
        &mut self,
        call: Option<&'static str>,
        verb: Verb,
        Item { varid, place, buffer }: &Item,
    ) -> Option<pinc_core::Result<()>> {
        let (var, memory) = (*varid as usize, buffer.plain()?);
        let slab = place.plain_slab(&self.raw, var)?;
        // SAFETY: C has lent the buffer for this call, and the mode has been checked.
        unsafe { self.raw.run_contiguous(call, (var, verb != Verb::Get), &slab, memory) }
    }

    /// Calls [`note_refusal`](Self::note_refusal), unless the verb is a get.
    #[inline]
    fn note_refused_put<T>(&mut self, verb: Verb, result: Result<T>) -> Result<T> {
        if verb == Verb::Get { result } else { self.note_refusal(result) }
    }

    /// Whether PnetCDF would have copied the values of this iput. Its programs reuse the buffer then.
    fn would_copy(&self, transfer: &Transfer, item: &Item) -> bool {
        let never_swaps = || self.hints.get("nc_in_place_swap") == Some("disable");
        self.as_pnetcdf && ((transfer.is_scattered() && !item.buffer.is_section()) || never_swaps())
    }

    /// Gives the request its `id`. Under PnetCDF's rules a put is converted now, and is queued even
    /// if a value is out of range.
    fn queue(&mut self, verb: Verb, item: Item, id: Out<i32>) -> Result {
        let Some(mut transfer) = self.prepare(verb, item)? else { return Ok(()) };
        let stored = self.var(item.varid)?.data_type();
        let stored_size = transfer.count() * stored.size();
        ensure!(!self.raw.queue.is_full(), NC_EMAX_REQ, "the request ids are used up");
        let (is_buffered, mut range) = (verb == Verb::BufferedPut, Ok(()));
        let converts = self.as_pnetcdf && verb != Verb::Get && transfer.data_type() != stored;
        let copies = is_buffered
            || stored_size.min(transfer.size()) <= COPIED
            || self.would_copy(&transfer, &item);
        let queue = || {
            if converts {
                range = self.raw.convert(&mut transfer)?;
            } else if copies {
                transfer.copy()?;
            }
            Ok(self.raw.queue.push(transfer)?)
        };
        id.set(if is_buffered { self.attached.take(stored_size, queue) } else { queue() }?);
        Ok(range?)
    }
}

/// Transfers `count` items at once, collectively if `all`.
pub(crate) fn now<'a>(
    ncid: i32,
    verb: Verb,
    all: bool,
    count: i32,
    item: &dyn Fn(usize) -> Result<Item<'a>>,
) -> Result {
    with_definitions(ncid, |file| {
        let writes = verb != Verb::Get;
        if writes {
            file.check_writable()?;
        }
        file.note_refused_put(verb, file.check_data_mode(all))?;
        let call = all.then_some(if writes { "write" } else { "read" });
        let only = (count == 1).then(|| item(0).ok()).flatten();
        if let Some(result) = only.and_then(|item| file.run_contiguous(call, verb, &item)) {
            return Ok(result?);
        }
        let (transfers, checked) = match file.prepare_all(verb, count, item) {
            Ok(transfers) => (transfers, Ok(())),
            Err(fault) => (Vec::new(), file.note_refused_put(verb, Err(fault))),
        };
        let failures = match call {
            Some(call) if writes => file.raw.write(call, transfers),
            _ => file.raw.run(call, transfers),
        };
        checked.and(failures.and_then(first_failure).map_err(Into::into))
    })
}

/// Queues an item. Local, and allowed in any mode.
pub(crate) fn post(ncid: i32, verb: Verb, item: Item, id: Out<i32>) -> Result {
    id.set(NC_REQ_NULL);
    with_definitions(ncid, |file| {
        if verb != Verb::Get {
            file.check_writable()?;
        }
        let queued = file.queue(verb, item, id);
        file.note_refused_put(verb, queued)
    })
}
