//! The two functions behind all of put, get, iput, iget, bput, mput and mget.

mod background;
mod buffer;
mod lists;
mod place;
pub(super) mod queue;

use pinc_core::internal::{Foreign, Raw, Transfer};
use pinc_core::{Selection, VarId};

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
}

// SAFETY: `memory` points into `copy`, or at a buffer that C has lent to the request, whichever
// thread completes it.
unsafe impl Send for Request {}

impl Request {
    /// The bytes of its values in memory.
    fn size(&self) -> usize {
        self.len.saturating_mul(self.memory.data_type.size())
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
        let memory = buffer.locate(var.data_type(), &selected).map_err(about)?;
        let (var, Selected { selection, len, .. }) = (var.id(), selected);
        Ok(memory.map(|memory| Request { verb, var, selection, memory, len, copy: Vec::new() }))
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
        let call = all.then_some(if verb == Verb::Get { "read" } else { "write" });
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
