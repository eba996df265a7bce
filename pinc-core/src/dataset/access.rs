//! Runs requests, together with the other ranks or alone.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use pinc_comm::internal::Session;

use super::Dataset;
use crate::Result;
use crate::plan::{Direction, Strategy, Summary};
use crate::request::Request;
use crate::transfer::{self, Envelope, Parcel, Phase, Status, agree, footprints};

/// A rank's reads, after it has had the chance to do them before the call's first step.
struct Reads<'r, 'a> {
    /// Those still to do.
    left: &'r [Request<'a>],
    status: Status,
}

impl Dataset {
    /// Opens a collective call.
    pub(super) fn meet(&self, session: &Session<'_>, envelope: Envelope) -> Result<Envelope> {
        Ok(self.meet_with(session, envelope, &[])?.0)
    }

    fn meet_with(
        &self,
        session: &Session<'_>,
        mut envelope: Envelope,
        parcel: &[u8],
    ) -> Result<(Envelope, Option<Vec<u8>>)> {
        envelope.records = envelope.records.max(self.header.records);
        envelope.wrote_alone = self.wrote_alone.swap(false, Relaxed).into();
        if envelope.wrote_alone != 0 {
            // A failure stays, and all ranks hear of it at `sync` or `close`.
            let _ = self.io.show();
        }
        let parcel = self.writable.then_some(parcel);
        let met = self.io.stats.time(Phase::Exchange, || envelope.swap_with(session, parcel));
        met.inspect(|(all, _)| {
            if all.wrote_alone != 0 {
                self.io.look_again();
            }
        })
    }

    /// Ends a step. All ranks get the first failure, and see what the others have written.
    pub(super) fn agree(&self, session: &Session<'_>, status: Status) -> Result<()> {
        let status = status.and(self.io.show());
        let agreed = self.io.stats.time(Phase::Exchange, || agree(session, status));
        if self.writable {
            self.io.look_again();
        }
        agreed
    }

    /// Writes every rank's `puts`, and then reads every rank's `gets`. Collective.
    pub(crate) fn transfer(
        &mut self,
        call: &'static str,
        puts: &mut [Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        let world = self.world.clone();
        let result = self.write_and_read(&world.begin(call), puts, gets);
        self.conclude(result, puts, gets)
    }

    /// Reads every rank's `gets`. Collective.
    pub(crate) fn read(&self, gets: &mut [Request<'_>]) -> Result<()> {
        let _turn = self.reading.lock().unwrap_or_else(PoisonError::into_inner);
        let result = self.read_with(&self.world.begin("read"), gets);
        self.conclude(result, &mut [], gets)
    }

    /// [`read`](Self::read), for a rank that wants just a short run of `bytes` at `offset`. It does
    /// nothing if the run might have to be read again, as after a write, or to be made up.
    pub(crate) fn read_run(&mut self, bytes: &mut [u8], offset: u64) -> Option<Result<()>> {
        if self.writable || offset + bytes.len() as u64 > self.known_len.load(Relaxed) {
            return None;
        }
        let status = transfer::read_run_first(&self.io, bytes, offset)?;
        let (session, mut envelope) = (self.world.begin("read"), Envelope::default());
        envelope.failed = status.is_err().into();
        let met = self.meet(&session, envelope);
        Some(met.and_then(|all| self.finish_reading(&session, Reads { left: &[], status }, &all)))
    }

    /// Writes and reads without the other ranks.
    pub(crate) fn transfer_independently(
        &mut self,
        puts: &mut [Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        let written = transfer::write_independently(&self.io, puts);
        self.note_independent(puts, &written);
        if !puts.is_empty() {
            self.wrote_alone.store(true, Relaxed);
            self.restart(gets);
        }
        let result = written.and_then(|()| transfer::read_independently(&self.io, gets));
        self.conclude(result, puts, gets)
    }

    pub(crate) fn read_independently(&self, gets: &mut [Request<'_>]) -> Result<()> {
        let result = transfer::read_independently(&self.io, gets);
        self.conclude(result, &mut [], gets)
    }

    fn write_and_read(
        &mut self,
        session: &Session<'_>,
        puts: &[Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        let mut envelope = Envelope::default();
        envelope.writes = Summary::of(footprints(puts));
        envelope.records = self.records_after(puts);
        let ranks = session.world().size();
        let mut parcel = Parcel::new(&self.io, puts, &envelope.writes, ranks);
        (envelope.parcels, envelope.largest_parcel) = (parcel.len, parcel.len);
        envelope.has_reads = (!gets.is_empty()).into();
        // A rank with no writes hopes that the others have none either, and starts on its reads.
        let hopeful = envelope.writes.bytes == 0;
        let reads = self.read_first(if hopeful { gets } else { &[] }, &mut envelope);
        let all;
        (all, parcel.all) = self.meet_with(session, envelope, parcel.rider(puts, ranks))?;
        if all.writes.bytes > 0 {
            let written = self.write(session, puts, parcel, &all);
            self.note_failure(&written);
            written?;
        } else if self.writable && (all.wrote_alone != 0 || all.records > self.records.agreed) {
            self.settle(session, all.records)?;
        } else {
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
        puts: &[Request<'_>],
        parcel: Parcel,
        all: &Envelope,
    ) -> Result<()> {
        self.fill_new_records(session, all.records, puts)?;
        let (strategy, status) = transfer::write(session, &self.io, puts, (parcel, all))?;
        let written_to = all.writes.extent().end;
        if strategy == Strategy::Gather {
            return self.commit(session, status, all.records, written_to);
        }
        self.agree(session, status)?;
        if all.records == self.records.agreed {
            return Ok(());
        }
        self.commit(session, Ok(()), all.records, written_to)
    }

    fn read_with(&self, session: &Session<'_>, gets: &mut [Request<'_>]) -> Result<()> {
        loop {
            let mut envelope = Envelope::default();
            let reads = self.read_first(gets, &mut envelope);
            let all = self.meet(session, envelope)?;
            if all.wrote_alone == 0 {
                return self.finish_reading(session, reads, &all);
            }
            // What was read before the ranks met may have missed those writes.
            self.restart(gets);
        }
    }

    fn read_first<'r, 'a>(
        &self,
        gets: &'r [Request<'a>],
        envelope: &mut Envelope,
    ) -> Reads<'r, 'a> {
        let own = Summary::of(footprints(gets));
        let Some(status) = transfer::read_first(&self.io, gets, &own) else {
            envelope.reads = own;
            return Reads { left: gets, status: Ok(()) };
        };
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
            return self.agree(session, reads.status);
        }
        if all.reads.bytes == 0 {
            return Ok(());
        }
        self.agree(session, transfer::read(session, &self.io, reads.left, &all.reads)?)
    }

    /// Adds to the call's result what only this rank needs to hear.
    fn conclude(
        &self,
        result: Result<()>,
        puts: &mut [Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        result.map_err(|error| match (&*puts, &*gets) {
            ([put], []) => self.about(Direction::Write, put.var)(error),
            ([], [get]) => self.about(Direction::Read, get.var)(error),
            _ => self.context("using")(error),
        })?;
        gets.iter_mut().for_each(Request::echo);
        self.check_range(Direction::Write, puts).and(self.check_range(Direction::Read, gets))
    }
}
