//! The attached buffer of `bput`. It is only a limit: memory is taken as puts are queued.

use crate::fault::{Result, ensure, fault};

#[derive(Debug, Default)]
pub(super) struct Attached {
    size: Option<usize>,
    /// The id of each buffered put, and the usage up to and including it. As in PnetCDF, usage is
    /// counted in bytes of the file, and is released only from the end.
    puts: Vec<(i32, usize)>,
}

impl Attached {
    pub(super) fn attach(&mut self, size: i64) -> Result {
        ensure!(size > 0, NC_ENULLBUF, "the size is {size}");
        ensure!(self.size.is_none(), NC_EPREVATTACHBUF);
        self.size = Some(size as usize);
        Ok(())
    }

    pub(super) fn detach(&mut self) -> Result {
        self.size()?;
        ensure!(self.puts.is_empty(), NC_EPENDINGBPUT);
        self.size = None;
        Ok(())
    }

    pub(super) fn size(&self) -> Result<usize> {
        self.size.ok_or_else(|| fault!(NC_ENULLABUF))
    }

    pub(super) fn usage(&self) -> Result<usize> {
        self.size().map(|_| self.puts.last().map_or(0, |(_, usage)| *usage))
    }

    /// Takes `needed` bytes for the put that `queue` queues, and gives its id.
    pub(super) fn take(
        &mut self,
        needed: usize,
        queue: impl FnOnce() -> Result<i32>,
    ) -> Result<i32> {
        let usage = self.usage()?;
        let free = self.size()? - usage;
        ensure!(needed <= free, NC_EINSUFFBUF, "{needed} bytes are needed, and {free} are free");
        pinc_core::internal::reserve(&mut self.puts, 1, "buffered puts")?;
        queue().inspect(|&id| self.puts.push((id, usage + needed)))
    }

    /// Gives back the room of the puts that are no longer pending.
    pub(super) fn release(&mut self, is_pending: impl Fn(i32) -> bool) {
        while self.puts.pop_if(|(id, _)| !is_pending(*id)).is_some() {}
    }
}
