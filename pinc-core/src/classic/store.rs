//! Brings a file from one header to the next: where it is, in a copy, or by moving its data in place.

use std::ffi::OsStr;
use std::io::ErrorKind::{PermissionDenied, ResourceBusy};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::Relaxed;

use pinc_comm::internal::{Level, Reader, Session, Writer};

use super::relocate::{Change, Failure, Plan};
use super::{Classic, header, other_writers};
use crate::dataset::Draft;
use crate::dataset::identity::{Claim, Proof, check_not_replaced};
use crate::error::{Result, ensure, error};
use crate::format::{Header, Spacing};
use crate::plan::Moves;
use crate::storage::{Access, Replacement, Striping};
use crate::transfer::{
    Exclusivity, Fill, Io, WriterLock, agree, announce, announce_status, garbled,
};

/// What rank 0 finds in the file, under the mutex.
#[derive(Debug, Default)]
struct Found {
    len: u64,
    count: u64,
    /// Whether another writer is there, or has been. This field and the later ones are set only on
    /// rank 0.
    has_other_writers: bool,
    /// The old header and the new one.
    old_bytes: Vec<u8>,
    new_bytes: Vec<u8>,
}

/// A copy that has taken the file's place, and whether its name is yet to be made durable.
type Copied = (Io, bool);

impl Classic {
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
        self.io.flush_all(session)?;
        let (plan, found, copy) = match self.change(session, old) {
            Ok(changed) => changed,
            Err(Failure::Undone(error)) => return Err(error),
            Err(Failure::Interrupted(error)) => return Err(self.give_up(error)),
        };
        if let Some((mut copy, name_is_fresh)) = copy {
            self.io.swap_files(&mut copy);
            self.name_is_fresh = name_is_fresh;
        }
        if self.world.rank() != 0 {
            self.io.invalidate();
        }
        self.known_len.store(plan.new_len, Relaxed);
        self.others.reach = plan.new_len;
        self.others.is_seen |= found.has_other_writers;
        self.commit.gaps.follow(old, &self.model.header);
        self.commit.own_count = self.commit.own_count.max(found.count);
        Ok(())
    }

    /// Nothing more may be read or written through this handle, whose header is the old one.
    fn give_up(&mut self, error: crate::Error) -> crate::Error {
        let error = error.during(
            "the change is half done; to finish it, open the file for writing, or run `pinc check --repair`",
        );
        self.world
            .abort(&pinc_comm::Error::new(pinc_comm::ErrorKind::Transport, error.to_string()));
        self.commit.poison(&error, "nothing more is written after");
        let _ = self.io.close();
        error
    }

    fn change(
        &self,
        session: &Session<'_>,
        old: &Header,
    ) -> Result<(Plan, Found, Option<Copied>), Failure> {
        let (io, mut held, mut found) = (&self.io, None, Found::default());
        let told = announce(session, || {
            held = Some(io.hold(self.world.timeout())?);
            found = self.inspect(old)?;
            let plan = self.plan(old, &found)?.encode();
            Ok(std::mem::take(
                &mut Writer::default().number(found.len).number(found.count).bytes(&plan).0,
            ))
        });
        let mut decode = |mut input: Reader<'_>| {
            (found.len, found.count) = (input.number()?, input.number()?);
            Plan::decode(&mut Reader(input.bytes()?))
        };
        let plan = told.and_then(|told| decode(Reader(&told)).ok_or_else(|| garbled(session, 0)));
        let plan = plan.map_err(Failure::Undone)?;

        let change = Change {
            io,
            is_durable: self.is_durable,
            bytes: &found.new_bytes,
            new_len: plan.new_len,
        };
        let changed = io.under_roots_mutex(|| {
            if plan.relocation(&self.header, true).moves.first_change().is_none() {
                return self
                    .extend_header(session, &plan, &change, &found.old_bytes)
                    .map(|()| None);
            }
            // A draft is nobody's file yet.
            if !self.hints.move_in_place && self.draft.is_none() {
                let copy =
                    self.replace(session, &plan, &found.new_bytes).map_err(Failure::Undone)?;
                if copy.is_some() {
                    return Ok(copy);
                }
            }
            change.move_data(session, (&plan, &self.header), found.len).map(|()| None)
        });
        if held.is_some() && matches!(changed, Err(Failure::Undone(_))) {
            // This also gives back what was reserved.
            let _ = io.set_length(found.len).and_then(|()| io.flush());
        }
        changed.map(|copy| (plan, found, copy))
    }

    /// Makes sure that the file is still the one that has the header `old`.
    fn inspect(&self, old: &Header) -> Result<Found> {
        let io = &self.io;
        check_not_replaced(io, self.current_path())?;
        let (len, known) = (io.length()?, self.known_len.load(Relaxed));
        ensure!(len >= known, Truncated, "something has cut the file from {known} bytes to {len}");
        let count = header::read_count(io, old)?;
        let mut old_bytes = vec![0; old.sections.header_len as usize];
        io.read(&mut old_bytes, 0)?;
        // Other writers may encode the same header in different bytes.
        let expected = old.encode(count);
        let is_same = old_bytes == expected || header::read(io)?.0.encode(count) == expected;
        ensure!(is_same, Stale, "another program has changed the header; open the file again");

        let count = count.max(self.commit.counted);
        let mut new_bytes = self.header.encode(count);
        new_bytes.resize(new_bytes.len().max(old_bytes.len()), 0);
        let is_same_layout =
            self.header.vars.len() == old.vars.len() && header::has_places_of(&self.header, old);
        let has_other_writers = io.has_other_writers();
        if !is_same_layout && has_other_writers {
            return Err(other_writers::busy(
                "until it is closed, no variable can be added and no data moved",
            ));
        }
        let has_other_writers =
            has_other_writers || len > self.others.reach || count > self.commit.agreed;
        Ok(Found { len, count, has_other_writers, old_bytes, new_bytes })
    }

    /// Records that are there but not counted move with the others. The header of a short file may
    /// promise any size, so only what is there costs time.
    fn plan(&self, old: &Header, found: &Found) -> Result<Plan> {
        let (was, sections, known) =
            (&old.sections, &self.header.sections, self.commit.agreed.max(found.count));
        let moved_records = known.max(was.records_begun(found.len));
        let whole_records = known.max(old.records_within(found.len));
        ensure!(
            moved_records <= sections.most_records(),
            TooLarge,
            "the records would need over 2^63 bytes"
        );
        let moves = Moves::new(was, sections, moved_records);
        let first = moves.first_change().map(|_| was.fixed.start);
        let data = first.map_or(Ok(Vec::new()), |first| self.io.data_in(first..found.len))?;

        let full_len = sections.file_len(whole_records);
        let new_len = match first {
            Some(_) => full_len.max(
                moves
                    .last_destination(std::slice::from_ref(&(0..found.len)), u64::MAX)
                    .unwrap_or(0),
            ),
            // A file that was cut short stays so, unless it has to grow.
            None if full_len > was.file_len(whole_records) => full_len.max(found.len),
            None => found.len,
        };
        let new_len = new_len.max(found.new_bytes.len() as u64);
        let filled =
            (old.vars.len()..self.header.vars.len()).filter(|&var| self.header.vars[var].fill);
        Ok(Plan {
            old: was.clone(),
            moved_records,
            whole_records,
            new_len,
            filled: filled.filter(|_| !self.may_defer_fill).collect(),
            data,
        })
    }

    /// With the old data in its place: fills the new variables, extends the file, and last writes
    /// the header.
    fn extend_header(
        &self,
        session: &Session<'_>,
        plan: &Plan,
        change: &Change<'_>,
        old: &[u8],
    ) -> Result<(), Failure> {
        let io = &self.io;
        plan.fill(session, io, &self.header).map_err(Failure::Undone)?;
        let work = || {
            io.extend(plan.new_len).map_err(Failure::Undone)?;
            match change.bytes.split_at_checked(4096).filter(|_| self.is_new) {
                // The header of a new file has nothing to lose beyond its first page.
                Some((first, rest)) => {
                    io.write(rest, 4096).map_err(Failure::Undone)?;
                    Change { bytes: first, ..*change }.rewrite_header(old)
                }
                None => change.rewrite_header(old),
            }?;
            io.flush().map_err(Failure::Undone)
        };
        let mut interrupted = None;
        let told = announce(session, || match work() {
            Ok(()) => Ok(Vec::new()),
            Err(Failure::Undone(error)) => Err(error),
            Err(Failure::Interrupted(error)) => Ok(vec![interrupted.insert(error).kind() as u8]),
        });
        if told.map_err(Failure::Undone)?.is_empty() {
            return Ok(());
        }
        agree(session, interrupted.map_or(Ok(()), Err)).map_err(Failure::Interrupted)
    }

    fn prepare_replacement(&self, plan: &Plan) -> Result<Replacement> {
        let is_there = self.io.storage.is_at(&self.absolute_path)?;
        ensure!(is_there, Stale, "another file has its name now");
        let data = plan.data.iter().map(|part| part.end - part.start);
        let room =
            data.chain(plan.fills(&self.header).iter().map(Fill::len)).fold(0, u64::saturating_add);
        Ok(self.file_system.prepare_replacement(&self.absolute_path, room, Striping::default())?)
    }

    /// Writes the new file beside the old one and renames it, so that an interruption leaves one
    /// or the other. `None` if no such copy can be made.
    fn replace(&self, session: &Session<'_>, plan: &Plan, header: &[u8]) -> Result<Option<Copied>> {
        let explain = |why: &crate::Error| {
            if self.world.rank() == 0 {
                self.log(Level::Info, format_args!("data moves in place: {why}"));
            }
        };
        let (file_system, mut root) = (&self.file_system, None);
        let mut writer_lock = WriterLock::new(self.io.writer_lock.byte, Exclusivity::Certain);
        let told = announce(session, || {
            let Ok(new) = self.prepare_replacement(plan).inspect_err(explain) else {
                return Ok(Vec::new());
            };
            let draft = Draft::new(file_system.clone(), new.path, new.target, Access::Create);
            writer_lock.take(&*new.storage);
            let mut out = Writer::default();
            Claim::new(&*new.storage, &writer_lock)?
                .encode(out.bytes(draft.path().as_os_str().as_bytes()));
            root = Some((draft, new.storage));
            Ok(out.0)
        })?;
        if told.is_empty() {
            return Ok(None);
        }
        let mut input = Reader(&told);
        let (path, claim) =
            input.bytes().zip(Claim::decode(&mut input)).ok_or_else(|| garbled(session, 0))?;
        let (draft, storage) = root.unzip();
        let mut draft = draft
            .unwrap_or_else(|| Draft::of_root(file_system.clone(), OsStr::from_bytes(path).into()));
        let (file_system, path, access) = (&**file_system, draft.path(), Access::Write);
        let proof = Proof { session, file_system, path, access, claim, takes_replicas: false };
        let (storage, _) = proof
            .run(storage)?
            .ok_or_else(|| error!(Stale, "its copy is gone; is another job writing it too?"))?;

        let mut new = Io::new(storage, self.io.tuning.clone(), self.io.threads, writer_lock);
        let mut name_is_fresh = !self.is_durable;
        let renamed = self.write_copy(session, plan, header, &new).and_then(|()| {
            announce_status(session, || {
                draft.take_name()?;
                // If this fails, the next `sync` tries again, and says so.
                name_is_fresh = name_is_fresh || draft.sync_name().is_err();
                Ok(())
            })
        });
        match renamed {
            Err(why)
                if why.is_storage_full()
                    || matches!(why.io_kind(), Some(ResourceBusy | PermissionDenied)) =>
            {
                explain(&why);
                // The room that the copy takes is free only when all ranks have closed it.
                drop((new, draft));
                return session.barrier().map(|()| None).map_err(Into::into);
            }
            renamed => renamed.map(|()| draft.keep())?,
        }
        new.writer_lock.exclusivity = self.io.writer_lock.exclusivity;
        Ok(Some((new, name_is_fresh)))
    }

    fn write_copy(
        &self,
        session: &Session<'_>,
        plan: &Plan,
        header: &[u8],
        new: &Io,
    ) -> Result<()> {
        let settle = || if self.is_durable { new.sync() } else { new.flush() };
        self.io.invalidate();
        let copied = plan.relocation(&self.header, false).copy(session, &self.io, new)?;
        new.agree_flushed(session, copied)?;
        plan.fill(session, new, &self.header)?;
        let status = match self.world.rank() {
            0 => new.extend(plan.new_len).and_then(|()| new.write(header, 0)),
            _ => Ok(()),
        };
        new.agree_flushed(session, status.and_then(|()| settle()))
    }
}
