//! Wires: ordered frames to a peer, and word that the peer is gone. A wire never blocks, and knows
//! nothing of calls, deadlines or aborts. Those are the endpoint's.

pub(crate) mod callbacks;
mod frame;
pub(crate) mod shm;
pub(crate) mod tagged;
pub(crate) mod tcp;
pub(crate) mod threads;
pub(crate) mod ucx;

use std::fmt::Debug;
use std::net::IpAddr;

pub(crate) use self::frame::{Frame, Head, Route, route};
use crate::buffer::SharedMemory;
use crate::os::Interest;
use crate::{Buffer, Error};

/// Whether there is room for the frame with this head.
pub(crate) type Admit<'a> = &'a dyn Fn(&Head) -> bool;

/// The bytes ever queued for a peer, and those of them that no longer hold the sender back.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SendCounts {
    pub(crate) queued: u64,
    pub(crate) sent: u64,
}

/// Why nothing more will come from a peer.
#[derive(Debug)]
pub(crate) enum Loss {
    /// Its connection has ended.
    Died,
    /// It no longer listens.
    Gone,
    /// The fault may be at this end.
    Failed(Error),
}

pub(crate) trait Wire: Debug + Send {
    /// Whether it can carry frames to `peer`. The other methods are given only ranks that it reaches.
    fn reaches(&self, _peer: usize) -> bool {
        true
    }

    /// The buffer that it sends best.
    fn buffer(&mut self, len: usize) -> Buffer {
        Buffer::new(len)
    }

    /// The memory that this rank shares with all that it reaches.
    fn shared_memory(&self) -> Option<SharedMemory> {
        None
    }

    /// Queues a frame, and sends what can be sent now.
    fn send(&mut self, peer: usize, frame: Frame) -> SendCounts;

    /// Sends what can be sent now.
    fn flush(&mut self, peer: usize) -> SendCounts;

    /// Moves what needs no word about a peer, and tells whether anything has happened.
    fn progress(&mut self) -> bool;

    /// The first peer from `least` on for which [`receive`](Self::receive) is known to have news.
    fn next_arriving(&mut self, least: usize) -> Option<usize>;

    /// The next whole frame. `None` if it is not all here, or is not admitted yet.
    fn receive(&mut self, peer: usize, admit: Admit<'_>) -> Result<Option<Frame>, Loss>;

    /// Waits up to a microsecond for `peer`. `false` if a look costs too much to spin on.
    fn spin(&mut self, _peer: usize) -> bool {
        false
    }

    /// Adds the descriptors that become ready when there is news of `peers`. `false` if it cannot promise that now.
    fn arm(&mut self, peers: &[usize], interests: &mut Vec<Interest>) -> bool;

    /// Makes sure that a loss of `peer` will show.
    fn watch(&mut self, _peer: usize) {}

    /// Drops all that is queued for a peer that has gone.
    fn forget(&mut self, peer: usize);

    /// The ranks that this one has had to do with.
    fn peers(&self) -> Vec<usize>;

    /// Whether sends are under way that move only while someone calls [`progress`](Self::progress).
    fn is_sending(&self) -> bool {
        false
    }

    /// Whether `peer` will get all that was sent, even if this rank goes now. Nothing more is sent.
    fn is_delivered(&mut self, peer: usize) -> bool;

    /// Whether a rank that is stopped can hold up the frames of others on its host.
    fn shares_queues(&self) -> bool {
        false
    }

    /// The address of `peer`'s host, if it is known.
    fn host(&self, _peer: usize) -> Option<IpAddr> {
        None
    }

    /// Does the service thread's share of the work, and adds what that thread is to sleep on. At a
    /// `tick`, that includes incoming data. Tells whether anything has happened.
    fn serve(&mut self, _tick: bool, _interests: &mut Vec<Interest>) -> bool {
        false
    }

    /// Whether it has new work for the service thread.
    fn take_service_request(&mut self) -> bool {
        false
    }

    /// Leaves room for one more frame from `peer`, which will come when this rank no longer looks.
    fn expect_last_words(&mut self, _peer: usize) {}

    /// Makes dropping the wire close nothing, as it has never carried a message.
    fn leak(&mut self) {}
}
