//! Ranks as threads, with a look at each exchange.

use pinc_core::comm::{self, Buffer, Call, Channel, Comm, Expected, Message, ThreadComm};

/// A backend that shows each exchange to its `tap` first.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct Tapped<F> {
    pub comm: ThreadComm,
    pub tap: F,
    pub is_concurrent: bool,
}

impl<F: Fn(&Call<'_>, &[Message], &[Expected])> Tapped<F> {
    /// One that serves any number of threads.
    pub fn new(comm: ThreadComm, tap: F) -> Self {
        Self { comm, tap, is_concurrent: true }
    }
}

impl<F: Fn(&Call<'_>, &[Message], &[Expected]) + Send + Sync> Comm for Tapped<F> {
    fn name(&self) -> &str {
        "tapped"
    }

    fn rank(&self) -> usize {
        self.comm.rank()
    }

    fn size(&self) -> usize {
        self.comm.size()
    }

    fn exchange(
        &self,
        call: &Call<'_>,
        sends: Vec<Message>,
        receives: &[Expected],
    ) -> comm::Result<Vec<Buffer>> {
        (self.tap)(call, &sends, receives);
        self.comm.exchange(call, sends, receives)
    }

    fn abort(&self, channel: Channel, cause: &comm::Error) {
        self.comm.abort(channel, cause);
    }

    fn is_concurrent(&self) -> bool {
        self.is_concurrent
    }
}
