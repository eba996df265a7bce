//! Requests that wait for a `wait`, and the room that buffered puts may take.

use std::collections::BTreeMap;

use super::{Request, Verb, first};
use crate::constants::*;
use crate::fault::{Fault, Result, ensure, fault};
use crate::ncmpix::file::{File, with_file};
use crate::pointer::Out;

/// An iput of up to this many bytes is copied. PnetCDF does so too, and programs that queue a
/// variable on the stack have come to rely on it.
const COPIED: usize = 4096;

#[derive(Debug, Default)]
pub(in crate::ncmpix) struct Queue {
    /// By id, which is also their order.
    pending: BTreeMap<i32, Request>,
    next_id: i32,
    /// The size of the attached buffer.
    capacity: Option<usize>,
    /// The id of each buffered put, and the usage up to and with it. As in PnetCDF, room is
    /// counted in bytes of the file, and is given back from the end only.
    buffered: Vec<(i32, usize)>,
}

impl Queue {
    fn usage(&self) -> usize {
        self.buffered.last().map_or(0, |(_, usage)| *usage)
    }

    pub(super) fn capacity(&self) -> Result<usize> {
        self.capacity.ok_or_else(|| fault!(NC_ENULLABUF))
    }

    /// Gives the request's id. It has `stored_size` bytes in the file.
    pub(super) fn push(&mut self, mut request: Request, stored_size: usize) -> Result<i32> {
        let (id, buffered) = (self.next_id, request.verb == Verb::BufferedPut);
        if buffered {
            let free = self.capacity()? - self.usage();
            ensure!(
                stored_size <= free,
                NC_EINSUFFBUF,
                "{stored_size} bytes are needed, and {free} are free"
            );
        }
        let size = stored_size.min(request.size());
        if request.copy.is_empty() && (buffered || request.verb == Verb::Put && size <= COPIED) {
            // SAFETY: C has lent the buffer for at least this call.
            unsafe { request.memory.move_to(&mut request.copy) }?;
        }
        self.next_id =
            id.checked_add(1).ok_or_else(|| fault!(NC_EMAX_REQ, "the request ids are used up"))?;
        self.buffered.extend(buffered.then_some((id, self.usage() + stored_size)));
        self.pending.insert(id, request);
        Ok(id)
    }

    /// Takes the requests that a wait or a cancel names, in the order they were queued, each with
    /// its place in the caller's arrays. Unknown ids are reported at once.
    fn take(
        &mut self,
        count: i32,
        ids: Out<i32>,
        statuses: Out<i32>,
    ) -> (Vec<(Option<usize>, Request)>, Result) {
        let (mut taken, mut result) = (BTreeMap::new(), Ok(()));
        if count < NC_PUT_REQ_ALL || (count > 0 && ids.is_null()) {
            return (
                Vec::new(),
                Err(fault!(NC_EINVAL, "there are not {count} requests to be had")),
            );
        }
        if count < 0 {
            let spared = if count == NC_GET_REQ_ALL {
                |verb| verb != Verb::Get
            } else {
                |verb| verb == Verb::Get
            };
            for (id, request) in std::mem::take(&mut self.pending) {
                match count != NC_REQ_ALL && spared(request.verb) {
                    true => _ = self.pending.insert(id, request),
                    false => _ = taken.insert(id, (None, request)),
                }
            }
        }
        for index in 0..count.max(0) as usize {
            let id = ids.input().at_or_null(index);
            statuses.set_at(index, NC_NOERR);
            if let Some(request) = self.pending.remove(&id) {
                taken.insert(id, (Some(index), request));
                ids.set_at(index, NC_REQ_NULL);
            } else if id != NC_REQ_NULL {
                statuses.set_at(index, NC_EINVAL_REQUEST);
                result = result
                    .and(Err(fault!(NC_EINVAL_REQUEST, "no pending request has the id {id}")));
            }
        }
        while self.buffered.pop_if(|(id, _)| !self.pending.contains_key(id)).is_some() {}
        // Ids start again only when they are half used up, so that a stale one is found out.
        if self.pending.is_empty() && self.next_id > i32::MAX / 2 {
            self.next_id = 0;
        }
        (taken.into_values().collect(), result)
    }
}

impl File {
    fn wait(
        &mut self,
        call: Option<&'static str>,
        count: i32,
        ids: Out<i32>,
        statuses: Out<i32>,
    ) -> Result {
        let (taken, named) = self.queue.take(count, ids, statuses);
        let (places, mut requests): (Vec<_>, Vec<_>) = taken.into_iter().unzip();
        let failures = self.run(call, &mut requests);
        let report = |place: &Option<usize>, fault: &Fault| {
            place.iter().for_each(|&at| statuses.set_at(at, fault.code))
        };
        match &failures {
            Ok(failures) => {
                failures.iter().for_each(|(index, fault)| report(&places[*index], fault))
            }
            Err(fault) => places.iter().for_each(|place| report(place, fault)),
        }
        self.background.merged_with(failures.and_then(|failures| named.and(first(failures))))
    }

    /// Before a close: writes what is queued, unless PnetCDF's rules apply, and reports the rest.
    pub(in crate::ncmpix) fn complete_puts(&mut self) -> Result {
        // Variables are gone if their definition has just failed.
        self.queue.pending.retain(|_, request| request.var.index() < self.raw.variable_count());
        if self.writable {
            let count = if self.as_pnetcdf { 0 } else { NC_PUT_REQ_ALL };
            self.wait(Some("close"), count, Out::default(), Out::default())?;
        }
        let (left, path) = (self.queue.pending.len(), self.raw.path().display());
        let what = if self.as_pnetcdf { "requests" } else { "reads" };
        ensure!(
            left == 0,
            NC_EPENDING,
            "{path} is closed, and {left} pending {what} were cancelled"
        );
        Ok(())
    }
}

pub(crate) fn wait(ncid: i32, count: i32, ids: Out<i32>, statuses: Out<i32>) -> Result {
    with_file(ncid, |file| {
        file.check_data_mode(false).and_then(|()| file.wait(None, count, ids, statuses))
    })
}

pub(crate) fn wait_all(ncid: i32, count: i32, ids: Out<i32>, statuses: Out<i32>) -> Result {
    with_file(ncid, |file| {
        file.check_data_mode(true).and_then(|()| file.wait(Some("wait"), count, ids, statuses))
    })
}

pub(crate) fn cancel(ncid: i32, count: i32, ids: Out<i32>, statuses: Out<i32>) -> Result {
    with_file(ncid, |file| file.queue.take(count, ids, statuses).1)
}

pub(crate) fn inq_nreqs(ncid: i32, count: Out<i32>) -> Result {
    with_file(ncid, |file| count.required("nreqs")?.give(file.queue.pending.len() as i32))
}

/// This only sets a limit. Memory is taken as puts are queued.
pub(crate) fn buffer_attach(ncid: i32, size: i64) -> Result {
    with_file(ncid, |file| {
        ensure!(size > 0, NC_ENULLBUF, "the size is {size}");
        ensure!(file.queue.capacity.is_none(), NC_EPREVATTACHBUF);
        file.queue.capacity = Some(size as usize);
        Ok(())
    })
}

pub(crate) fn buffer_detach(ncid: i32) -> Result {
    with_file(ncid, |file| {
        file.queue.capacity()?;
        ensure!(file.queue.buffered.is_empty(), NC_EPENDINGBPUT);
        file.queue.capacity = None;
        Ok(())
    })
}

pub(crate) fn inq_buffer_size(ncid: i32, size: Out<i64>) -> Result {
    with_file(ncid, |file| size.give(file.queue.capacity()? as i64))
}

pub(crate) fn inq_buffer_usage(ncid: i32, usage: Out<i64>) -> Result {
    with_file(ncid, |file| {
        file.queue.capacity().and_then(|_| usage.give(file.queue.usage() as i64))
    })
}
