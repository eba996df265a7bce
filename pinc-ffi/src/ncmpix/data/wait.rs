//! Waiting for queued requests, cancelling them, and the room that buffered puts may take.

use pinc_core::internal::{Transfer, first_failure, reserve, worse};

use crate::constants::*;
use crate::fault::{Fault, Result, ensure, fault};
use crate::ncmpix::file::{File, with_file};
use crate::pointer::Out;

/// The arguments of a wait or a cancel. Unless an array is null, it has `count` entries.
#[derive(Clone, Copy, Debug)]
struct RequestList<'a> {
    count: i32,
    ids: Out<'a, i32>,
    statuses: Out<'a, i32>,
}

/// The requests that a list names, in the order in which they were queued.
#[derive(Debug, Default)]
struct Taken {
    transfers: Vec<Transfer>,
    /// The id of each and its place in the caller's arrays, if it is named by its id.
    places: Vec<(i32, u32)>,
    /// Why some were not found.
    fault: Option<Fault>,
}

impl RequestList<'_> {
    fn set_status(&self, place: u32, code: i32) {
        assert!(i64::from(place) < self.count.into());
        // SAFETY: the place is within the array.
        unsafe { self.statuses.set_at(place as usize, code) };
    }
}

impl File {
    fn take(&mut self, list: RequestList<'_>) -> Taken {
        let (queue, count) = (&mut self.raw.queue, list.count);
        let of_kind = |transfers| Taken { transfers, ..Taken::default() };
        let taken = match count {
            NC_REQ_ALL => queue.take_if(|_| true).map(of_kind).map_err(Fault::from),
            NC_GET_REQ_ALL | NC_PUT_REQ_ALL => {
                let writes = count == NC_PUT_REQ_ALL;
                queue.take_if(|it| it.writes() == writes).map(of_kind).map_err(Fault::from)
            }
            0 => Ok(Taken::default()),
            1.. if !list.ids.is_null() => {
                self.apply_whole_queue_rule(list);
                self.take_by_id(list)
            }
            _ => Err(fault!(NC_EINVAL, "there are not {count} requests to be had")),
        };
        self.attached.release(|id| self.raw.queue.contains(id));
        taken.unwrap_or_else(|fault| Taken { fault: Some(fault), ..Taken::default() })
    }

    /// In PnetCDF, a list as long as the queue means the whole queue, whatever its ids. Programs that
    /// lose their ids rely on this. The exception is a queue of puts and gets, if statuses are wanted.
    fn apply_whole_queue_rule(&self, list: RequestList<'_>) {
        let (queue, count) = (&self.raw.queue, list.count as usize);
        if !self.as_pnetcdf || count != queue.count() {
            return;
        }
        // SAFETY: the array has `count` entries.
        let mut ids =
            Vec::from_iter(unsafe { list.ids.input().or_empty(count) }.iter().map(|id| id.0));
        ids.sort_unstable();
        let writes = queue.iter().filter(|(_, it)| it.writes()).count();
        let is_all = list.statuses.is_null() || writes == 0 || writes == count;
        if is_all && !ids.into_iter().eq(queue.iter().map(|(id, _)| id)) {
            // SAFETY: the queue has as many entries as the array.
            queue.iter().enumerate().for_each(|(at, (id, _))| unsafe { list.ids.set_at(at, id) });
        }
    }

    /// An unknown id, or one that is named again, gets its status at once.
    fn take_by_id(&mut self, list: RequestList<'_>) -> Result<Taken> {
        let (queue, count, mut places) = (&mut self.raw.queue, list.count as usize, Vec::new());
        reserve(&mut places, count, "requests")?;
        // SAFETY: the array has `count` entries, and they are copied before any changes.
        places.extend(unsafe { list.ids.input().or_empty(count) }.iter().map(|id| id.0).zip(0..));
        places.sort_unstable();
        let (mut previous, mut unknown) = (NC_REQ_NULL, None);
        places.retain(|&(id, place)| {
            let is_pending = std::mem::replace(&mut previous, id) != id && queue.contains(id);
            let is_unknown = !is_pending && id != NC_REQ_NULL;
            list.set_status(place, if is_unknown { NC_EINVAL_REQUEST } else { NC_NOERR });
            unknown = unknown.into_iter().chain(is_unknown.then_some((place, id))).min();
            is_pending
        });
        let transfers = queue.take(places.iter().map(|&(id, _)| id))?;
        // SAFETY: each place is within the array.
        places.iter().for_each(|&(_, at)| unsafe { list.ids.set_at(at as usize, NC_REQ_NULL) });
        let fault = |(_, id)| fault!(NC_EINVAL_REQUEST, "no pending request has the id {id}");
        Ok(Taken { transfers, places, fault: unknown.map(fault) })
    }

    /// A collective wait for puts alone may leave them to the background.
    fn wait(&mut self, list: RequestList<'_>, all: bool) -> Result {
        // This call reports earlier background failures. A later call reports this one's.
        let earlier = self.raw.report(Ok(()));
        let Taken { transfers, places, fault } = self.take(list);
        let failures = match all && !transfers.is_empty() && transfers.iter().all(Transfer::writes)
        {
            true => self.raw.write("wait", transfers),
            false => self.raw.run(all.then_some("wait"), transfers),
        };
        let code = |error: &pinc_core::Error| Fault::from(error.clone()).code;
        match &failures {
            Ok(failures) => {
                let placed =
                    failures.iter().filter_map(|(at, error)| Some((places.get(*at)?, error)));
                placed.for_each(|(&(_, place), error)| list.set_status(place, code(error)));
            }
            Err(error) => {
                let code = code(error);
                places.iter().for_each(|&(_, place)| list.set_status(place, code));
            }
        }
        match worse(earlier, failures.and_then(first_failure)) {
            Err(error) if error.is_grave() => Err(error.into()),
            result => fault.map_or(Ok(()), Err).and(result.map_err(Into::into)),
        }
    }

    /// Before a close: writes what is queued, unless PnetCDF's rules apply, and reports the rest.
    pub(in crate::ncmpix) fn complete_puts(&mut self) -> Result {
        // Variables are gone if their definition has just failed.
        let (vars, completes) = (self.raw.variable_count(), !self.as_pnetcdf);
        let orphans = self.raw.queue.take_if(|it| it.var() >= vars).map(drop);
        if self.writable {
            let puts = orphans.and_then(|()| self.raw.queue.take_if(|it| completes && it.writes()));
            if self.raw.queue.has_writes() || puts.is_err() {
                self.raw.note_refusal("some puts were never waited for");
            }
            let taken = puts.as_ref().map(drop).map_err(Clone::clone);
            let written = self.raw.run(Some("close"), puts.unwrap_or_default());
            self.raw.report(taken.and(written).and_then(first_failure))?;
        }
        let (left, path) = (self.raw.queue.count(), self.raw.path().display());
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
    let list = RequestList { count, ids, statuses };
    with_file(ncid, |file| file.check_data_mode(false).and_then(|()| file.wait(list, false)))
}

pub(crate) fn wait_all(ncid: i32, count: i32, ids: Out<i32>, statuses: Out<i32>) -> Result {
    let list = RequestList { count, ids, statuses };
    with_file(ncid, |file| file.check_data_mode(true).and_then(|()| file.wait(list, true)))
}

pub(crate) fn cancel(ncid: i32, count: i32, ids: Out<i32>, statuses: Out<i32>) -> Result {
    with_file(ncid, |file| {
        file.take(RequestList { count, ids, statuses }).fault.map_or(Ok(()), Err)
    })
}

pub(crate) fn inq_nreqs(ncid: i32, count: Out<i32>) -> Result {
    with_file(ncid, |file| count.give(file.raw.queue.count() as i32))
}

pub(crate) fn buffer_attach(ncid: i32, size: i64) -> Result {
    with_file(ncid, |file| file.attached.attach(size))
}

pub(crate) fn buffer_detach(ncid: i32) -> Result {
    with_file(ncid, |file| file.attached.detach())
}

pub(crate) fn inq_buffer_size(ncid: i32, size: Out<i64>) -> Result {
    with_file(ncid, |file| size.give(file.attached.size()? as i64))
}

pub(crate) fn inq_buffer_usage(ncid: i32, usage: Out<i64>) -> Result {
    with_file(ncid, |file| usage.give(file.attached.usage()? as i64))
}
