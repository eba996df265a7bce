//! `sync` and `close`.

use std::sync::atomic::Ordering::Relaxed;

use pinc_comm::internal::{Level, Session};

use super::{Classic, header};
use crate::dataset::Draft;
use crate::dataset::identity::{check_in_place, check_not_replaced};
use crate::error::error;
use crate::format::Header;
use crate::transfer::{Envelope, Status, Writers, agree, announce_number, announce_status};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug)]
struct Flush {
    durable: bool,
    close: bool,
}

impl Classic {
    /// Makes data and count durable; a reader takes in what has changed. Collective.
    pub(super) fn sync(&mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("sync");
        let result = match self.writable {
            true => self.flush(&session, Flush { durable: true, close: false }),
            false => self.meet(&session, Envelope::default()).and_then(|_| {
                self.refresh(|this| {
                    announce_status(&session, || check_in_place(&this.io, &this.absolute_path))?;
                    header::read_together(&session, &this.io)
                })
            }),
        };
        result.map_err(self.context("syncing"))
    }

    /// A writer's `sync`, where no rank has records of its own. It needs the other ranks only if
    /// the count waits for it, or for what they have not flushed. Otherwise they hear of a failure
    /// when the file is closed.
    pub(super) fn sync_alone(&mut self) -> Result<()> {
        if !self.writable {
            return self.refresh_alone();
        }
        let is_uncounted = self.commit.agreed > self.commit.counted;
        if self.hints.publish_at_sync || is_uncounted && self.io.pending() == Some(Writers::Any) {
            return self.sync();
        }
        self.is_durable = true;
        let count = self.commit.sound(self.commit.agreed);
        let mut synced = self.commit.status().and(self.io.force_sync());
        if self.world.rank() == 0 {
            synced =
                synced.and_then(|()| self.poll_file(true)).and_then(|()| self.publish(count, true));
            if let Err(error) = &synced {
                self.note_failure(&[], error);
            }
        }
        self.io.invalidate();
        synced.and(self.explain_gap(count, self.commit.agreed)).map_err(self.context("syncing"))
    }

    /// A reader's `sync` without the other ranks, which may then have another header.
    fn refresh_alone(&mut self) -> Result<()> {
        let refreshed = self.refresh(|this| {
            check_in_place(&this.io, &this.absolute_path).and_then(|()| header::read(&this.io))
        });
        refreshed.map_err(self.context("syncing"))
    }

    /// Counts all records, whole or not. Collective.
    pub(super) fn count_all(&mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("sync_numrecs");
        let result =
            self.meet_to_write(&session, Default::default(), &[], false).and_then(|(all, _)| {
                let count = if self.hints.publish_at_sync { 0 } else { all.records };
                self.settle(&session, all.records, self.commit.sound(count))
            });
        self.end_call(&session, &[], result).map_err(self.context("counting the records of"))
    }

    /// Collective.
    pub(super) fn close(mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("close");
        let durable = self.hints.sync_on_close.unwrap_or(self.draft.is_some());
        let result = match self.writable {
            true => self.flush(&session, Flush { durable, close: true }),
            false => self.meet(&session, Envelope::default()).map(drop),
        };
        let result = result.and_then(|()| Draft::conclude(&mut self.draft, &session, durable));
        // A failure has reached all ranks, or has closed the channel already.
        self.closed = true;
        self.log(Level::Info, self.io.stats.line(self.world.comm_times()));
        result.map_err(self.context("closing"))
    }

    /// Every rank brings its data to the file, and only then rank 0 counts the records.
    fn flush(&mut self, session: &Session<'_>, flush: Flush) -> Result<()> {
        self.try_flush(session, flush).inspect_err(|error| self.note_failure(&[], error))
    }

    fn try_flush(&mut self, session: &Session<'_>, flush: Flush) -> Result<()> {
        let is_root = session.world().rank() == 0;
        let (all, _) = self.meet_to_write(session, Default::default(), &[], true)?;
        let (records, count) = (all.records, self.commit.sound(all.records));
        let reached = self.add_records(session, records, &[])?;
        let (mut status, len) = (self.commit.status(), self.header.sections.file_len(records));
        if is_root && records > self.commit.agreed && reached < len {
            status = status.and_then(|()| self.extend(len));
        }
        self.is_durable |= flush.durable;
        let status =
            status.and(self.flush_locally(Flush { close: flush.close && !is_root, ..flush }));
        let is_hidden = self.io.pending() == Some(Writers::Any);
        self.io.agree_flushed(session, status)?;

        let published = announce_number(session, || {
            is_hidden.then(|| self.poll_file(true)).transpose()?;
            self.publish(count, flush.durable).and(self.flush_locally(flush))?;
            Ok(self.commit.own_count)
        })?;
        self.accept(records, published.max(count));
        self.io.invalidate();
        if count < records { agree(session, self.explain_gap(count, records)) } else { Ok(()) }
    }

    /// Rank 0's part: counts the records, if the file is still the one that they were written to.
    fn publish(&mut self, count: u64, durable: bool) -> Status {
        if self.draft.is_none() {
            check_not_replaced(&self.io, &self.absolute_path)?;
        }
        if std::mem::take(&mut self.commit.has_written) && self.draft.is_none() {
            let is_same = header::has_places_of(&header::read(&self.io)?.0, &self.header);
            let moved =
                || error!(Stale, "another program has redefined the file while it was written");
            is_same
                .then_some(())
                .ok_or_else(moved)
                .inspect_err(|it| self.commit.poison(it, "no more records are counted after"))?;
        }
        self.raise_count(count)?;
        if durable {
            self.io.sync()?;
            if self.name_is_fresh {
                let synced = self.file_system.sync_name(&self.absolute_path);
                synced.map_err(|error| Error::from(error).during("fsync of its folder"))?;
                self.name_is_fresh = false;
            }
        }
        Ok(())
    }

    fn flush_locally(&mut self, Flush { durable, close }: Flush) -> Status {
        let synced =
            if durable { self.io.sync() } else { self.io.flush().and(self.io.check_kept()) };
        if close { synced.and(self.io.close()) } else { synced }
    }

    /// Takes in the header that `read` finds, if the variables are still where they were.
    fn refresh(&mut self, read: impl FnOnce(&Self) -> Result<(Header, u64)>) -> Result<()> {
        self.io.invalidate();
        let (mut now, file_len) = read(self).map_err(|error| match error.kind() {
            ErrorKind::Damaged => {
                error!(Stale, "the file has changed since it was opened: {error}")
            }
            _ => error,
        })?;
        header::check_extends(&now, &self.header)?;
        now.owner = self.header.owner;
        self.commit.adopt_count(now.records);
        self.header = now;
        self.known_len.store(file_len, Relaxed);
        Ok(())
    }
}
