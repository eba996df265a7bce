//! New records, and their fill.
//!
//! A fill must never run over what another has written. Where that could be, records are added
//! under the mutex: they are filled and the file is extended before any data goes into them. The
//! file's length then says which records have been filled.

use std::ops::Range;

use pinc_comm::internal::Session;

use super::{Classic, header};
use crate::error::{Result, ensure};
use crate::format::Var;
use crate::plan::Footprint;
use crate::transfer::{self, Envelope, Fill, Placed, Status, agree, announce_number};

impl Classic {
    fn fills(&self, records: Range<u64>) -> Vec<Fill> {
        let vars = self.commit.filled_vars.iter().map(|&var| &self.header.vars[var]);
        Fill::of(&self.header, vars, records)
    }

    /// Those of `puts` that a fill of new records would run over.
    fn in_the_way<'a>(&self, puts: &'a [Placed<'_>]) -> impl Iterator<Item = &'a Footprint> {
        let end = self.header.sections.file_len(self.commit.filled);
        let is_filled = |var: &Var| var.is_record && var.fill;
        let filled = puts.iter().filter(move |put| is_filled(&self.header.vars[put.var]));
        filled.map(|put| &put.footprint).filter(move |footprint| footprint.bytes().end > end)
    }

    /// Under the mutex: the first record that nobody has filled. Those that a killed job has left
    /// beyond the count are filled again, unless another writer may be using them: another job, or
    /// a rank of this one if it `has_peers`.
    fn first_unfilled(&self, filled: u64, has_peers: bool) -> Result<u64> {
        let (len, count) = (self.io.length()?, header::read_count(&self.io, &self.header)?);
        let has_others = has_peers
            || count > filled
            || self.others.is_seen
            || len > self.others.reach
            || self.io.has_other_writers();
        let trusts_length = has_others && self.ranks_share_locks();
        let begun = if trusts_length { self.header.sections.records_begun(len) } else { 0 };
        Ok(filled.max(count).max(begun))
    }

    /// Readies the file for `records`, of which `puts` are about to be written. Gives the length
    /// that it has made sure of. Collective.
    pub(super) fn add_records(
        &self,
        session: &Session<'_>,
        records: u64,
        puts: &[Placed<'_>],
    ) -> Result<u64> {
        let (io, filled) = (&self.io, self.commit.filled);
        if records <= filled {
            return Ok(0);
        }
        let has_fill = !self.commit.filled_vars.is_empty();
        // With other writers, nothing is spared: if this job were killed, they would take the
        // spared bytes for filled.
        let puts = if self.others.is_known { &[] } else { puts };
        let fill_from = |first: u64| {
            if !has_fill || first >= records {
                return Ok(());
            }
            let spared = self.commit.unfilled.iter().chain(self.in_the_way(puts)).collect();
            agree(session, transfer::fill(session, io, &self.fills(first..records), spared)?)
        };
        if !self.grows_under_mutex(has_fill) {
            return fill_from(filled).map(|()| 0);
        }
        io.flush_all(session)?;
        let mut held = None;
        let first = announce_number(session, || {
            held = Some(io.hold(self.world.timeout())?);
            self.first_unfilled(filled, false)
        })?;
        io.invalidate();
        io.under_roots_mutex(|| fill_from(first))?;
        let len = self.header.sections.file_len(records);
        let status = io.flush().and_then(|()| held.iter().try_for_each(|_| io.extend(len)));
        io.agree_flushed(session, status.and(io.flush())).map(|()| len)
    }

    /// The same before an independent write.
    pub(super) fn add_records_alone(&mut self, records: u64, puts: &[Placed<'_>]) -> Status {
        let (has_fill, has_peers) = (!self.commit.filled_vars.is_empty(), self.world.size() > 1);
        if !self.ranks_share_locks() {
            // The fill then waits for the next collective call.
            let unfilled = Vec::from_iter(self.in_the_way(puts).cloned());
            self.commit.unfilled.extend(unfilled);
            return Ok(());
        }
        let filled = self.header.records.max(self.commit.filled);
        if records <= filled {
            return Ok(());
        }
        self.poll_file(false)?;
        let (io, len) = (&self.io, self.header.sections.file_len(records));
        let spared =
            Vec::from_iter(self.in_the_way(puts).filter(|it| it.is_one_run() && !has_peers));
        let fill =
            |from: u64, to: u64| transfer::fill_alone(io, &self.fills(from.min(to)..to), &spared);
        let added =
            if self.others.is_seen || has_fill && has_peers || self.grows_under_mutex(has_fill) {
                let add = || {
                    // The length cannot tell what a killed job has left from what a peer has
                    // filled. So the first rank to come fills all of that.
                    let is_first = has_fill && has_peers && io.is_first_to_add();
                    let left = if is_first { io.length()? } else { 0 };
                    let end = records.max(self.header.sections.records_begun(left));
                    fill(self.first_unfilled(filled, has_peers && !is_first)?, end)?;
                    io.extend(self.header.sections.file_len(end))
                };
                io.exclusively(self.world.timeout(), add)
            } else {
                fill(filled, records)
            };
        self.others.reach = self.others.reach.max(len);
        added
    }

    /// Overwrites one record of `var` with its fill value. Collective.
    pub(super) fn fill_record(&mut self, var: Result<usize>, record: u64) -> Result<()> {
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
        let result = self.end_call(&session, &[], result);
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
        let (mut all, _) = self.meet_to_write(session, (envelope, &[]), &[], false)?;
        if all.failed != 0 {
            return agree(session, var.map(drop));
        }
        ensure!(all.differs == 0, Mismatch, "ranks name different variables or records");
        if record >= all.records {
            (all.records, all.last_record_bytes) = (record + 1, 0);
            self.others.reach = self.others.reach.max(self.header.sections.file_len(record + 1));
        }
        let count = self.countable(session, &all)?;
        let reached = self.add_records(session, all.records, &[])?;
        let fills =
            Fill::of(&self.header, [&self.header.vars[var?]].into_iter(), record..record + 1);
        agree(session, transfer::fill(session, &self.io, &fills, Vec::new())?)?;
        self.finish_write(session, Ok(()), [all.records, count], reached)
    }
}
