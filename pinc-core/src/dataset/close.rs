//! `sync` and `close`.

use pinc_comm::internal::{Level, Session};

use super::Dataset;
use super::open::read_header;
use crate::error::ensure;
use crate::format::Header;
use crate::storage::Medium;
use crate::transfer::{self, Envelope, Status, announce};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
struct Flush {
    durable: bool,
    close: bool,
}

impl Dataset {
    /// Makes data and count durable; for a reader, looks for new records. Collective.
    pub(crate) fn sync(&mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("sync");
        let result = self.meet(&session, Envelope::default()).and_then(|all| match self.writable {
            true => self.flush(&session, all.records, Flush { durable: true, close: false }),
            false => self.refresh(&session),
        });
        result.map_err(self.context("syncing"))
    }

    /// Makes durable all that this host has written, without the other ranks, unless the count
    /// waits for a `sync`. They hear of a failure when the file is closed.
    pub(crate) fn sync_alone(&mut self) -> Result<()> {
        if self.hints.publish_at_sync {
            return self.sync();
        }
        let synced = self.io.force_sync().and_then(|()| self.sync_name());
        self.io.look_again();
        synced.map_err(self.context("syncing"))
    }

    /// Collective.
    pub(crate) fn close(mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("close");
        let durable = self.hints.sync_on_close.unwrap_or(self.draft.is_some());
        let flush = Flush { durable, close: true };
        let result = self.meet(&session, Envelope::default()).and_then(|all| match self.writable {
            true => self.flush(&session, all.records, flush),
            false => Ok(()),
        });
        let result = result.and_then(|()| self.publish(&session, durable));
        // A failure has reached all ranks, or has closed the channel already.
        self.closed = true;
        self.log(Level::Info, &self.io.stats);
        result.map_err(self.context("closing"))
    }

    fn publish(&mut self, session: &Session<'_>, durable: bool) -> Result<()> {
        let Some(draft) = &mut self.draft else { return Ok(()) };
        // It is whole now, and worth keeping whatever happens next.
        draft.keep();
        announce(session, || draft.publish(durable).map(|()| Vec::new())).map(drop)
    }

    /// Every rank brings its data to the file, and only then rank 0 counts the records.
    fn flush(&mut self, session: &Session<'_>, records: u64, flush: Flush) -> Result<()> {
        let root = session.world().rank() == 0;
        self.fill_new_records(session, records, &[])?;
        let mut status = self.records.spoiled.clone().map_or(Ok(()), Err);
        if root && records > self.records.agreed {
            status = status.and_then(|()| self.io.extend(self.header.sections.file_len(records)));
        }
        let status = status.and(self.let_go(Flush { close: flush.close && !root, ..flush }));
        let flushed = self.agree(session, status);
        self.note_failure(&flushed);
        flushed?;
        let status = if root { self.write_count(records).and(self.let_go(flush)) } else { Ok(()) };
        let status = status.and_then(|()| if flush.durable { self.sync_name() } else { Ok(()) });
        self.on_root(session, || status)?;
        self.accept(records, true);
        Ok(())
    }

    fn let_go(&mut self, Flush { durable, close }: Flush) -> Status {
        let synced =
            if durable { self.io.sync() } else { self.io.show().and(self.io.check_kept()) };
        if close { synced.and(self.io.storage.close().map_err(Error::from)) } else { synced }
    }

    fn sync_name(&mut self) -> Status {
        if self.name_is_fresh && self.world.rank() == 0 {
            let synced = self.file_system.sync_name(&self.absolute_path);
            synced.map_err(|error| Error::from(error).during("fsync of its folder"))?;
        }
        self.name_is_fresh = false;
        Ok(())
    }

    /// Takes in the records that another job has added.
    fn refresh(&mut self, session: &Session<'_>) -> Result<()> {
        let count = announce(session, || Ok(self.read_count()?.to_le_bytes().into()))?;
        let count = count.try_into().map_err(|_| transfer::garbled(session, 0))?;
        self.forget_cache();
        self.accept(u64::from_le_bytes(count), true);
        Ok(())
    }

    /// The same without the other ranks, which may then see another count.
    pub(crate) fn refresh_alone(&mut self) -> Result<()> {
        let records = self.read_count().map_err(self.context("syncing"))?;
        self.forget_cache();
        self.accept(records, true);
        Ok(())
    }

    /// The writer may be on another host, even if this job has only one.
    fn forget_cache(&self) {
        if self.io.tuning.medium == Medium::Network || !self.io.tuning.coherent {
            self.io.storage.forget();
        }
    }

    /// The record count in the file, if the variables still lie where this header has them.
    fn read_count(&self) -> Result<u64> {
        self.forget_cache();
        let now = read_header(&self.io)?;
        let places = |header: &Header| {
            let begins = header.vars.iter().take(self.header.vars.len()).map(|var| var.begin);
            (header.sections.record_size, Vec::from_iter(begins))
        };
        let replaced = self.io.storage.is_at(&self.absolute_path).is_ok_and(|same| !same);
        let same = !replaced && places(&now) == places(&self.header);
        ensure!(same, Stale, "the file has been redefined or replaced; open it again");
        Ok(now.records)
    }
}
