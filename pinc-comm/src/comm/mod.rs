//! The seam between pinc and a transport.

pub(crate) mod collective;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::buffer::SharedMemory;
use crate::{Buffer, Error, Result};

/// A send of at most this many bytes does not wait for its receiver.
pub(crate) const EAGER_BYTES: usize = 64 << 10;

/// The name of the calls that join a job.
pub(crate) const START_UP: &str = "start-up";

/// Folds its second argument into its first. It is associative, but need not commute.
pub type Combine<'a> = &'a dyn Fn(&mut [u8], &[u8]);

/// A transport between the ranks of one job.
///
/// It moves bytes and nothing else: types, reductions and sub-groups are built on top, by
/// [`World`](crate::World). Both ends of a message know its size, and there are no wildcards
/// or probes, because device libraries have none. Every rank here is a rank of the whole job.
pub trait Comm: Send + Sync {
    /// A short name for logs, such as `tcp`.
    fn name(&self) -> &str;

    /// This rank, from 0.
    fn rank(&self) -> usize;

    /// The number of ranks in the job.
    fn size(&self) -> usize;

    /// Sends and receives at once, and returns one buffer for each of `receives`.
    ///
    /// There is at most one message per peer and direction; a message may be empty, and a
    /// rank may be its own peer. Messages with the same source, channel and tag arrive in
    /// order. All of them make progress together, and a send of up to 64 KiB does not wait
    /// for its receiver, unless that has fallen far behind.
    ///
    /// # Errors
    /// When a peer is lost, has aborted the channel, or keeps this rank waiting for longer
    /// than [`Call::timeout`]. The caller then aborts the channel, and never uses it again.
    fn exchange(
        &self,
        call: &Call<'_>,
        sends: Vec<Message>,
        receives: &[Expected],
    ) -> Result<Vec<Buffer>>;

    /// An exchange with at most one send and one receive. It is outside the API promise.
    #[doc(hidden)]
    fn exchange_one(
        &self,
        call: &Call<'_>,
        send: Option<Message>,
        receive: Option<Expected>,
    ) -> Result<Buffer> {
        Ok(self.exchange(call, Vec::from_iter(send), receive.as_slice())?.pop().unwrap_or_default())
    }

    /// A buffer that reaches `peer` with no copy, if there are such. It is outside the API promise.
    #[doc(hidden)]
    fn buffer(&self, _peer: usize, len: usize) -> Buffer {
        Buffer::new(len)
    }

    /// The memory that all `members` share, if they do. It is outside the API promise.
    #[doc(hidden)]
    fn shared_memory(&self, _members: &[usize]) -> Option<SharedMemory> {
        None
    }

    /// Notes that this rank is in a call that needs no other. It is outside the API promise.
    #[doc(hidden)]
    fn keep_alive(&self) {}

    /// Leaves `channel` for good, without blocking.
    ///
    /// What this rank has already sent still arrives. A peer that waits for more, now or
    /// later, gets `cause`.
    fn abort(&self, channel: Channel, cause: &Error);

    /// Whether several threads may be in calls at once, on different channels or tags.
    fn is_concurrent(&self) -> bool {
        true
    }

    /// Whether a rank is known to have ended without a word. It is outside the API promise.
    #[doc(hidden)]
    fn has_deaths(&self) -> bool {
        false
    }

    /// Returns once every member has called it.
    fn barrier(&self, call: &Call<'_>) -> Result<()> {
        collective::allreduce(self, call, &mut [], &|_, _| ())
    }

    /// Gives every member the `data` of `call.members()[root]`.
    fn broadcast(&self, call: &Call<'_>, root: usize, data: &mut [u8]) -> Result<()> {
        collective::broadcast(self, call, root, data)
    }

    /// Gives every member all members' `data`, combined in the order of the members.
    fn allreduce(&self, call: &Call<'_>, data: &mut [u8], combine: Combine<'_>) -> Result<()> {
        collective::allreduce(self, call, data, combine)
    }

    /// Fills `all` with each member's `own`, in the order of the members.
    fn allgather(&self, call: &Call<'_>, own: &[u8], all: &mut [u8]) -> Result<()> {
        collective::allgather(self, call, own, all)
    }
}

/// Bytes for a peer.
#[derive(Debug)]
pub struct Message {
    /// The receiver.
    pub peer: usize,
    /// What it gets.
    pub data: Buffer,
}

/// A message that a peer will send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expected {
    /// The sender.
    pub peer: usize,
    /// The exact number of bytes.
    pub len: usize,
}

/// Keeps the traffic of one group or open file apart from all other traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Channel(pub(crate) u64);

impl Channel {
    pub(crate) const START_UP: Self = Self(0);
    pub(crate) const JOB: Self = Self(1);
    pub(crate) const TRIAL: Self = Self(2);

    /// The same number on every member. All its bits are equally random, so a transport with
    /// narrow tags may take any of them.
    pub fn number(self) -> u64 {
        self.0
    }

    /// Members derive a new channel from what they all know, so there is nothing to agree
    /// on, and threads cannot race for a number. This is SplitMix64 (Steele et al. 2014).
    pub(crate) fn derive(self, salt: u64) -> Self {
        let mut z = self.0.wrapping_add(salt.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(z ^ (z >> 31))
    }
}

/// What an operation belongs to. It displays as, for one, "`write` on out.nc".
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub(crate) channel: Channel,
    pub(crate) tag: Option<u32>,
    pub(crate) members: &'a [usize],
    pub(crate) position: usize,
    pub(crate) name: &'static str,
    pub(crate) subject: &'a str,
    pub(crate) number: u64,
    pub(crate) lockstep: bool,
    /// Whether the caller bounds what is on its way, so that no send needs to wait.
    pub(crate) is_granted: bool,
    /// Whether ranks take turns on their cores. It is the same on all.
    pub(crate) crowded: bool,
    pub(crate) timeout: Duration,
}

impl Call<'_> {
    /// The channel to use.
    pub fn channel(&self) -> Channel {
        self.channel
    }

    /// The tag of a message between two ranks; `None` within a collective call.
    pub fn tag(&self) -> Option<u32> {
        self.tag
    }

    /// The ranks that share the channel, in their group's order.
    pub fn members(&self) -> &[usize] {
        self.members
    }

    /// This rank's index in [`members`](Self::members).
    pub fn position(&self) -> usize {
        self.position
    }

    pub(crate) fn rank(&self) -> usize {
        self.members[self.position]
    }

    /// The class of call, such as `barrier` or `write`. It is the same on all members of a
    /// correct program.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// How many collective calls came before this one on the channel.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether every member makes this very exchange, even one with nothing to move, so that
    /// it can be carried by an all-to-all collective. Bulk data travels this way.
    pub fn is_lockstep(&self) -> bool {
        self.lockstep
    }

    /// How long one wait may last.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name)?;
        if let Some(tag) = self.tag {
            write!(f, " with tag {tag}")?;
        }
        if !self.subject.is_empty() {
            write!(f, " on {}", self.subject)?;
        }
        Ok(())
    }
}
