//! The two functions behind all of put, get, iput, iget, bput, mput and mget.

mod background;
mod buffer;
mod lists;
mod place;
pub(super) mod queue;

use pinc_core::internal::{Foreign, Places, Raw, Transfer};
use pinc_core::{DataType, Selection, VarId};

pub(super) use self::background::Background;
pub(crate) use self::buffer::Buffer;
pub(super) use self::lists::Lists;
pub(crate) use self::place::Place;
use self::place::Selected;
pub(super) use self::queue::Queue;
use super::file::{File, with_definitions};
use crate::constants::{NC_EIOMISMATCH, NC_REQ_NULL};
use crate::fault::{Fault, Result};
use crate::pointer::{Out, size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Put,
    /// A put whose values are copied when it is queued.
    BufferedPut,
    Get,
}

/// One request, as C gave it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item {
    pub(crate) varid: i32,
    pub(crate) place: Place,
    pub(crate) buffer: Buffer,
}

/// One request that has passed PnetCDF's checks, and no longer needs C's arrays.
#[derive(Debug)]
struct Request {
    verb: Verb,
    var: VarId,
    selection: Selection,
    memory: Foreign,
    /// The number of values.
    len: usize,
    /// The values, if `memory` points to a copy of them.
    copy: Vec<u8>,
    /// The bytes that a get spreads `copy` over.
    spread: Option<Box<Foreign>>,
}

// SAFETY: `memory` and `spread` point into `copy`, or at a buffer that C has lent to the request,
// whichever thread completes it.
unsafe impl Send for Request {}

impl Request {
    /// The bytes of its values in memory.
    fn size(&self) -> usize {
        self.len.saturating_mul(self.memory.data_type.size())
    }

    /// Values that are not a whole number of values apart go through a copy of their bytes.
    #[cold]
    fn stage(&mut self, data_type: DataType) -> Result {
        self.spread = (self.verb == Verb::Get).then(|| self.memory.clone().into());
        // SAFETY: C has lent the buffer for at least this call.
        unsafe { self.memory.move_to(&mut self.copy) }?;
        (self.memory.data_type, self.memory.places) = (data_type, Places::Plain(self.len));
        Ok(())
    }
}

/// Runs requests, as the collective `call` if there is one, and gives those that have failed.
fn run(raw: &mut Raw, call: Option<&'static str>, requests: &[Request]) -> Result<Failures> {
    let transfers = requests.iter().map(|Request { verb, var, selection, memory, .. }| Transfer {
        var: *var,
        selection,
        memory,
        writes: *verb != Verb::Get,
    });
    // SAFETY: C has lent each buffer to its request until that is complete.
    let failures = unsafe { raw.run(call, transfers) }?;
    for Request { spread, copy, .. } in requests {
        // SAFETY: as above.
        spread.as_ref().map_or(Ok(()), |bytes| unsafe { bytes.fill_from(copy) })?;
    }
    Ok(failures.into_iter().map(|(index, error)| (index, error.into())).collect())
}

/// By the index of their request, in order.
type Failures = Vec<(usize, Fault)>;

fn first(failures: Failures) -> Result {
    failures.into_iter().next().map_or(Ok(()), |(_, fault)| Err(fault))
}

impl File {
    /// `None` if there is nothing to transfer.
    fn prepare(
        &mut self,
        verb: Verb,
        Item { varid, place, buffer }: Item,
    ) -> Result<Option<Request>> {
        // These depend on the record count.
        if verb == Verb::Get || matches!(place, Place::Whole) && self.var(varid)?.is_record() {
            self.catch_up();
        }
        let var = self.raw.variable(self.var(varid)?.id())?;
        let about = |fault: Fault| Fault {
            message: format!("`{}`: {}", var.name(), fault.message),
            ..fault
        };
        buffer.check_text(var.data_type()).map_err(about)?;
        if verb == Verb::BufferedPut {
            self.queue.capacity()?;
        }
        let selected = place.select(&self.raw, var, verb, &mut self.lists).map_err(about)?;
        let located = buffer.locate(var.data_type(), &selected, self.as_pnetcdf).map_err(about)?;
        let Some((data_type, memory)) = located else { return Ok(None) };
        let (var, Selected { selection, len, .. }) = (var.id(), selected);
        let mut request =
            Request { verb, var, selection, memory, len, copy: Vec::new(), spread: None };
        if request.memory.data_type != data_type {
            request.stage(data_type)?;
        }
        Ok(Some(request))
    }

    /// Runs an item the short way, if it is a good one that lies in a row on both sides.
    #[inline]
    fn run_stretch(
        &mut self,
        call: Option<&'static str>,
        verb: Verb,
        Item { varid, place, buffer }: &Item,
    ) -> Option<pinc_core::Result<()>> {
        let (start, count) = match *place {
            Place::Element(start) => (start, None),
            Place::Slab { start, count, stride, imap } if stride.is_null() && imap.is_null() => {
                (start, Some(count))
            }
            _ => return None,
        };
        let memory = buffer.plain().filter(|_| self.background.is_off())?;
        let axis = |axis| Some((start.get(axis)?, count.map_or(Some(1), |it| it.get(axis))?));
        // SAFETY: C has lent the buffer for this call, and the mode has been checked.
        unsafe { self.raw.run_stretch(call, (*varid as usize, verb != Verb::Get), axis, memory) }
    }

    /// [`run`], or else leaves that to the background.
    fn run(&mut self, call: Option<&'static str>, requests: &mut Vec<Request>) -> Result<Failures> {
        if self.hand_over(call, requests) {
            return Ok(Vec::new());
        }
        self.catch_up();
        run(&mut self.raw, call, requests)
    }
}

/// Transfers `count` items at once, collectively if `all`.
pub(crate) fn now(
    ncid: i32,
    verb: Verb,
    all: bool,
    count: i32,
    item: &dyn Fn(usize) -> Result<Item>,
) -> Result {
    with_definitions(ncid, |file| {
        if verb != Verb::Get {
            file.check_writable()?;
        }
        file.check_data_mode(all)?;
        let call = all.then_some(if verb == Verb::Get { "read" } else { "write" });
        let only = (count == 1).then(|| item(0).ok()).flatten();
        if let Some(result) = only.and_then(|item| file.run_stretch(call, verb, &item)) {
            return Ok(result?);
        }
        let mut requests = Vec::with_capacity(1);
        let checked = size(count, "num").and_then(|count| {
            let prepare = |index| file.prepare(verb, item(index)?).map(|it| requests.extend(it));
            // Buffers are looked at only when all selections are good.
            let faults = (0..count).map(prepare).filter_map(Result::err);
            faults.min_by_key(|fault| fault.code == NC_EIOMISMATCH).map_or(Ok(()), Err)
        });
        if checked.is_err() {
            requests.clear();
        }
        checked.and(file.run(call, &mut requests).and_then(first))
    })
}

/// Queues an item. Local, and allowed in any mode.
pub(crate) fn post(ncid: i32, verb: Verb, item: Item, id: Out<i32>) -> Result {
    id.set(NC_REQ_NULL);
    with_definitions(ncid, |file| {
        if verb != Verb::Get {
            file.check_writable()?;
        }
        let request = file.prepare(verb, item)?;
        let Some(request) = request else { return Ok(()) };
        let stored_size = request.len * file.var(item.varid)?.data_type().size();
        id.give(file.queue.push(request, stored_size)?)
    })
}
