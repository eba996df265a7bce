//! The classic side of the seam. Each method is in the file of its job.

use std::ops::Range;
use std::sync::Arc;

use super::Classic;
use crate::convert::Conversion;
use crate::dataset::{Container, Facts};
use crate::format::{Change, Header, Spacing};
use crate::plan::Direction;
use crate::request::Request;
use crate::selection::Pattern;
use crate::storage::Identity;
use crate::transfer::Stats;
use crate::{DataType, Error, Result};

impl Container for Classic {
    fn conversion(&self, direction: Direction, var: usize, given: DataType) -> Result<Conversion> {
        self.big_endian_conversion(direction, var, given)
    }

    fn check_readable(&self, var: usize, indices: &Pattern, allocates: bool) -> Result<()> {
        Self::check_readable(self, var, indices, allocates)
    }

    fn write_and_read(
        &mut self,
        call: Option<&'static str>,
        puts: &[Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()> {
        Self::write_and_read(self, call, puts, gets)
    }

    fn read_only(&self, call: Option<&'static str>, gets: &mut [Request<'_>]) -> Result<()> {
        Self::read_only(self, call, gets)
    }

    fn read_run(
        &mut self,
        var: usize,
        values: Range<u64>,
        packed: &mut [u8],
    ) -> Option<Result<()>> {
        Self::read_run(self, var, values, packed)
    }

    fn expect_independent(&mut self, expected: bool) -> Result<()> {
        Self::expect_independent(self, expected)
    }

    fn fill_record(&mut self, var: Result<usize>, record: u64) -> Result<()> {
        Self::fill_record(self, var, record)
    }

    fn truncate(&mut self, _: usize, len: u64) -> Result<()> {
        Self::truncate(self, len)
    }

    fn prepare_change(&mut self) -> Result<()> {
        Self::prepare_change(self)
    }

    fn patch(&mut self, change: Option<&mut Change<'_>>) -> Result<bool> {
        let world = self.world.clone();
        self.patch_together(&world.begin("change header"), change)
    }

    fn store_definitions(&mut self, old: &Header, spacing: &Spacing) -> Result<()> {
        Self::store_definitions(self, old, spacing)
    }

    fn sync(&mut self) -> Result<()> {
        Self::sync(self)
    }

    fn sync_alone(&mut self) -> Result<()> {
        Self::sync_alone(self)
    }

    fn count_all(&mut self) -> Result<()> {
        Self::count_all(self)
    }

    fn note_refusal(&self, why: &Error) {
        Self::note_refusal(self, why)
    }

    fn salvage(&mut self) {
        Self::salvage(self)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Self::close(*self)
    }

    fn abort(self: Box<Self>) -> Result<()> {
        Self::abort(*self)
    }

    fn stats(&self) -> &Arc<Stats> {
        &self.io.stats
    }

    fn identity(&self) -> std::io::Result<Identity> {
        self.io.storage.identity()
    }

    fn defer_fill(&mut self) {
        self.may_defer_fill = self.is_new;
    }

    fn facts(&self) -> Facts {
        self.facts_with(&self.io, self.draft.is_some())
    }
}
