//! The end of an unlimited dimension: where new records go, and dropping the last ones.

use std::ops::Range;

use pinc_comm::Reduce;

use super::{Dataset, Model};
use crate::error::{Result, ensure, error};
use crate::transfer::{Envelope, agree};

/// Where the records of an [append](crate::File::append) are along its dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Appended {
    /// Those of this rank.
    pub own: Range<usize>,
    /// Those of all ranks, in rank order.
    pub all: Range<usize>,
}

impl Model {
    /// The dimension of the records.
    pub(crate) fn record_dim(&self) -> Result<usize> {
        self.header.unlimited.ok_or_else(|| error!(Unlimited, "it has no unlimited dimension"))
    }

    fn check_unlimited(&self, dim: usize) -> Result<usize> {
        self.check_writable()?;
        let found = &self.header.dims[dim];
        ensure!(found.len == 0, Unlimited, "the dimension {} is not unlimited", found.name);
        Ok(dim)
    }
}

impl Dataset {
    /// Settles what ranks have written independently, and fails on all unless they have the same
    /// good `dim` and the same `number`. Collective.
    fn agree_on_end(
        &mut self,
        call: &'static str,
        dim: Result<usize>,
        number: u64,
    ) -> Result<usize> {
        self.transfer(call, &mut [], &mut [])?;
        let (dim, session) = (dim.and_then(|it| self.check_unlimited(it)), self.world.begin(call));
        let mut envelope = Envelope::default();
        envelope.failed = dim.is_err().into();
        envelope.digest = dim.as_ref().map_or(0, |&dim| (dim as u64).rotate_right(12) ^ number);
        // All calls on a file that is written have room for a payload.
        let (all, _) = envelope.allreduce_with(&session, self.writable.then_some(&[]))?;
        if all.failed != 0 {
            let heard = agree(&session, dim.clone().map(drop));
            return dim.and_then(|dim| heard.map(|()| dim));
        }
        ensure!(all.differs == 0, Mismatch, "the ranks name different dimensions or lengths");
        dim
    }

    /// Leaves an unlimited dimension with this length. Collective.
    pub(crate) fn truncate_to(&mut self, dim: Result<usize>, len: u64) -> Result<()> {
        let truncated = self.agree_on_end("truncate", dim, len).and_then(|dim| {
            let (name, has) = (&self.header.dims[dim].name, self.header.dim_len(dim));
            ensure!(len <= has, OutOfBounds, "{name} has only {has} records, not {len}");
            self.truncate(dim, len)
        });
        truncated.inspect_err(|why| self.note_refusal(why)).map_err(self.context("truncating"))
    }

    /// Gives each rank `count` places after the end of `dim`, and writes nothing. Collective.
    pub(crate) fn next_records(&mut self, dim: Result<usize>, count: usize) -> Result<Appended> {
        let found = self.agree_on_end("append", dim, 0).and_then(|dim| {
            let (end, own) = (self.header.dim_len(dim) as usize, count as u128);
            let total = self.world.begin("append").allreduce(own, |a, b| a + b)?;
            let fits = end as u128 + total <= i64::MAX as u128;
            ensure!(fits, TooLarge, "the ranks have {total} records, which no format holds");
            let mut before = [count];
            self.world.exclusive_scan(&mut before, Reduce::Sum)?;
            let first = end + before[0];
            Ok(Appended { own: first..first + count, all: end..end + total as usize })
        });
        found.inspect_err(|why| self.note_refusal(why)).map_err(self.context("appending to"))
    }
}
