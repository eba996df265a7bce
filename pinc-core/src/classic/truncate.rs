//! Drops the last records.
//!
//! The count falls first, and the file is cut after it. A job that is killed in between leaves records
//! that are there but not counted, and the same call drops them when it is made again.

use std::sync::atomic::Ordering::Relaxed;

use pinc_comm::internal::Session;

use super::other_writers::busy;
use super::{Classic, header};
use crate::Result;
use crate::transfer::Status;

impl Classic {
    /// All ranks give the same number, which is no more than the file has. Collective.
    pub(super) fn truncate(&mut self, records: u64) -> Result<()> {
        let world = self.world.clone();
        let session = world.begin("truncate");
        let result = self.truncate_with(&session, records);
        self.end_call(&session, &[], result)
    }

    fn truncate_with(&mut self, session: &Session<'_>, records: u64) -> Result<()> {
        self.meet_to_write(session, Default::default(), &[], true)?;
        // No host may write to the dropped records later, from its cache.
        self.io.flush_all(session)?;
        let len = self.header.sections.file_len(records);
        let mut is_refused = false;
        let lowered = self.on_root(session, || {
            self.io.exclusively(self.world.timeout(), || {
                is_refused = self.io.has_other_writers();
                if is_refused { Err(busy("close it first")) } else { self.cut(records, len) }
            })
        });
        // After a failure of storage, the file may have either count, so the ranks go by the lower.
        let is_refused = lowered.is_err() && session.allreduce(u8::from(is_refused), u8::max)? > 0;
        if !is_refused {
            self.io.invalidate();
            self.header.records = records;
            self.commit.forget_from(records);
            self.known_len.fetch_min(len, Relaxed);
            self.others.reach = len;
        }
        lowered
    }

    /// Rank 0's part, under the mutex.
    fn cut(&self, records: u64, len: u64) -> Status {
        if header::read_count(&self.io, &self.header)? > records {
            header::write_count(&self.io, &self.header, records)?;
            // After a power cut, the old count must not cover records that are gone.
            self.is_durable.then(|| self.io.sync()).transpose()?;
        }
        if self.io.length()? > len { self.io.set_length(len) } else { Ok(()) }
    }
}
