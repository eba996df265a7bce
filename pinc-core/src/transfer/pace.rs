//! Keeps ranks in touch through long work that needs no messages, so that they hear of a failure
//! or a death in time.

use std::time::Instant;

use pinc_comm::internal::Session;

use super::Status;
use crate::Result;

/// Ranks meet about this often, in microseconds.
const INTERVAL: u64 = 500_000;

#[derive(Debug)]
pub(super) struct Pace {
    since: Instant,
    /// The rounds from the last meeting to the next, and those of them that are done.
    rounds: u64,
    done: u64,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { since: Instant::now(), rounds: 2, done: 0 }
    }

    /// Ends a round on all ranks. They stop together, some time after one has failed.
    pub(super) fn goes_on(&mut self, session: &Session<'_>, status: &Status) -> Result<bool> {
        self.done += 1;
        if self.done < self.rounds {
            return Ok(true);
        }
        let own = if status.is_ok() { self.since.elapsed().as_micros() as u64 } else { u64::MAX };
        let slowest = session.allreduce(own, u64::max)?;
        // A cache that has filled up makes the next rounds much slower than the last.
        let rounds = (self.rounds * INTERVAL / slowest.max(1)).clamp(1, 32.min(2 * self.rounds));
        *self = Self { rounds, ..Self::new() };
        Ok(slowest < u64::MAX)
    }
}
