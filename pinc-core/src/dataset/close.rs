//! `sync` and `close`.

use pinc_comm::internal::{Level, Session};

use super::Dataset;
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

    /// Collective.
    pub(crate) fn close(mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("close");
        let flush = Flush { durable: self.hints.sync_on_close, close: true };
        let result = self.meet(&session, Envelope::default()).and_then(|all| match self.writable {
            true => self.flush(&session, all.records, flush),
            false => Ok(()),
        });
        // A failure has reached all ranks, or has closed the channel already.
        self.closed = true;
        self.log(Level::Info, &self.io.stats);
        result.map_err(self.context("closing"))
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
        self.on_root(session, || status)?;
        self.accept(records, true);
        Ok(())
    }

    fn let_go(&mut self, Flush { durable, close }: Flush) -> Status {
        let synced = if durable { self.io.sync() } else { Ok(()) };
        if close { synced.and(self.io.storage.close().map_err(Error::from)) } else { synced }
    }

    /// Takes in the records that another job has added.
    fn refresh(&mut self, session: &Session<'_>) -> Result<()> {
        let count = announce(session, || {
            let (offset, mut field) = self.header.encode_records(0);
            self.io.read(&mut field, offset)?;
            let numrecs = field.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
            let records = self.header.count_records(numrecs, self.io.length()?)?;
            self.header.verify(records > 0)?;
            Ok(records.to_le_bytes().into())
        })?;
        let count = count.try_into().map_err(|_| transfer::garbled(session, 0))?;
        self.accept(u64::from_le_bytes(count), true);
        Ok(())
    }
}
