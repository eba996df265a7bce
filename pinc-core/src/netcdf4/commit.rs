//! Makes what has been written part of the file: at `finish`, `sync` and `close`.
//!
//! All ranks bring their chunks to the file. Rank 0 then writes the metadata, and last the
//! superblock. A file with contents that must survive a power cut is synced before and after that.

use pinc_comm::internal::{Level, Reader, Session, Writer};
use pinc_hdf5::{Index, Layout, Nodes};

use super::chunks::{Parts, Reason};
use super::{Netcdf4, catalog};
use crate::Error;
use crate::dataset::Draft;
use crate::dataset::identity::{check_not_replaced, remove_own};
use crate::error::{Result, ensure};
use crate::format::Header;
use crate::transfer::{Envelope, Status, agree, announce, announce_status, garbled};

/// A write to a new record commits first, once this many bytes of values are uncommitted. The limit
/// is 16 times as high if the commit must wait for the disk.
const UNCOMMITTED: u64 = 16 << 20;

/// The same on all ranks, unless said otherwise.
#[derive(Debug)]
pub(super) struct Commits {
    /// Whether the definitions or the lengths have changed since the last commit.
    pub(super) is_dirty: bool,
    /// Whether this job made the file, and has not yet left define mode.
    pub(super) is_new: bool,
    /// Whether it has contents that must survive a power cut: it was there before, or was synced.
    is_durable: bool,
    /// Whether this job has made the name, and not yet made it durable.
    name_is_fresh: bool,
    /// The records that the file has.
    records: u64,
    provenance: Option<Vec<u8>>,
    /// On rank 0: the metadata that a failed commit has not written.
    unwritten: Vec<(u64, Vec<u8>)>,
}

impl Commits {
    pub(super) fn new(header: &Header, provenance: Option<Vec<u8>>, creates: bool) -> Self {
        Self {
            is_dirty: false,
            is_new: creates,
            is_durable: !creates,
            name_is_fresh: creates,
            records: header.records,
            provenance,
            unwritten: Vec::new(),
        }
    }

    /// A dimension has become shorter, and there are these records now.
    pub(super) fn shorten(&mut self, records: u64) {
        (self.is_dirty, self.records) = (true, self.records.min(records));
    }
}

impl Netcdf4 {
    /// A write has failed or was refused, so an atomic file is given up. Local.
    pub(super) fn poison(&self, why: &Error) {
        if self.draft.is_some() {
            self.poisoned.get_or_init(|| why.clone().during("the file is given up after"));
        }
    }

    /// Keeps a job that never syncs from losing all when it is killed. Collective.
    pub(super) fn commit_in_passing(&mut self, session: &Session<'_>) -> Result<()> {
        let (written, held) = self.store().uncommitted();
        let metadata = 1024 * self.header.vars.len() as u64;
        let least = UNCOMMITTED * if self.commits.is_durable { 16 } else { 1 };
        let is_due = written >= least.max(16 * (held + metadata));
        let is_wanted = self.draft.is_none() && !self.hints.publish_at_sync;
        if is_due && is_wanted { self.commit(session, false) } else { Ok(()) }
    }

    /// The ranks have met and settled. Collective.
    pub(super) fn commit(&mut self, session: &Session<'_>, durable: bool) -> Result<()> {
        self.try_commit(session, durable).inspect_err(|why| self.poison(why))
    }

    fn is_changed(&self) -> bool {
        let has_grown = self.header.records > self.commits.records;
        self.commits.is_dirty || has_grown || self.store().has_changed()
    }

    /// Brings the chunks that are not whole to the file. Collective.
    pub(super) fn store_held(&self, session: &Session<'_>) -> Result<()> {
        if self.store().uncommitted().1 > 0 {
            self.chunked().write(
                session,
                &mut self.store_mut(),
                &Parts::default(),
                Reason::Flush,
            )?;
        }
        Ok(())
    }

    fn try_commit(&mut self, session: &Session<'_>, durable: bool) -> Result<()> {
        self.store_held(session)?;
        self.commits.is_durable |= durable;
        let is_changed = self.is_changed();
        let syncs = durable || is_changed && self.commits.is_durable;
        // Rank 0 syncs its chunks together with the metadata.
        let synced =
            if syncs && session.world().rank() > 0 { self.io.sync() } else { self.io.check_kept() };
        self.io.agree_flushed(session, self.poisoned.get().cloned().map_or(synced, Err))?;

        let records = self.store().first_gap().min(self.header.records).max(self.commits.records);
        let told = announce(session, || {
            if self.draft.is_none() {
                check_not_replaced(&self.io, &self.absolute_path)?;
            }
            let told = if is_changed { self.publish(records, syncs)? } else { Vec::new() };
            self.finish_publishing(syncs, durable).map(|()| told)
        })?;
        self.io.invalidate();
        if !told.is_empty() {
            self.commits.records =
                self.take_in(Reader(&told)).ok_or_else(|| garbled(session, 0))?;
            self.commits.is_dirty = false;
        }
        Ok(())
    }

    /// Rank 0's part. It gives what the others need to find the chunks.
    fn publish(&mut self, records: u64, syncs: bool) -> Result<Vec<u8>> {
        let store = self.store.get_mut().unwrap_or_else(|it| it.into_inner());
        let (io, header, commits) = (&self.io, &self.model.header, &mut self.commits);
        io.invalidate();
        let is_ours = store.view.superblock.is_current(io)?;
        ensure!(is_ours, Stale, "another program has changed the file while it was written");
        let len = |dim| if header.unlimited == Some(dim) { records } else { header.dim_len(dim) };
        let provenance = commits.provenance.clone();
        let mut catalog = catalog::from_header(header, &store.view.places, len, provenance);
        let commit = store.prepare(&mut catalog)?;
        commits.unwritten.extend(commit.blocks);
        commits.unwritten.sort_by_key(|(address, _)| *address);
        let is_next = |a: &(u64, Vec<u8>), b: &(u64, Vec<u8>)| a.0 + a.1.len() as u64 == b.0;
        for blocks in commits.unwritten.chunk_by(is_next) {
            io.write(&Vec::from_iter(blocks.iter().map(|it| &it.1[..])).concat(), blocks[0].0)?;
        }
        commits.unwritten.clear();
        if io.length()? != commit.superblock.end {
            io.set_length(commit.superblock.end)?;
        }
        if syncs { io.sync() } else { io.flush() }?;
        io.write(commit.superblock.image(), 0)?;
        store.view.superblock = commit.superblock;

        let mut out = Writer::default();
        out.number(records).number(store.view.superblock.end);
        for var in &catalog.vars {
            let address = match &var.dataset.layout {
                Layout::Chunked(chunks) => chunks.index.root(),
                Layout::Contiguous(address) => *address,
                _ => None,
            };
            out.number(address.unwrap_or(0));
        }
        Ok(out.0)
    }

    fn finish_publishing(&mut self, syncs: bool, durable: bool) -> Status {
        if syncs { self.io.sync() } else { self.io.flush() }?;
        self.store_mut().writer().committed();
        if durable && self.commits.name_is_fresh && self.draft.is_none() {
            let synced = self.file_system.sync_name(&self.absolute_path);
            synced.map_err(|error| Error::from(error).during("fsync of its folder"))?;
            self.commits.name_is_fresh = false;
        }
        Ok(())
    }

    /// Gives the records that the file has.
    fn take_in(&self, mut told: Reader<'_>) -> Option<u64> {
        let (mut store, records) = (self.store_mut(), told.number()?);
        (store.view.superblock.end, store.view.nodes) = (told.number()?, Nodes::default());
        for place in &mut store.view.places {
            match (&mut place.dataset.layout, Some(told.number()?).filter(|&it| it > 0)) {
                (Layout::Chunked(chunks), root) => chunks.index = Index::tree(root),
                (layout, address @ Some(_)) => *layout = Layout::Contiguous(address),
                _ => {}
            }
        }
        store.note_committed();
        Some(records)
    }

    /// Commits all that any rank has written. Collective.
    pub(super) fn flush(&mut self, session: &Session<'_>, durable: bool) -> Result<()> {
        // What is in the file already is worth a commit, even if the rest cannot get there.
        let settled = self.settle(session);
        let committed = self.commit(session, durable);
        settled.and(committed)?;
        let (counted, all) = (self.commits.records, self.header.records);
        ensure!(
            counted >= all,
            Io,
            "a write has failed, so only {counted} of {all} records are counted"
        );
        Ok(())
    }

    /// Collective.
    pub(super) fn close(mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("close");
        let durable = self.hints.sync_on_close.unwrap_or(self.draft.is_some());
        let result = match self.writable {
            true => self.flush(&session, durable).and_then(|()| {
                let closed = self.io.close();
                agree(&session, closed)
            }),
            false => self.meet(&session, Envelope::default(), &[]).map(drop),
        };
        let result = result.and_then(|()| Draft::conclude(&mut self.draft, &session, durable));
        // A failure has reached all ranks, or has closed the channel already.
        self.closed = true;
        self.log(Level::Info, self.io.stats.line(self.world.comm_times()));
        result.map_err(self.context("closing"))
    }

    /// Closes a file without its new definitions, and deletes it if it is new, or a draft. Collective.
    pub(super) fn abort(mut self) -> Result<()> {
        self.discard_definitions();
        if !self.commits.is_new && self.draft.is_none() {
            return self.close();
        }
        self.closed = true;
        let session = self.world.begin("abort");
        let path = self.draft.as_ref().map_or(&*self.absolute_path, Draft::path);
        let remove = || remove_own(&*self.file_system, &self.io, path);
        let met = self.meet(&session, Envelope::default(), &[]);
        met.and_then(|_| announce_status(&session, remove)).map_err(self.context("removing"))
    }

    /// The file will get no `close`. A job of one rank commits; others keep their last commit.
    pub(super) fn salvage(&mut self) {
        let is_own = self.writable && self.draft.is_none() && self.process == std::process::id();
        let has_more = self.is_changed() || self.grew_alone || self.store().has_kept();
        if !is_own || !has_more || self.io.is_closed {
            return;
        }
        let world = self.world.clone();
        self.discard_definitions();
        let is_saved = world.size() == 1 && self.flush(&world.begin("close"), false).is_ok();
        if !is_saved && world.rank() == 0 {
            self.log(Level::Warn, "dropped without `close`, so it ends at its last commit");
        }
    }
}
