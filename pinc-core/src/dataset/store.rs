//! Brings a file from one header to the next, moving its data if it must.

use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use pinc_comm::internal::{Level, Session};

use super::Dataset;
use crate::error::{Result, ensure};
use crate::format::{Header, Spacing};
use crate::plan::Moves;
use crate::storage::{Access, Replacement, Striping};
use crate::transfer::{self, Fill, Io, announce, garbled};

impl Dataset {
    /// Changes the file from the header `old` to the present one.
    pub(super) fn store(
        &mut self,
        session: &Session<'_>,
        old: &Header,
        spacing: &Spacing,
    ) -> Result<()> {
        ensure!(
            spacing.is_sane(),
            InvalidArgument,
            "a room or an alignment is negative, or over 2^40"
        );
        self.header.lay_out(old, spacing)?;
        self.header.check_size()?;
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
        // The header of a short file may promise any size. Only what is there costs time.
        let old_len = announce(session, || Ok(self.io.length()?.to_le_bytes().into()))?;
        let old_len = u64::from_le_bytes(old_len.try_into().map_err(|_| garbled(session, 0))?);
        let end = moves.reach(old_len).max(old_len).min(sections.file_len(records));
        // A draft is nobody's file yet.
        let in_place = self.hints.move_in_place || self.draft.is_some();
        if !in_place && self.replace(session, old, &moves, end)? {
            return Ok(());
        }
        self.move_in_place(session, old, &moves, (first_change.min(end)..end, old_len))
    }

    /// The fill of the variables that `old` lacks.
    fn new_fills(&self, old: &Header) -> Vec<Fill> {
        let new = self.header.vars[old.vars.len()..].iter().filter(|var| var.fill);
        Fill::of(&self.header, new, 0..self.records.agreed)
    }

    /// With the old data in its place: fills the new variables, extends the file, and last
    /// writes the header, in one call and over all of the old one.
    fn complete(&self, session: &Session<'_>, io: &Io, old: &Header) -> Result<()> {
        let (header, records) = (&self.header, self.records.agreed);
        let fills = self.new_fills(old);
        if !fills.is_empty() {
            let status = transfer::fill(session, io, &fills, Vec::new())?;
            self.agree(session, status.and(io.show()))?;
            io.look_again();
        }
        self.on_root(session, || {
            let len = header.sections.file_len(records);
            // A file that was cut short stays so, unless it has to grow.
            if len > old.sections.file_len(records) {
                io.extend(len)?;
            }
            let mut bytes = header.encode(self.records.published);
            bytes.resize(bytes.len().max(old.sections.header_len as usize), 0);
            // Half a header would lose the file. Its room may be a hole, and the disk full.
            io.reserve(0..bytes.len() as u64)?;
            io.write(&bytes, 0)
                .inspect_err(|_| _ = io.write(&old.encode(self.records.published), 0))
        })
    }

    fn move_in_place(
        &self,
        session: &Session<'_>,
        old: &Header,
        moves: &Moves,
        (bytes, old_len): (Range<u64>, u64),
    ) -> Result<()> {
        let len = self.header.sections.file_len(self.records.agreed);
        // Whatever can fail for want of room does so before a byte has moved.
        self.on_root(session, || {
            let places = moves.destinations().map(|it| it.start..it.end.min(bytes.end));
            places.filter(|it| !it.is_empty()).try_for_each(|place| self.io.reserve(place))?;
            self.io.extend(len)
        })?;
        transfer::move_data_in_place(session, &self.io, moves, (bytes, old_len))
            .and_then(|()| self.agree(session, Ok(())))
            .and_then(|()| self.complete(session, &self.io, old))
            .inspect_err(|error| {
                // The data is now half moved, and a second try would move it again.
                let message =
                    format!("moving its data in place failed, and the file is damaged: {error}");
                self.world.abort(&pinc_comm::Error::new(pinc_comm::ErrorKind::Transport, message));
            })
    }

    fn prepare_replacement(&self, old: &Header) -> io::Result<Replacement> {
        if !self.io.storage.is_at(&self.absolute_path)? {
            return Err(io::Error::other("another file has its name now"));
        }
        let filled = self.new_fills(old).iter().map(Fill::len).sum();
        self.file_system.prepare_replacement(&self.absolute_path, filled)
    }

    /// Writes the new file beside the old one and renames it, so that an interruption leaves one
    /// or the other. Tells whether such a copy can be made at all.
    fn replace(
        &mut self,
        session: &Session<'_>,
        old: &Header,
        moves: &Moves,
        end: u64,
    ) -> Result<bool> {
        let mut replacement = None;
        let name = announce(session, || {
            let prepared = self.prepare_replacement(old);
            let warn =
                |why: &io::Error| self.log(Level::Warn, format_args!("data moves in place: {why}"));
            replacement = prepared.inspect_err(warn).ok();
            Ok(replacement.as_ref().map_or(Vec::new(), |it| it.path.as_os_str().as_bytes().into()))
        })?;
        if name.is_empty() {
            return Ok(false);
        }
        let path = Path::new(OsStr::from_bytes(&name));
        let (target, storage) = match replacement {
            Some(Replacement { target, storage, .. }) => (Some(target), Ok(storage)),
            None => (None, self.file_system.open(path, Access::Write, Striping::default())),
        };
        let mut name_is_fresh = false;
        let new = storage.map(|storage| Io::new(storage, self.io.tuning.clone(), self.io.threads));
        let rename = || {
            let target = target.as_deref().unwrap_or(path);
            self.file_system.rename(path, target, Access::Create)?;
            // If this fails, the next `sync` tries again, and says so.
            name_is_fresh = self.file_system.sync_name(target).is_err();
            Ok(())
        };
        let written = self.write_copy(session, new.map_err(Into::into), old, moves, end);
        match written.and_then(|new| self.on_root(session, rename).map(|()| new)) {
            Ok(new) => {
                (self.io.storage, self.name_is_fresh) = (new.storage, name_is_fresh);
                self.io.look_again();
            }
            Err(error) => {
                // Any rank tries, since rank 0 may be the one that was lost.
                let _ = self.file_system.remove(path);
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
        end: u64,
    ) -> Result<Io> {
        let sections = &self.header.sections;
        let data = sections.fixed.start.min(end)..end;
        let copy = |new: &Io| transfer::copy_data(session, (&self.io, new), moves, data.clone());
        let status = new.as_ref().map_err(Clone::clone).and_then(|new| copy(new).and(new.show()));
        self.agree(session, status)?;
        let new = new?;
        self.on_root(session, || new.extend(sections.file_len(self.records.agreed)))?;
        new.look_again();
        self.complete(session, &new, old)?;
        self.agree(session, new.sync())?;
        Ok(new)
    }
}
