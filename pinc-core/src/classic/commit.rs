//! Decides which records the file counts. Only this module raises the record count, and it records
//! every write that fails or is refused.
//!
//! The order is always data, then the file's length, then the count. A record is counted once all
//! record variables have been written in it, once a later one is begun, or at `sync` or `close`.
//! So whenever a job is killed, the records that its file counts are there.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pinc_comm::internal::{Level, Session};

use super::gaps::Gaps;
use super::last_record::LastRecord;
use super::{Classic, header};
use crate::error::{Result, error};
use crate::format::Header;
use crate::plan::Footprint;
use crate::transfer::{Envelope, Placed, Status, Writers, agree, allreduce_words, announce_status};
use crate::{Error, ErrorKind};

#[derive(Debug, Default)]
pub(super) struct Commit {
    /// The records that all ranks know of. The file is long enough for them.
    pub(super) agreed: u64,
    /// The records that have been filled.
    pub(super) filled: u64,
    /// Lower bounds of the file's count: the one that all ranks know, and the one that this rank
    /// knows.
    pub(super) counted: u64,
    pub(super) own_count: u64,
    /// The count that this rank has last written without the mutex.
    unguarded_count: Option<u64>,
    /// The first record in which any rank may have a gap, and in which one is known to.
    first_gap: Option<u64>,
    pub(super) known_gap: Option<u64>,
    /// The records that this rank's independent writes have reached.
    reached_alone: u64,
    /// Whether any data has been written since the header was last compared with the file's.
    pub(super) has_written: bool,
    pub(super) record_vars: Vec<usize>,
    /// Those of them that are filled in each new record.
    pub(super) filled_vars: Vec<usize>,
    /// The bytes of their values in one record.
    record_bytes: u64,
    /// `(bytes, records)`: while the file has `records`, the last one cannot be whole before
    /// `bytes` have been written to it.
    due: (u64, u64),
    last_record: LastRecord,
    pub(super) gaps: Gaps,
    /// This rank's independent writes that a later fill must spare, where ranks share no locks.
    pub(super) unfilled: Vec<Footprint>,
    /// A failure after which nothing more is published. Every later `sync` and `close` reports it.
    poisoned: OnceLock<Error>,
}

impl Commit {
    pub(super) fn new(header: &Header) -> Self {
        let mut commit = Self::default();
        commit.adopt_count(header.records);
        commit.adopt_variables(header);
        commit
    }

    /// The file counts these records, and all ranks know it.
    pub(super) fn adopt_count(&mut self, records: u64) {
        self.agreed = self.agreed.max(records);
        self.filled = self.filled.max(records);
        self.counted = self.counted.max(records);
        self.own_count = self.own_count.max(records);
    }

    /// The file has no more than these records now.
    pub(super) fn forget_from(&mut self, records: u64) {
        let Self { agreed, filled, counted, own_count, reached_alone, .. } = self;
        for count in [agreed, filled, counted, own_count, reached_alone] {
            *count = records.min(*count);
        }
        for gap in [&mut self.first_gap, &mut self.known_gap] {
            gap.take_if(|first| *first >= records);
        }
        self.gaps.forget_from(records);
        if self.last_record.records > records {
            (self.last_record, self.due) = Default::default();
        }
        self.unguarded_count = None;
    }

    pub(super) fn adopt_variables(&mut self, header: &Header) {
        let vars = &header.vars;
        self.record_vars = (0..vars.len()).filter(|&var| vars[var].is_record).collect();
        self.filled_vars = self.record_vars.iter().copied().filter(|&var| vars[var].fill).collect();
        self.record_bytes = self.record_vars.iter().map(|&var| vars[var].size()).sum();
    }

    pub(super) fn status(&self) -> Status {
        self.poisoned.get().cloned().map_or(Ok(()), Err)
    }

    pub(super) fn poison(&self, error: &Error, result: &str) {
        self.poisoned.get_or_init(|| error.clone().during(result));
    }

    /// How many of `records` lie before the first failed write, and so may be counted.
    pub(super) fn sound(&self, records: u64) -> u64 {
        records.min(self.first_gap.unwrap_or(u64::MAX)).max(self.counted)
    }
}

/// Failures.
impl Classic {
    /// A write of this rank was refused, or lost some values. An atomic file is then given up.
    pub(super) fn note_refusal(&self, why: &Error) {
        if self.draft.is_some() {
            self.commit.poison(why, "the file is given up after");
        }
    }

    /// A call that was to write `puts` has failed.
    pub(super) fn note_failure(&mut self, puts: &[Placed<'_>], error: &Error) {
        self.note_refusal(error);
        if self.hints.publish_at_sync && error.kind() == ErrorKind::Io
            || error.kind() == ErrorKind::Truncated
        {
            self.commit.poison(error, "no more records are counted after");
        }
        self.commit.gaps.open(&self.model.header, self.commit.counted, puts, error);
        // Until the ranks next meet, this one does not know where the others have gaps.
        self.commit.first_gap = Some(self.commit.counted);
        self.commit.last_record.clear();
    }

    /// The first record in which this rank has a gap, once `puts` have succeeded. A failed flush
    /// may have lost any that is not counted.
    fn own_gap(&self, puts: &[Placed<'_>]) -> Option<u64> {
        let lost = self.io.check_kept().is_err().then_some(self.commit.counted);
        self.commit.gaps.first(puts).into_iter().chain(lost).min()
    }

    /// How many of `records` lie before the first gap that this rank knows of, its own or
    /// another's.
    fn sound_alone(&self, records: u64) -> u64 {
        let told = self.commit.known_gap.filter(|_| self.world.size() > 1);
        self.own_gap(&[]).into_iter().chain(told).fold(records, u64::min)
    }

    /// The error that explains why only `counted` of the `records` are counted, if this rank has
    /// it.
    pub(super) fn explain_gap(&self, counted: u64, records: u64) -> Status {
        let (gaps, is_root) = (&self.commit.gaps, self.world.rank() == 0);
        let is_own = gaps.first(&[]).is_some_and(|first| first <= counted);
        let doing =
            format_args!("only {counted} of {records} records are counted, as a write failed");
        match gaps.cause.clone() {
            Some(cause) if counted < records && (is_own || is_root) => Err(cause.during(doing)),
            _ => Ok(()),
        }
    }
}

/// Collective calls.
impl Classic {
    /// The records that there must be to hold `puts`.
    pub(super) fn records_after(&self, puts: &[Placed<'_>]) -> u64 {
        let in_records = puts.iter().filter(|put| self.header.vars[put.var].is_record);
        let end = in_records.map(|put| put.footprint.bytes().end).max().unwrap_or(0);
        self.header.sections.records_begun(end).max(self.header.records)
    }

    /// Opens a collective call that may change the file, in which this rank is to write `puts`.
    /// Rank 0 first looks at the file, `thoroughly` or not.
    pub(super) fn meet_to_write(
        &mut self,
        session: &Session<'_>,
        (mut envelope, payload): (Envelope, &[u8]),
        puts: &[Placed<'_>],
        thoroughly: bool,
    ) -> Result<(Envelope, Option<Vec<u8>>)> {
        let looked = if self.world.rank() == 0 { self.poll_file(thoroughly) } else { Ok(()) };
        let looked = looked.and(self.flush_own());
        envelope.records = self.records_after(puts);
        envelope.gap = self.own_gap(puts).map_or(0, |record| !record);
        let commit = &mut self.commit;
        commit.last_record.add(&self.model.header, envelope.records, puts);
        envelope.last_record_bytes = commit.last_record.bytes;
        envelope.is_ahead =
            (self.model.header.records > commit.agreed || commit.own_count > commit.counted).into();
        envelope.has_other_writers = self.others.is_seen.into();
        envelope.is_cut = looked.is_err().into();

        let (all, payloads) = self.meet_with(session, envelope, payload)?;
        self.commit.first_gap = (all.gap != 0).then_some(!all.gap);
        self.commit.known_gap = self.commit.first_gap;
        self.commit.has_written |= all.writes.bytes > 0 || all.wrote_alone != 0;
        self.others.is_known |= all.has_other_writers != 0;
        if all.is_cut != 0 {
            agree(session, looked)?;
        }
        if all.is_ahead != 0 {
            let own = [self.header.records, self.commit.own_count];
            let [reached, counted] =
                session.allreduce(own, |a, b| [a[0].max(b[0]), a[1].max(b[1])])?;
            let filled = if self.ranks_share_locks() { reached } else { 0 };
            (self.commit.filled, self.commit.counted) = (self.commit.filled.max(filled), counted);
        }
        self.others.reach = self.others.reach.max(self.header.sections.file_len(all.records));
        if !self.unfilled_vars.is_empty() {
            self.fill_deferred(session, puts)?;
        }
        Ok((all, payloads))
    }

    /// The count that the file may have if this call succeeds.
    pub(super) fn countable(&mut self, session: &Session<'_>, all: &Envelope) -> Result<u64> {
        let counted = self.commit.counted;
        if self.hints.publish_at_sync || self.commit.sound(all.records) == counted {
            return Ok(counted);
        }
        let is_whole = self.is_last_record_whole(session, all)?;
        Ok(self.commit.sound(all.records - u64::from(!is_whole)))
    }

    fn is_last_record_whole(&mut self, session: &Session<'_>, all: &Envelope) -> Result<bool> {
        let Commit { record_vars, record_bytes, due, last_record, .. } = &mut self.commit;
        let least = if due.1 == all.records { due.0 } else { 0 };
        if all.last_record_bytes < least.max(*record_bytes) || record_vars.len() == 1 {
            return Ok(all.last_record_bytes >= *record_bytes && record_vars.len() == 1);
        }
        // There are enough bytes, but ranks may all have written the same variable.
        let mut values =
            Vec::from_iter(record_vars.iter().map(|&var| last_record.of(all.records, var)));
        allreduce_words(session, &mut values, u64::saturating_add)?;
        let lack = |(&var, values): (&usize, u64)| {
            let var = &self.model.header.vars[var];
            var.values.saturating_sub(values) * var.data_type.size() as u64
        };
        let missing: u64 = record_vars.iter().zip(values).map(lack).sum();
        *due = (all.last_record_bytes.saturating_add(missing), all.records);
        Ok(missing == 0)
    }

    /// Ends a write whose data is in the file, up to `written_to`, if rank 0's `status` is good.
    /// The file then has `records`, and counts `count` of them.
    pub(super) fn finish_write(
        &mut self,
        session: &Session<'_>,
        status: Status,
        [records, count]: [u64; 2],
        written_to: u64,
    ) -> Result<()> {
        let (grows, counts) = (records > self.commit.agreed, count > self.commit.counted);
        if counts && self.io.pending() == Some(Writers::Any) {
            self.io.agree_flushed(session, status.clone())?;
        }
        let len = self.header.sections.file_len(records);
        if grows && written_to < len || counts {
            self.io.begin_write(session, 0..header::START, Writers::Root)?;
        }
        let mut status = status;
        if self.world.rank() == 0 {
            // Records that have their length are counted first, so that a killed job leaves only
            // one that is there but not counted.
            if counts && count <= self.commit.agreed {
                status = status.and_then(|()| self.raise_count(count));
            }
            if grows && written_to < len {
                status = status.and_then(|()| self.extend(len));
            }
            if counts && count > self.commit.agreed {
                status = status.and_then(|()| self.raise_count(count));
            }
        }
        announce_status(session, || status)?;
        self.accept(records, count);
        Ok(())
    }

    /// Takes in the records that ranks have written independently, and counts `count` of them.
    pub(super) fn settle(&mut self, session: &Session<'_>, records: u64, count: u64) -> Result<()> {
        if records == self.commit.agreed && count == self.commit.counted {
            return Ok(());
        }
        let reached = self.add_records(session, records, &[])?;
        self.finish_write(session, Ok(()), [records, count], reached)
    }

    pub(super) fn accept(&mut self, records: u64, count: u64) {
        if records > self.commit.agreed {
            self.known_len.fetch_max(self.header.sections.file_len(records), Relaxed);
        }
        self.commit.adopt_count(count);
        self.commit.agreed = self.commit.agreed.max(records);
        self.commit.filled = self.commit.filled.max(records);
        self.commit.unfilled.clear();
        self.header.records = self.commit.agreed;
    }

    /// Has rank 0 do `work`, which may write in the header. All ranks get its result.
    pub(super) fn on_root(
        &self,
        session: &Session<'_>,
        work: impl FnOnce() -> Status,
    ) -> Result<()> {
        let header = 0..self.header.sections.fixed.start;
        self.io.begin_write(session, header, Writers::Root)?;
        announce_status(session, work)
    }
}

/// What one rank does for the file.
impl Classic {
    /// Between a look at the length and the change, another writer could make the file longer.
    pub(super) fn extend(&self, len: u64) -> Status {
        match !self.is_surely_alone() || !self.io.tuning.site.storage.shared {
            true => self.io.exclusively(self.world.timeout(), || self.io.extend(len)),
            false => self.io.extend(len),
        }
    }

    /// Makes the file count at least these records.
    pub(super) fn raise_count(&mut self, count: u64) -> Status {
        self.commit.status()?;
        let is_higher = count > self.commit.own_count.max(self.commit.counted);
        if self.others.is_seen || self.others.is_known || is_higher && !self.is_surely_alone() {
            return self.raise_count_among_others(count);
        }
        if is_higher {
            header::write_count(&self.io, &self.header, count)?;
            (self.commit.own_count, self.commit.unguarded_count) = (count, Some(count));
        }
        Ok(())
    }

    fn raise_count_among_others(&mut self, count: u64) -> Status {
        let is_sound = self.commit.first_gap.is_none();
        let (io, header, unguarded) =
            (&self.io, &self.model.header, self.commit.unguarded_count.take());
        self.commit.own_count = io.exclusively(self.world.timeout(), || {
            let (found, len) = (header::read_count(io, header)?, io.length()?);
            // A count that was written without the mutex may have landed on a higher one, whose
            // writer has left. Its records are still there.
            let may_have_fallen = unguarded == Some(found) && len > self.others.reach;
            let theirs = (may_have_fallen && is_sound && !io.has_other_writers())
                .then(|| header.records_within(len));
            let count = count.max(theirs.unwrap_or(0));
            if count > found {
                header::write_count(io, header, count)?;
            }
            Ok(count.max(found))
        })?;
        Ok(())
    }

    /// Ends an independent write, after which this rank has `records`. No other rank's progress is
    /// known. So a rank counts at once only if it does not share the variables that it writes.
    pub(super) fn finish_independent(&mut self, puts: &[Placed<'_>], records: u64) -> Status {
        let (commit, is_alone) = (&mut self.commit, self.model.world.size() == 1);
        let was_unshared = records > commit.last_record.records
            && commit.last_record.is_unshared(&self.model.header);
        commit.gaps.close(puts);
        commit.last_record.add(&self.model.header, records, puts);
        (self.model.header.records, commit.reached_alone) =
            (records, records.max(commit.reached_alone));
        let is_whole = commit.last_record.bytes >= commit.record_bytes
            && commit.record_vars.iter().all(|&var| {
                commit.last_record.of(records, var) >= self.model.header.vars[var].values
            });
        let counted = commit.own_count.max(commit.counted);
        let count = self.sound_alone(records - u64::from(!is_whole && records > 0));
        let is_due = count > counted && !self.hints.publish_at_sync;
        if !is_due || self.draft.is_some() || self.commit.status().is_err() {
            return Ok(());
        }
        if is_alone {
            return self.raise_count(count);
        }
        // What makes the file longer now may be a rank of this group.
        self.commit.unguarded_count = None;
        match (was_unshared || is_whole) && self.ranks_share_locks() {
            true => self.raise_count_among_others(count),
            false => Ok(()),
        }
    }

    /// The file will get no collective `close`. Counts what this rank has written independently.
    pub(super) fn salvage(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(2);
        let header = self.stored.as_ref().unwrap_or(&self.header);
        let count = self.sound_alone(self.commit.reached_alone);
        let is_safe = self.commit.status().is_ok() && self.commit.unfilled.is_empty();
        let is_wanted = self.draft.is_none() && !self.hints.publish_at_sync && !self.io.is_closed;
        if !(is_safe && is_wanted && self.process == std::process::id())
            || count <= self.commit.own_count
        {
            return;
        }
        // What a killed rank had yet to write would read as zeros.
        if self.world.has_deaths() && self.commit.filled_vars.len() < self.commit.record_vars.len()
        {
            return;
        }
        let counted = self.io.exclusively(PATIENCE, || {
            let found = header::read_count(&self.io, header)?;
            self.io.extend(header.sections.file_len(count))?;
            if count > found { header::write_count(&self.io, header, count) } else { Ok(()) }
        });
        match counted {
            Ok(()) => self.commit.own_count = count,
            Err(why) => {
                self.log(Level::Warn, error!(Io, "its last records are not counted: {why}"))
            }
        }
    }
}
