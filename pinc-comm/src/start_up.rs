//! What ranks do together, over TCP, while they open another backend.

use std::time::Duration;

use crate::comm::START_UP;
use crate::endpoint::Endpoint;
use crate::launch::Launch;
use crate::world::Session;
use crate::{Call, Channel, Error, ErrorKind, Result, World};

#[derive(Debug)]
pub(crate) struct StartUp(World);

impl StartUp {
    pub(crate) fn new(launch: &Launch, endpoint: &Endpoint) -> Self {
        Self(World::of_all(Box::new(endpoint.guest()), Channel::START_UP, launch.timeout))
    }

    pub(crate) fn begin(&self) -> Session<'_> {
        self.0.begin(START_UP)
    }

    /// A call that takes no turn among the others, to describe a wait with.
    pub(crate) fn call(&self) -> Call<'_> {
        Session::collective(&self.0, START_UP, 0).call
    }

    /// Gives every rank the failure of the lowest rank that has one.
    pub(crate) fn agree<T>(&self, own: Result<T>) -> Result<T> {
        let failure = own.as_ref().err().map(|error| error.to_string().into());
        let Some((failed, cause)) = self.begin().first_failure(failure)? else { return own };
        let cause = String::from_utf8_lossy(&cause);
        Err(Error::new(ErrorKind::Transport, format!("rank {failed}: {cause}")))
    }

    /// Every rank's bytes, of any length.
    pub(crate) fn allgather(&self, own: &[u8]) -> Result<Vec<Box<[u8]>>> {
        let session = self.begin();
        let lens = session.allgather(&[own.len()])?;
        let mut padded = own.to_vec();
        padded.resize(lens.iter().fold(1, |longest, &len| len.max(longest)), 0);
        let all = session.allgather(&padded)?;
        Ok(all.chunks(padded.len()).zip(lens).map(|(bytes, len)| bytes[..len].into()).collect())
    }

    pub(crate) fn barrier_within(&self, timeout: Duration) -> Result<()> {
        self.barrier_on(Channel::START_UP, timeout)
    }

    pub(crate) fn barrier_on(&self, channel: Channel, timeout: Duration) -> Result<()> {
        let mut world = self.0.child(channel, "");
        world.set_timeout(timeout);
        world.begin(START_UP).barrier()
    }
}
