//! Changes a file in place, so that the change can be finished after an interruption. Nothing old
//! is overwritten until all that the change needs is reserved, and its [`Journal`] is written.

use std::ops::Range;

use pinc_comm::internal::{Reader, Session, Writer};

use super::journal::{Journal, MARK};
use crate::error::{Result, ensure, error};
use crate::format::{Header, Sections, decode};
use crate::memory::zeroed;
use crate::plan::{Moves, within};
use crate::signals;
use crate::transfer::{self, Fill, Io, Relocation, Status};
use crate::transfer::{agree, announce, announce_status, garbled};

/// No span is made smaller than this to find room for the stages.
const LEAST_SPAN: u64 = 4 << 10;

/// How a file gets from its old layout to that of a new header. In a journal its numbers are
/// LEB128, in this order, and each list starts with its length.
#[derive(Debug, Default)]
pub(super) struct Plan {
    /// The old layout. Only `fixed`, `record_begin` and `record_size` are stored.
    pub(super) old: Sections,
    /// The records that move, the last of which may be partial, and those that are whole.
    pub(super) moved_records: u64,
    pub(super) whole_records: u64,
    pub(super) new_len: u64,
    /// The new variables that are filled.
    pub(super) filled: Vec<usize>,
    /// The start and the end of each part of the old file that moves, without its holes.
    pub(super) data: Vec<Range<u64>>,
}

impl Plan {
    pub(super) fn encode(&self) -> Vec<u8> {
        let (mut out, Sections { fixed, record_begin, record_size, .. }) =
            (Writer::default(), &self.old);
        out.number(fixed.start).number(fixed.end).number(*record_begin).number(*record_size);
        out.number(self.moved_records).number(self.whole_records).number(self.new_len);
        out.index(self.filled.len());
        self.filled.iter().for_each(|&var| _ = out.index(var));
        out.index(self.data.len());
        self.data.iter().for_each(|part| _ = out.number(part.start).number(part.end));
        out.0
    }

    pub(super) fn decode(input: &mut Reader<'_>) -> Option<Self> {
        let (fixed, record_begin, record_size) =
            (input.number()?..input.number()?, input.number()?, input.number()?);
        Some(Self {
            old: Sections { fixed, record_begin, record_size, ..Sections::default() },
            moved_records: input.number()?,
            whole_records: input.number()?,
            new_len: input.number()?,
            filled: input.list(Reader::index)?,
            data: input.list(|input| Some(input.number()?..input.number()?))?,
        })
    }

    /// Whether the plan is consistent with this header, and with a file of `len` bytes.
    fn fits(&self, header: &Header, len: u64) -> bool {
        let (old, new, records) = (&self.old, &header.sections, self.moved_records);
        let edges = self.data.iter().flat_map(|part| [part.start, part.end]);
        let has_records = records > 0 && old.record_size > 0;
        (old.fixed.start <= old.fixed.end
            && old.fixed.end - old.fixed.start <= new.fixed.end - new.fixed.start)
            && (old.fixed.start <= new.fixed.start && records <= new.most_records())
            && (!has_records
                || old.record_begin <= new.record_begin && old.record_size <= new.record_size)
            && (self.whole_records <= records && new.file_len(self.whole_records) <= self.new_len)
            && (self.new_len <= len && edges.chain([len]).is_sorted())
            && self.filled.iter().all(|&var| var < header.vars.len())
    }

    pub(super) fn relocation(&self, header: &Header, in_place: bool) -> Relocation {
        let moves = Moves::new(&self.old, &header.sections, self.moved_records);
        let first = moves.first_change().filter(|_| in_place).unwrap_or(0);
        Relocation { moves, data: within(&self.data, first..u64::MAX).collect(), in_place }
    }

    pub(super) fn fills(&self, header: &Header) -> Vec<Fill> {
        Fill::of(header, self.filled.iter().map(|&var| &header.vars[var]), 0..self.whole_records)
    }

    /// Fills the new variables. Collective.
    pub(super) fn fill(&self, session: &Session<'_>, io: &Io, header: &Header) -> Result<()> {
        match self.fills(header) {
            fills if fills.is_empty() => Ok(()),
            fills => io.agree_flushed(session, transfer::fill(session, io, &fills, Vec::new())?),
        }
    }
}

/// One change in place.
pub(super) struct Change<'a> {
    pub(super) io: &'a Io,
    /// Whether the file must survive a power cut, and not only the end of its job.
    pub(super) is_durable: bool,
    /// The new header, as long as the old one at least. Only rank 0 needs it.
    pub(super) bytes: &'a [u8],
    pub(super) new_len: u64,
}

/// How a change in place has failed.
pub(super) enum Failure {
    /// The file is as it was.
    Undone(crate::Error),
    /// The next open has to finish it.
    Interrupted(crate::Error),
}

impl Change<'_> {
    /// Makes sure that what has been written comes before what will be.
    fn barrier(&self) -> Status {
        if self.is_durable { self.io.sync() } else { self.io.flush() }
    }

    /// The trailer comes first, so that the rest is never taken for records.
    fn write_journal(&self, journal: &Journal, plan: &[u8]) -> Status {
        self.io.reserve(0..self.bytes.len() as u64)?;
        journal.write(self.io)?;
        self.io.reserve(journal.bytes())?;
        self.io.write(self.bytes, journal.header().start)?;
        self.io.write(plan, journal.plan().start)
    }

    fn mark(&self) -> Status {
        self.barrier()?;
        self.io.write(&MARK, 0)?;
        self.barrier()
    }

    /// Once all data is in place: writes the header, then the magic, and last cuts off the journal.
    fn finish(&self, journal: &Journal) -> Status {
        let (magic, rest) = self.bytes.split_at(MARK.len());
        self.io.write(rest, magic.len() as u64)?;
        let mut done = *journal;
        done.file_len = self.new_len;
        done.write(self.io)?;
        self.barrier()?;
        self.io.write(magic, 0)?;
        self.barrier()?;
        self.io.set_length(self.new_len)?;
        self.io.flush()
    }

    /// Replaces the header `old` where no data moves. Rank 0's part.
    pub(super) fn rewrite_header(&self, old: &[u8]) -> Result<(), Failure> {
        let Self { io, bytes, new_len, .. } = *self;
        let differs = |at: &usize| old.get(*at) != bytes.get(*at);
        let Some(first) = (0..bytes.len()).find(differs) else { return Ok(()) };
        let changed = first..(first..bytes.len()).rfind(differs).unwrap_or(first) + 1;
        let undo = |error| {
            let restored =
                io.write(old, 0).and_then(|()| io.set_length(new_len)).and_then(|()| io.flush());
            if restored.is_ok() { Failure::Undone(error) } else { Failure::Interrupted(error) }
        };
        // A write within one page is done whole or not at all.
        if changed.start / 4096 == (changed.end - 1) / 4096 {
            io.reserve(0..bytes.len() as u64).map_err(Failure::Undone)?;
            let written = io.write(&bytes[changed.clone()], changed.start as u64);
            return written.and_then(|()| io.flush()).map_err(undo);
        }
        let journal = Journal::new([new_len; 2], bytes, &[], 0);
        signals::postponed(|| {
            self.write_journal(&journal, &[]).map_err(Failure::Undone)?;
            self.mark().and_then(|()| self.finish(&journal)).map_err(undo)
        })
    }

    /// Reserves all that a move needs, and writes its journal. Rank 0's part.
    fn prepare(&self, plan: &Plan, header: &Header, old_len: u64) -> Result<Journal> {
        let (io, relocation, encoded) = (self.io, plan.relocation(header, true), plan.encode());
        let moving: u64 = plan.data.iter().map(|part| part.end - part.start).sum();
        let mut span =
            (32 * io.tuning.window).min(256 << 20).min(moving).max(LEAST_SPAN).next_power_of_two();
        loop {
            let journal = Journal::new([old_len, plan.new_len], self.bytes, &encoded, span);
            let reserved = self.write_journal(&journal, &encoded).and_then(|()| {
                let parts =
                    relocation.spans(span, u64::MAX).flat_map(|span| relocation.parts(span));
                let fills = plan.fills(header).into_iter().map(|fill| fill.bytes());
                parts.chain(fills).try_for_each(|bytes| io.reserve(bytes))
            });
            match reserved {
                Err(error) if error.is_storage_full() && span > LEAST_SPAN => {
                    io.set_length(old_len)?;
                    span = (span / 16).max(LEAST_SPAN);
                }
                reserved => return reserved.map(|()| journal),
            }
        }
    }

    /// Moves the data of a file of `old_len` bytes, and gives it `header`. Collective.
    pub(super) fn move_data(
        &self,
        session: &Session<'_>,
        (plan, header): (&Plan, &Header),
        old_len: u64,
    ) -> Result<(), Failure> {
        let journal = announce(session, || Ok(self.prepare(plan, header, old_len)?.encode()))
            .and_then(|bytes| Journal::decode(&bytes).ok_or_else(|| garbled(session, 0)))
            .map_err(Failure::Undone)?;
        announce_status(session, || self.mark())
            .and_then(|()| self.continue_move(session, plan, header, journal))
            .map_err(Failure::Interrupted)
    }

    /// Ends a step, which all ranks then see, and which is safe before the next begins.
    fn step(&self, session: &Session<'_>, status: Status) -> Result<()> {
        agree(session, status.and_then(|()| self.barrier()))?;
        self.io.invalidate();
        Ok(())
    }

    fn continue_move(
        &self,
        session: &Session<'_>,
        plan: &Plan,
        header: &Header,
        mut journal: Journal,
    ) -> Result<()> {
        let (io, relocation, size) = (self.io, plan.relocation(header, true), journal.span);
        let on_root = |work: &dyn Fn() -> Status| {
            self.step(session, if session.world().rank() == 0 { work() } else { Ok(()) })
        };
        let apply = |it: &Journal| {
            self.step(
                session,
                relocation.apply(session, io, it.staged - size..it.staged, it.stage(it.slot)),
            )
        };
        io.invalidate();
        let mut end = u64::MAX;
        if journal.staged > 0 {
            apply(&journal)?;
            end = journal.staged - size;
        }
        for span in relocation.spans(size, end) {
            (journal.staged, journal.slot) = (span.end, 1 - journal.slot);
            self.step(session, relocation.stage(session, io, span, journal.stage(journal.slot)))?;
            on_root(&|| journal.write(io))?;
            apply(&journal)?;
        }
        plan.fill(session, io, header)?;
        self.step(session, Ok(()))?;
        on_root(&|| self.finish(&journal))
    }
}

/// Finishes the change that a job was interrupted in, or takes away a journal that it has left.
/// Rank 0 has the mutex, so that job has ended, if this one `is_alone`. Collective.
pub(super) fn resume(session: &Session<'_>, io: &Io, is_alone: bool) -> Result<()> {
    let left = announce(session, || {
        let Some(journal) = Journal::find(io)? else { return Ok(Vec::new()) };
        let mut magic = [0; MARK.len()];
        io.read(&mut magic, 0)?;
        ensure!(
            is_alone || magic != MARK,
            Damaged,
            "a change of its header is under way, or was interrupted; if no job is writing the \
             file, `pinc check --repair` finishes it"
        );
        if magic != MARK {
            let (header, _) = super::header::read(io)?;
            let len = journal.file_len.max(header.sections.file_len(header.records));
            let is_spare = is_alone && len <= journal.header().start;
            return is_spare.then(|| io.set_length(len)).transpose().map(|_| Vec::new());
        }
        let mut parts =
            zeroed((journal.plan().end - journal.header().start) as usize, "bytes of a journal")?;
        io.read(&mut parts, journal.header().start)?;
        Ok(std::mem::take(&mut Writer::default().bytes(&journal.encode()).bytes(&parts).0))
    })?;
    if left.is_empty() {
        return Ok(());
    }
    let damaged =
        || error!(Damaged, "a change of its header was interrupted, and the journal is damaged");
    let mut input = Reader(&left);
    let journal = input.bytes().and_then(Journal::decode).ok_or_else(damaged)?;
    let header_len = journal.header().end - journal.header().start;
    let (bytes, plan) = input
        .bytes()
        .and_then(|it| it.split_at_checked(header_len as usize))
        .ok_or_else(damaged)?;
    let header =
        decode(&mut bytes.to_vec(), header_len, &mut |_, _| Ok(())).map_err(|_| damaged())?;
    let change = |new_len| Change { io, is_durable: true, bytes, new_len };
    if !journal.moves_data() {
        return announce_status(session, || change(journal.file_len).finish(&journal));
    }
    let plan =
        Plan::decode(&mut Reader(plan)).filter(|it| it.fits(&header, journal.header().start));
    let plan = plan.ok_or_else(damaged)?;
    change(plan.new_len).continue_move(session, &plan, &header, journal)
}
