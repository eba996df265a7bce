//! One change of the header outside define mode. If it keeps the header's size, it costs in
//! proportion to the item, and not to the header.

use std::hash::BuildHasher;

use pinc_comm::internal::Session;

use super::{Classic, header};
use crate::Result;
use crate::dataset::identity::check_not_replaced;
use crate::format::{Change, Patch};
use crate::transfer::{Envelope, announce, garbled};

/// A write within this many aligned bytes is done whole or not at all.
const PAGE: u64 = 4096;

impl Classic {
    /// Tells whether the file has the change now, which then has rank 0's value.
    pub(super) fn patch_together(
        &mut self,
        session: &Session<'_>,
        change: Option<&mut Change<'_>>,
    ) -> Result<bool> {
        let own = change.and_then(|change| Some((self.header.patch(change)?, change)));
        let mut envelope = Envelope::default();
        envelope.failed = own.is_none().into();
        envelope.digest = own.as_ref().map_or(0, |(Patch { offset, new, .. }, change)| {
            let may_differ = matches!(change, Change::PutAttribute(..)) && !self.hints.strict;
            let hasher = foldhash::quality::FixedState::default();
            hasher.hash_one((offset, new.len(), (!may_differ).then_some(new)))
        });
        let all = self.meet(session, envelope)?;
        let Some((patch, change)) = own.filter(|_| all.failed == 0 && all.differs == 0) else {
            return Ok(false);
        };
        let mut is_written = false;
        let write = || self.io.exclusively(self.world.timeout(), || self.write_patch(&patch));
        self.on_root(session, || write().map(|done| is_written = done))?;
        let told =
            announce(session, || Ok(if is_written { change.describe_value() } else { vec![] }))?;
        if !told.is_empty() {
            change.adopt_value(&told).ok_or_else(|| garbled(session, 0))?;
        }
        Ok(!told.is_empty())
    }

    /// Rank 0's part. It does nothing if a kill could tear the write, or if the file does not have
    /// the old item; the whole header is then compared and rewritten.
    fn write_patch(&self, Patch { offset, old, new }: &Patch) -> Result<bool> {
        let io = &self.io;
        check_not_replaced(io, self.current_path())?;
        header::read_count(io, &self.header)?;
        let mut found = vec![0; old.len()];
        if io.read_some(&mut found, *offset)? < old.len() || found != *old {
            return Ok(false);
        }
        let differs = |at: &usize| old[*at] != new[*at];
        let Some(first) = (0..new.len()).find(differs) else { return Ok(true) };
        let last = (first..new.len()).rfind(differs).unwrap_or(first);
        let start = offset + first as u64;
        if start / PAGE != (offset + last as u64) / PAGE {
            return Ok(false);
        }
        let written = io.write(&new[first..=last], start);
        written.inspect_err(|_| _ = io.write(&old[first..=last], start)).map(|()| true)
    }
}
