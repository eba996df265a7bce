//! Into define mode and out of it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pinc_comm::internal::{Level, Session};

use super::Dataset;
use crate::error::{Result, ensure, error};
use crate::format::{Difference, Header};
use crate::plan::Moves;
use crate::storage::{Access, Replacement};
use crate::transfer::{self, Envelope, Fill, Io, agree_on_first, announce, garbled};

impl Dataset {
    /// Enters define mode. Collective.
    pub(crate) fn redefine(&mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("redefine");
        let result = self.meet(&session, Envelope::default()).and_then(|all| {
            self.check_writable()?;
            self.settle(&session, all.records)
        });
        result.map_err(self.context("redefining"))?;
        self.stored = Some(self.header.clone());
        Ok(())
    }

    /// Makes one definition, and says of an error what was being done to which name.
    pub(crate) fn edit<T>(
        &mut self,
        doing: &str,
        name: &str,
        edit: impl FnOnce(&mut Header) -> Result<T>,
    ) -> Result<T> {
        edit(&mut self.header)
            .map_err(|error| self.context(format_args!("{doing} `{name}` in"))(error))
    }

    /// Leaves define mode with the header that the file has.
    pub(crate) fn discard_definitions(&mut self) {
        if let Some(stored) = self.stored.take() {
            self.header = stored;
        }
    }

    /// Closes a file in define mode without its new definitions, and deletes it if it is new.
    /// Collective.
    pub(crate) fn abort(mut self) -> Result<()> {
        self.discard_definitions();
        if !self.is_new {
            return self.close();
        }
        let session = self.world.begin("abort");
        let remove = || Ok(self.file_system.remove(&self.absolute_path)?);
        let result =
            self.meet(&session, Envelope::default()).and_then(|_| self.on_root(&session, remove));
        self.closed = true;
        result.map_err(self.context("removing"))
    }

    /// Leaves define mode, or stays in it after an error. Collective.
    pub(crate) fn finish(&mut self) -> Result<()> {
        let (world, old) = (self.world.clone(), self.stored.take().unwrap_or_default());
        let session = world.begin("finish");
        match self.reconcile(&session).and_then(|()| self.store(&session, &old)) {
            Ok(()) => {
                self.records.adopt_fill_modes(&self.header);
                self.is_new = false;
            }
            Err(error) => {
                self.stored = Some(old);
                return Err(self.context("defining")(error));
            }
        }
        Ok(())
    }

    /// Makes sure that all ranks have the same definitions. Normally a digest shows it.
    fn reconcile(&mut self, session: &Session<'_>) -> Result<()> {
        let mut envelope = Envelope::default();
        if session.world().size() > 1 {
            envelope.digest = self.header.digest();
        }
        if self.meet(session, envelope)?.differs == 0 {
            return Ok(());
        }
        let root = announce(session, || Ok(self.header.describe()))?;
        let root = Header::from_description(root).ok_or_else(|| garbled(session, 0))?;
        let status = match self.header.difference(&root) {
            Some(Difference::Attribute(_)) if !self.hints.strict => Ok(()),
            Some(Difference::Attribute(what) | Difference::Structure(what)) => {
                Err(error!(DefinitionsDiffer, "on rank {}, {what}", session.world().job_rank()))
            }
            None => Ok(()),
        };
        agree_on_first(session, status)?;
        self.header = Header { owner: self.header.owner, records: self.header.records, ..root };
        Ok(())
    }

    /// Changes the file from the header `old` to the present one.
    fn store(&mut self, session: &Session<'_>, old: &Header) -> Result<()> {
        self.header.lay_out(old, &self.hints.spacing)?;
        let (records, sections) = (self.records.agreed, &self.header.sections);
        ensure!(
            records <= sections.most_records(),
            TooLarge,
            "the records would need over 2^63 bytes"
        );
        let moves = Moves::new(&old.sections, sections, records);
        let Some(first_change) = moves.first_change() else {
            return self.complete(session, &self.io, old);
        };
        // Other hosts must see what this one has written, before they move it.
        self.agree(session, if self.io.tuning.coherent { Ok(()) } else { self.io.sync() })?;
        if !self.hints.move_in_place && self.replace(session, old, &moves)? {
            return Ok(());
        }
        self.move_in_place(session, old, &moves, first_change).inspect_err(|error| {
            // The data is now half moved, and a second try would move it again.
            let message =
                format!("moving its data in place failed, and the file is damaged: {error}");
            self.world.abort(&pinc_comm::Error::new(pinc_comm::ErrorKind::Transport, message));
        })
    }

    /// With the old data in its place: fills the new variables, extends the file, and last
    /// writes the header, in one call and over all of the old one.
    fn complete(&self, session: &Session<'_>, io: &Io, old: &Header) -> Result<()> {
        let (header, records) = (&self.header, self.records.agreed);
        let new = header.vars[old.vars.len()..].iter().filter(|var| var.fill);
        let fills = Fill::of(header, new, 0..records);
        if !fills.is_empty() {
            let status = transfer::fill(session, io, &fills, Vec::new())?;
            let flush = || if io.tuning.coherent { Ok(()) } else { io.sync() };
            self.agree(session, status.and_then(|()| flush()))?;
        }
        self.on_root(session, || {
            let len = header.sections.file_len(records);
            // A file that was cut short stays so, unless it has to grow.
            if len > old.sections.file_len(records) {
                io.extend(len)?;
            }
            let mut bytes = header.encode(self.records.published);
            bytes.resize(bytes.len().max(old.sections.header_len as usize), 0);
            io.write(&bytes, 0)
        })
    }

    fn move_in_place(
        &self,
        session: &Session<'_>,
        old: &Header,
        moves: &Moves,
        from: u64,
    ) -> Result<()> {
        let len = self.header.sections.file_len(self.records.agreed);
        self.on_root(session, || self.io.extend(len))?;
        transfer::move_data_in_place(session, &self.io, moves, from..len)?;
        if !self.io.tuning.coherent {
            self.agree(session, self.io.sync())?;
        }
        self.complete(session, &self.io, old)
    }

    /// Writes the new file beside the old one and renames it, so that an interruption leaves one
    /// or the other. Tells whether such a copy can be made at all.
    fn replace(&mut self, session: &Session<'_>, old: &Header, moves: &Moves) -> Result<bool> {
        let len = self.header.sections.file_len(self.records.agreed);
        let mut replacement = None;
        let name = announce(session, || {
            let prepared = self.file_system.prepare_replacement(&self.absolute_path, len);
            let warn = |why: &std::io::Error| {
                self.log(Level::Warn, format_args!("data moves in place: {why}"))
            };
            replacement = prepared.inspect_err(warn).ok();
            Ok(replacement.as_ref().map_or(Vec::new(), |it| it.path.as_os_str().as_bytes().into()))
        })?;
        if name.is_empty() {
            return Ok(false);
        }
        let path = Path::new(std::ffi::OsStr::from_bytes(&name));
        let (target, storage) = match replacement {
            Some(Replacement { target, storage, .. }) => (Some(target), Ok(storage)),
            None => (None, self.file_system.open(path, Access::Write)),
        };
        let new = storage.map(|storage| Io::new(storage, self.io.tuning.clone(), self.io.threads));
        let rename = || Ok(self.file_system.rename(path, target.as_deref().unwrap_or(path))?);
        let written = self.write_copy(session, new.map_err(Into::into), old, moves);
        match written.and_then(|new| self.on_root(session, rename).map(|()| new)) {
            Ok(new) => self.io.storage = new.storage,
            Err(error) => {
                let _ = target.map(|_| self.file_system.remove(path));
                return Err(error);
            }
        }
        Ok(true)
    }

    fn write_copy(
        &self,
        session: &Session<'_>,
        new: Result<Io>,
        old: &Header,
        moves: &Moves,
    ) -> Result<Io> {
        let sections = &self.header.sections;
        let data = sections.fixed.start..sections.file_len(self.records.agreed);
        let copy = |new: &Io| transfer::copy_data(session, (&self.io, new), moves, data.clone());
        let status = new.as_ref().map_err(Clone::clone).and_then(copy);
        self.agree(session, status)?;
        let new = new?;
        self.on_root(session, || new.extend(data.end))?;
        self.complete(session, &new, old)?;
        self.agree(session, new.sync())?;
        Ok(new)
    }
}
