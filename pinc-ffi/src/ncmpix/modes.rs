//! Define mode, the two data modes, sync and close.

use super::file::{self, File, open_ids, take_file, with_file};
use crate::constants::NC_EBADID;
use crate::fault::{Fault, Result, ensure};

impl File {
    /// Whether a rank may have written records or chunks that the others do not know of. If not,
    /// the ranks have nothing to settle.
    fn may_be_unsettled(&self) -> bool {
        let can_differ = self.raw.record_size() > 0 || self.raw.format().is_netcdf4();
        self.independent && self.writable && can_differ
    }

    fn end_independent(&mut self, call: &'static str) -> Result {
        // Hosts with caches of their own see each other's writes only after they have settled.
        let needs_flush = self.independent && self.writable && !self.raw.facts().coherent;
        let settled =
            if needs_flush || self.may_be_unsettled() { self.raw.settle(call) } else { Ok(()) };
        self.independent = false;
        self.raw.expect_independent(false)?;
        Ok(settled?)
    }
}

pub(crate) fn enddef(ncid: i32) -> Result {
    _enddef(ncid, 0, 0, 0, 0)
}

pub(crate) fn _enddef(
    ncid: i32,
    room: i64,
    alignment: i64,
    record_room: i64,
    record_alignment: i64,
) -> Result {
    with_file(ncid, |file| {
        file.check_defining()?;
        let spacing = [room, alignment, record_room, record_alignment];
        // All ranks must give the same numbers, so pinc-core checks them once it has compared them.
        file.raw.finish(spacing.map(|bytes| bytes as u64), file.as_pnetcdf)?;
        file.is_new = false;
        Ok(())
    })
}

pub(crate) fn redef(ncid: i32) -> Result {
    with_file(ncid, |file| {
        file.check_writable()?;
        file.check_not_defining()?;
        file.end_independent("redefine")?;
        file.raw.begin_definitions();
        Ok(())
    })
}

pub(crate) fn begin_indep_data(ncid: i32) -> Result {
    with_file(ncid, |file| {
        file.check_not_defining()?;
        file.independent = true;
        file::salvage_at_exit();
        Ok(file.raw.expect_independent(true)?)
    })
}

pub(crate) fn end_indep_data(ncid: i32) -> Result {
    with_file(ncid, |file| {
        file.check_not_defining().and_then(|()| file.end_independent("end_indep_data"))
    })
}

pub(crate) fn sync(ncid: i32) -> Result {
    with_file(ncid, |file| {
        file.check_not_defining()?;
        let synced = match file.writable {
            true if file.may_be_unsettled() => file.raw.sync(),
            true => file.raw.sync_alone(),
            // PnetCDF's sync of a reader is local, and its programs may rely on that.
            false if file.independent || file.as_pnetcdf => file.raw.sync_alone(),
            false => file.raw.sync(),
        };
        Ok(synced?)
    })
}

pub(crate) fn sync_numrecs(ncid: i32) -> Result {
    with_file(ncid, |file| {
        file.check_not_defining()?;
        ensure!(file.writable || file.raw.record_size() == 0, NC_EPERM);
        Ok(if file.may_be_unsettled() { file.raw.count_records() } else { Ok(()) }?)
    })
}

/// Waits for the background writer, and reports its failures.
pub(crate) fn flush(ncid: i32) -> Result {
    with_file(ncid, |file| Ok(file.raw.report(Ok(()))?))
}

/// Flushes every open file, before the rank leaves the job.
pub(crate) fn flush_all() -> Result {
    // Another thread may have closed one meanwhile.
    let results: Vec<_> = open_ids().into_iter().map(flush).collect();
    results.into_iter().filter(|it| !matches!(it, Err(Fault { code: NC_EBADID, .. }))).collect()
}

pub(crate) fn abort(ncid: i32) -> Result {
    Ok(take_file(ncid)?.raw.abort()?)
}

pub(crate) fn close(ncid: i32) -> Result {
    let mut file = take_file(ncid)?;
    let finished = match file.is_defining() {
        true => file.raw.finish([0; 4], file.as_pnetcdf).map_err(Into::into),
        false => Ok(()),
    };
    file.raw.discard_definitions();
    let completed = finished.clone().and(file.complete_puts());
    let closed = if finished.is_ok() { file.raw.close() } else { file.raw.abort() };
    // A failure to close takes precedence over that of a request.
    closed.map_err(Into::into).and(completed)
}
