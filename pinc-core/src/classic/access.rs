//! Runs requests, together with the other ranks or alone.

use std::ops::Range;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use pinc_comm::internal::Session;

use super::Classic;
use crate::error::{Result, ensure};
use crate::hints::Strategy;
use crate::plan::Summary;
use crate::request::Request;
use crate::selection::Pattern;
use crate::transfer::{self, Envelope, Payload, Placed, Status, agree, footprints};

/// A rank's reads, after it has had the chance to do them before the call's first step.
struct Reads<'r, 'a> {
    /// Those still to do.
    left: &'r [Placed<'a>],
    status: Status,
}

impl Classic {
    /// Opens a collective call.
    pub(super) fn meet(&self, session: &Session<'_>, envelope: Envelope) -> Result<Envelope> {
        Ok(self.meet_with(session, envelope, &[])?.0)
    }

    pub(super) fn meet_with(
        &self,
        session: &Session<'_>,
        mut envelope: Envelope,
        payload: &[u8],
    ) -> Result<(Envelope, Option<Vec<u8>>)> {
        // A failure stays, and all ranks hear of it at `sync` or `close`.
        let _ = self.flush_own();
        envelope.wrote_alone = self.wrote_alone.swap(false, Relaxed).into();
        let payload = self.writable.then_some(payload);
        let met = envelope.allreduce_with(session, payload);
        met.inspect(|(all, _)| {
            if all.wrote_alone != 0 && !self.io.tuning.coherent {
                self.io.invalidate();
            }
        })
    }

    /// Lets other hosts see this rank's independent writes.
    pub(super) fn flush_own(&self) -> Status {
        let is_hidden = self.wrote_alone.load(Relaxed) && !self.io.tuning.coherent;
        if is_hidden { self.io.flush() } else { Ok(()) }
    }

    /// Ends a collective call that may have written. Unless the program says when it goes on
    /// independently, any rank may do so next, and must then see all of it.
    pub(super) fn end_call(
        &mut self,
        session: &Session<'_>,
        puts: &[Placed<'_>],
        result: Result<()>,
    ) -> Result<()> {
        let flushed = if self.defers_flush { Ok(()) } else { self.io.flush_all(session) };
        let result = result.and(flushed);
        match &result {
            Ok(()) => self.commit.gaps.close(puts),
            Err(error) => self.note_failure(puts, error),
        }
        result
    }

    /// Says whether independent calls may come. It needs the other ranks only if their hosts have
    /// writes to flush.
    pub(super) fn expect_independent(&mut self, expected: bool) -> Result<()> {
        if expected && !self.unfilled_vars.is_empty() {
            self.write_and_read(Some("begin_indep_data"), &[], &mut [])?;
        }
        self.defers_flush = !expected && self.hints.defers_flush != Some(false);
        if self.defers_flush || self.io.pending().is_none() {
            return Ok(());
        }
        let world = self.world.clone();
        let session = world.begin("begin_indep_data");
        let met = self.meet(&session, Envelope::default()).map(drop);
        self.end_call(&session, &[], met).map_err(self.context("flushing"))
    }

    pub(super) fn write_and_read(
        &mut self,
        call: Option<&'static str>,
        puts: &[Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        let (puts, gets) = (&self.place(puts), &mut self.place_reads(gets));
        let Some(call) = call else {
            self.check_flushed().and_then(|()| self.write_independently(puts))?;
            if !puts.is_empty() {
                self.restart(gets);
            }
            return self.check_unmoved(transfer::read_independently(&self.io, gets));
        };
        let world = self.world.clone();
        match self.writable {
            true => self.write_and_read_with(&world.begin(call), puts, gets),
            false => self.read_with(&world.begin(call), gets),
        }
    }

    pub(super) fn read_only(
        &self,
        call: Option<&'static str>,
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        let gets = &mut self.place_reads(gets);
        let Some(call) = call else {
            return self
                .check_flushed()
                .and_then(|()| self.check_unmoved(transfer::read_independently(&self.io, gets)));
        };
        let _turn = self.reading.lock().unwrap_or_else(PoisonError::into_inner);
        self.read_with(&self.world.begin(call), gets)
    }

    /// Declines if the file is writable, since the run might have to be read again, or if the file
    /// is too short for the run.
    #[inline]
    pub(super) fn read_run(
        &mut self,
        var: usize,
        values: Range<u64>,
        packed: &mut [u8],
    ) -> Option<Result<()>> {
        let footprint = self.footprint(var, Pattern::contiguous(values));
        let Range { start, end } = footprint.bytes();
        if self.writable || !footprint.is_one_run() || end > self.known_len.load(Relaxed) {
            return None;
        }
        let status = self.check_unmoved(transfer::read_run_first(&self.io, packed, start)?);
        let (session, mut envelope) = (self.world.begin("read"), Envelope::default());
        envelope.failed = status.is_err().into();
        let met = self.meet(&session, envelope);
        Some(met.and_then(|all| self.finish_reading(&session, Reads { left: &[], status }, &all)))
    }

    fn check_flushed(&self) -> Status {
        ensure!(
            !self.defers_flush || self.io.pending().is_none(),
            InvalidArgument,
            "under the hint flush=needed, a `sync` must come between a collective write and an \
             independent call"
        );
        Ok(())
    }

    fn write_independently(&mut self, puts: &[Placed<'_>]) -> Status {
        if puts.is_empty() {
            return Ok(());
        }
        let records = self.records_after(puts);
        let written = (self.add_records_alone(records, puts))
            .and_then(|()| transfer::write_independently(&self.io, puts))
            .and_then(|()| self.finish_independent(puts, records));
        self.wrote_alone.store(true, Relaxed);
        written.inspect_err(|error| self.note_failure(puts, error))
    }

    fn write_and_read_with(
        &mut self,
        session: &Session<'_>,
        puts: &[Placed<'_>],
        gets: &mut [Placed<'_>],
    ) -> Result<()> {
        let mut envelope = Envelope::default();
        envelope.writes = Summary::of(footprints(puts));
        let ranks = session.world().size();
        let mut payload = Payload::new(&self.io, puts, &envelope.writes, ranks);
        (envelope.payloads, envelope.largest_payload) = (payload.len, payload.len);
        envelope.has_reads = (!gets.is_empty()).into();
        // A rank with no writes starts its reads at once. It repeats them if another rank writes.
        let is_flushed = self.io.pending().is_none() && self.unfilled_vars.is_empty();
        let hopeful = envelope.writes.bytes == 0 && is_flushed;
        let reads = self.read_first(if hopeful { gets } else { &[] }, &mut envelope);
        let all;
        (all, payload.all) =
            match self.meet_to_write(session, (envelope, payload.inline(puts, ranks)), puts, false)
            {
                Ok(met) => met,
                Err(error) => return self.end_call(session, puts, Err(error)),
            };
        if all.writes.bytes > 0 || all.wrote_alone != 0 || all.records > self.commit.agreed {
            let written = self.write(session, puts, payload, &all);
            let ended = self.end_call(session, puts, written);
            if ended.is_err() && all.writes.bytes > 0 {
                self.commit.known_gap = Some(self.commit.counted);
            }
            ended?;
        } else if is_flushed {
            return self.finish_reading(session, reads, &all);
        }
        if all.has_reads == 0 {
            return Ok(());
        }
        self.restart(gets);
        self.read_with(session, gets)
    }

    fn write(
        &mut self,
        session: &Session<'_>,
        puts: &[Placed<'_>],
        payload: Payload,
        all: &Envelope,
    ) -> Result<()> {
        let count = self.countable(session, all)?;
        if all.writes.bytes == 0 {
            return self.settle(session, all.records, count);
        }
        let reached = self.add_records(session, all.records, puts)?.max(all.writes.extent().end);
        let (strategy, mut status) = transfer::write(session, &self.io, puts, (payload, all))?;
        if strategy != Strategy::Gather {
            let counts = count > self.commit.counted;
            let own = std::mem::replace(&mut status, Ok(()));
            match counts || !self.defers_flush {
                true => self.io.agree_flushed(session, own)?,
                false => agree(session, own)?,
            }
            if !counts && all.records == self.commit.agreed {
                return Ok(());
            }
        }
        self.finish_write(session, status, [all.records, count], reached)
    }

    fn read_with(&self, session: &Session<'_>, gets: &mut [Placed<'_>]) -> Result<()> {
        loop {
            let (mut envelope, is_flushed) = (Envelope::default(), self.io.pending().is_none());
            let reads = self.read_first(if is_flushed { gets } else { &[] }, &mut envelope);
            let all = self.meet(session, envelope)?;
            if all.wrote_alone == 0 && is_flushed {
                return self.finish_reading(session, reads, &all);
            }
            self.io.flush_all(session)?;
            // What was read before the ranks met may have missed those writes.
            self.restart(gets);
        }
    }

    fn read_first<'r, 'a>(&self, gets: &'r [Placed<'a>], envelope: &mut Envelope) -> Reads<'r, 'a> {
        let own = Summary::of(footprints(gets));
        let Some(status) = transfer::read_first(&self.io, gets, &own) else {
            envelope.reads = own;
            return Reads { left: gets, status: Ok(()) };
        };
        let status = self.check_unmoved(status);
        envelope.failed = status.is_err().into();
        Reads { left: &[], status }
    }

    fn finish_reading(
        &self,
        session: &Session<'_>,
        reads: Reads<'_, '_>,
        all: &Envelope,
    ) -> Result<()> {
        if all.failed != 0 {
            return agree(session, reads.status);
        }
        if all.reads.bytes == 0 {
            return Ok(());
        }
        agree(
            session,
            self.check_unmoved(transfer::read(session, &self.io, reads.left, &all.reads)?),
        )
    }
}
