//! The record count, and the fill of new records. Collective calls that write settle both.
//!
//! The order is always data, then the file's length, then the count. So whenever a job is
//! killed, the records that its file counts are there.

use pinc_comm::internal::Session;

use super::Dataset;
use crate::error::{Result, ensure};
use crate::format::{Header, Var};
use crate::plan::Footprint;
use crate::request::Request;
use crate::transfer::{self, Envelope, Fill, Phase, Status, announce};
use crate::{Error, ErrorKind};

#[derive(Debug)]
pub(super) struct Records {
    /// What all ranks know of. The file is long enough for them, and they are filled.
    pub(super) agreed: u64,
    /// What the file's header says.
    pub(super) published: u64,
    /// The variables that are filled in each new record.
    filled: Vec<usize>,
    /// This rank's independent writes to later records, which their fill must spare.
    ahead: Vec<Footprint>,
    /// A failed write after which nothing can be promised to be whole, under `publish=sync` or in
    /// a draft. Every later `sync` and `close` reports it.
    pub(super) spoiled: Option<Error>,
}

impl Records {
    pub(super) fn new(header: &Header) -> Self {
        let (agreed, published) = (header.records, header.records);
        let mut records = Self { agreed, published, filled: vec![], ahead: vec![], spoiled: None };
        records.adopt_fill_modes(header);
        records
    }

    pub(super) fn adopt_fill_modes(&mut self, header: &Header) {
        let vars = 0..header.vars.len();
        self.filled = vars.filter(|&var| is_filled_by_record(&header.vars[var])).collect();
    }
}

fn is_filled_by_record(var: &Var) -> bool {
    var.is_record && var.fill
}

impl Dataset {
    /// The records that there must be to hold `puts`.
    pub(super) fn records_after(&self, puts: &[Request<'_>]) -> u64 {
        let sections = &self.header.sections;
        let in_records = puts.iter().filter(|put| self.header.vars[put.var].is_record);
        let end = in_records.map(|put| put.footprint.bytes().end).max().unwrap_or(0);
        end.saturating_sub(sections.record_begin).div_ceil(sections.record_size.max(1))
    }

    /// Those of `puts` that a fill of new records would run over.
    fn in_the_way<'a>(&self, puts: &'a [Request<'_>]) -> Vec<&'a Footprint> {
        let end = self.header.sections.file_len(self.records.agreed);
        let filled = puts.iter().filter(|put| is_filled_by_record(&self.header.vars[put.var]));
        filled.map(|put| &put.footprint).filter(|footprint| footprint.bytes().end > end).collect()
    }

    pub(super) fn note_independent(&mut self, puts: &[Request<'_>], written: &Status) {
        self.note_failure(written);
        if written.is_ok() {
            self.header.records = self.header.records.max(self.records_after(puts));
            let ahead = self.in_the_way(puts).into_iter().cloned();
            self.records.ahead.extend(ahead);
        }
    }

    pub(super) fn note_failure(&mut self, written: &Status) {
        let Some(error) = written.as_ref().err().filter(|it| it.kind() == ErrorKind::Io) else {
            return;
        };
        let result = match self.draft {
            Some(_) => "the file is given up after",
            None if self.hints.publish_at_sync => "no more records are counted after",
            None => return,
        };
        self.records.spoiled.get_or_insert_with(|| error.clone().during(result));
    }

    /// Fills the records that a call adds, but for what has been or is about to be written.
    pub(super) fn fill_new_records(
        &self,
        session: &Session<'_>,
        records: u64,
        puts: &[Request<'_>],
    ) -> Result<()> {
        if records == self.records.agreed || self.records.filled.is_empty() {
            return Ok(());
        }
        let vars = self.records.filled.iter().map(|&var| &self.header.vars[var]);
        let fills = Fill::of(&self.header, vars, self.records.agreed..records);
        let spared = self.records.ahead.iter().chain(self.in_the_way(puts)).collect();
        self.agree(session, transfer::fill(session, &self.io, &fills, spared)?)
    }

    /// Ends a write whose data is in the file, up to `written_to`, if rank 0's `status` is good.
    pub(super) fn commit(
        &mut self,
        session: &Session<'_>,
        status: Status,
        records: u64,
        written_to: u64,
    ) -> Result<()> {
        let (grows, len) = (records > self.records.agreed, self.header.sections.file_len(records));
        let publishes = grows && !self.hints.publish_at_sync;
        self.on_root(session, || {
            status.and(self.io.show())?;
            if grows && written_to < len {
                self.io.extend(len)?;
            }
            if publishes { self.write_count(records) } else { Ok(()) }
        })?;
        self.accept(records, publishes);
        Ok(())
    }

    /// Takes in the records that ranks have written independently.
    pub(super) fn settle(&mut self, session: &Session<'_>, records: u64) -> Result<()> {
        if records == self.records.agreed {
            return Ok(());
        }
        self.fill_new_records(session, records, &[])?;
        self.commit(session, Ok(()), records, 0)
    }

    pub(super) fn accept(&mut self, records: u64, published: bool) {
        (self.header.records, self.records.agreed) = (records, records);
        self.records.ahead.clear();
        if published {
            self.records.published = records;
        }
    }

    /// Has rank 0 do `work`. All ranks get its result, and see what it has written.
    pub(super) fn on_root(
        &self,
        session: &Session<'_>,
        work: impl FnOnce() -> Status,
    ) -> Result<()> {
        let status = if session.world().rank() == 0 { work().and(self.io.show()) } else { Ok(()) };
        let tell = || announce(session, || status.map(|()| Vec::new()));
        let told = self.io.stats.time(Phase::Exchange, tell);
        self.io.look_again();
        told.map(drop)
    }

    pub(super) fn write_count(&self, records: u64) -> Status {
        let (offset, bytes) = self.header.encode_records(records);
        if records == self.records.published { Ok(()) } else { self.io.write(&bytes, offset) }
    }

    /// Overwrites one record of `var` with its fill value. Collective.
    pub(crate) fn fill_record(&mut self, var: Result<usize>, record: u64) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("fill_record");
        let var = var.and_then(|var| {
            self.check_writable()?;
            let (Var { name, is_record, .. }, most) = (&self.header.vars[var], self.most_records());
            ensure!(*is_record, InvalidArgument, "{name} has no records");
            ensure!(
                record < most,
                OutOfBounds,
                "record {record} is past the {most} that the file holds"
            );
            Ok(var)
        });
        let result = self.fill_agreed_record(&session, var, record);
        self.note_failure(&result);
        result.map_err(self.context(format_args!("filling record {record} in")))
    }

    fn fill_agreed_record(
        &mut self,
        session: &Session<'_>,
        var: Result<usize>,
        record: u64,
    ) -> Result<()> {
        let mut envelope = Envelope::default();
        envelope.failed = var.is_err().into();
        envelope.digest = var.as_ref().map_or(0, |&var| {
            record.wrapping_mul(self.header.vars.len() as u64).wrapping_add(var as u64)
        });
        let all = self.meet(session, envelope)?;
        if all.failed != 0 {
            return self.agree(session, var.map(drop));
        }
        ensure!(all.differs == 0, Mismatch, "ranks name different variables or records");
        let records = all.records.max(record + 1);
        self.fill_new_records(session, records, &[])?;
        let fills =
            Fill::of(&self.header, [&self.header.vars[var?]].into_iter(), record..record + 1);
        self.agree(session, transfer::fill(session, &self.io, &fills, Vec::new())?)?;
        self.commit(session, Ok(()), records, 0)
    }
}
