//! The backend whose ranks are threads of one process.

use std::panic::{RefUnwindSafe, UnwindSafe};

use crate::endpoint::{Endpoint, Progress};
use crate::wire::threads::Threads;
use crate::{Buffer, Call, Channel, Comm, Error, Expected, Message, Result};

/// One rank of a job of threads. [`World::threads`](crate::World::threads) is the short way;
/// this type serves threads that you start yourself, and backends that wrap another.
#[derive(Debug)]
pub struct ThreadComm(Endpoint);

// A program may catch a rank's panic. The endpoint's state is behind locks, and runs no code of the caller's.
impl UnwindSafe for ThreadComm {}
impl RefUnwindSafe for ThreadComm {}

impl ThreadComm {
    /// The `size` ranks of a new job, in order.
    pub fn job(size: usize) -> Vec<Self> {
        let rank_of =
            |(rank, wire)| Self(Endpoint::new("threads", (rank, size), Progress::Threads, wire));
        Threads::job(size).enumerate().map(rank_of).collect()
    }
}

impl Comm for ThreadComm {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn exchange(
        &self,
        call: &Call<'_>,
        sends: Vec<Message>,
        receives: &[Expected],
    ) -> Result<Vec<Buffer>> {
        self.0.exchange(call, sends, receives)
    }

    fn keep_alive(&self) {
        self.0.keep_alive();
    }

    fn abort(&self, channel: Channel, cause: &Error) {
        self.0.abort(channel, cause);
    }
}
