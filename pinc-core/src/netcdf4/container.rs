//! The netCDF-4 side of the seam. Each method's work is in the file of its job.

use std::ops::Range;
use std::sync::Arc;

use super::Netcdf4;
use crate::convert::Conversion;
use crate::dataset::{Block, Container, Facts, Strings};
use crate::format::{Change, Header, Spacing};
use crate::plan::Direction;
use crate::request::Request;
use crate::selection::Pattern;
use crate::storage::Identity;
use crate::transfer::{Envelope, Stats};
use crate::{DataType, Error, Result};

impl Container for Netcdf4 {
    fn conversion(&self, direction: Direction, var: usize, given: DataType) -> Result<Conversion> {
        let conversion = self.big_endian_conversion(direction, var, given)?;
        let (stored, encoding) =
            (self.header.vars[var].data_type, self.header.enhanced.encodings.get(&var));
        Ok(match encoding.is_some_and(|it| it.big_endian) {
            true => conversion,
            false if stored == given => Conversion::verbatim(stored),
            false => conversion.little_endian(direction == Direction::Write),
        })
    }

    fn check_readable(&self, var: usize, _: &Pattern, _: bool) -> Result<()> {
        self.store().view.places[var].check_readable()
    }

    fn write_and_read(
        &mut self,
        call: Option<&'static str>,
        puts: &[Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        let (world, puts, gets) = (self.world.clone(), self.sort(puts), self.sort(gets));
        let Some(call) = call else {
            self.write_alone(&puts).inspect_err(|why| self.poison(why))?;
            return self.read_alone(&gets);
        };
        self.run(&world.begin(call), &puts, &gets)
    }

    fn read_only(&self, call: Option<&'static str>, gets: &mut [Request<'_>]) -> Result<()> {
        let gets = self.sort(gets);
        call.map_or_else(|| self.read_alone(&gets), |call| self.read_together(call, &gets))
    }

    fn read_run(&mut self, _: usize, _: Range<u64>, _: &mut [u8]) -> Option<Result<()>> {
        None
    }

    fn expect_independent(&mut self, expected: bool) -> Result<()> {
        let was = self.chunked().replicates;
        self.expects_independent = expected || self.hints.defers_flush == Some(false);
        if was || !self.chunked().replicates || self.store().uncommitted().1 == 0 {
            return Ok(());
        }
        let session = self.world.begin("begin_indep_data");
        let met = self.meet(&session, Envelope::default(), &[]);
        met.and_then(|_| self.store_mut().replicate_all(&session)).map_err(self.context("flushing"))
    }

    fn fill_record(&mut self, var: Result<usize>, record: u64) -> Result<()> {
        self.write_fill(var, record).map_err(self.context("filling a record of"))
    }

    fn truncate(&mut self, dim: usize, len: u64) -> Result<()> {
        Self::truncate(self, dim, len)
    }

    fn prepare_change(&mut self) -> Result<()> {
        let settled = self.settle(&self.world.clone().begin("redefine"));
        settled.and_then(|()| self.check_writable()).map_err(self.context("redefining"))
    }

    fn patch(&mut self, _: Option<&mut Change<'_>>) -> Result<bool> {
        Ok(false)
    }

    fn store_definitions(&mut self, old: &Header, _: &Spacing) -> Result<()> {
        self.define(old)
    }

    fn sync(&mut self) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("sync");
        let synced = match self.writable {
            true => self.flush(&session, true),
            false => self
                .meet(&session, Envelope::default(), &[])
                .and_then(|_| self.refresh(Some(&session))),
        };
        synced.map_err(self.context("syncing"))
    }

    fn sync_alone(&mut self) -> Result<()> {
        if self.writable {
            self.sync()
        } else {
            self.refresh(None).map_err(self.context("syncing"))
        }
    }

    fn count_all(&mut self) -> Result<()> {
        let settled = self.settle(&self.world.clone().begin("sync_numrecs"));
        settled.map_err(self.context("counting the records of"))
    }

    fn note_refusal(&self, why: &Error) {
        self.poison(why);
    }

    fn salvage(&mut self) {
        Self::salvage(self);
    }

    fn close(self: Box<Self>) -> Result<()> {
        Self::close(*self)
    }

    fn abort(self: Box<Self>) -> Result<()> {
        Self::abort(*self)
    }

    fn facts(&self) -> Facts {
        self.facts_with(&self.io, self.draft.is_some())
    }

    fn stats(&self) -> &Arc<Stats> {
        &self.io.stats
    }

    fn identity(&self) -> std::io::Result<Identity> {
        self.io.storage.identity()
    }

    fn export_chunks(&self, var: usize) -> Result<Block> {
        self.export(var)
    }

    fn import_chunks(&mut self, var: usize, start: &[u64], block: Block) -> Result<()> {
        self.import(var, start, block).inspect_err(|why| self.poison(why))
    }

    fn read_strings(
        &self,
        call: Option<&'static str>,
        own: Option<Strings<'_>>,
    ) -> Result<Vec<Vec<u8>>> {
        Self::read_strings(self, call, own)
    }

    fn write_strings(&mut self, own: Option<(Strings<'_>, &[&[u8]])>) -> Result<()> {
        Self::write_strings(self, own)
    }
}
