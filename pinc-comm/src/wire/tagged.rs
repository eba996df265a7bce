//! Frames over a library that matches tags: UCX, MPI or Gloo.
//!
//! A small frame is one message. A large one is its head, and then its payload, which is received
//! only when there is room for it, and straight into its buffer. Heads arrive unasked, so their
//! receiver gives *credit*, an empty message, as it takes them in. A sender with too little waits.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::c_void;
use std::fmt::Debug;

use super::{Admit, Frame, Head, Loss, SendCounts, Wire};
use crate::comm::EAGER_BYTES;
use crate::os::Interest;
use crate::{Buffer, Error, ErrorKind, Result};

/// The bytes that one credit stands for. A sender starts with two.
const CREDIT_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Tag {
    /// These come unasked, and have at most [`Head::SIZE`] + [`EAGER_BYTES`] bytes.
    Head,
    Payload,
}

/// A send or a receive, which owns its buffer.
#[derive(Debug)]
pub(crate) struct Request {
    /// The library's, and null once that has let go of the buffer.
    pub(super) handle: *mut c_void,
    /// The library's code for a failure, or 0.
    pub(super) status: i32,
    data: Buffer,
}

// SAFETY: the handle is touched only through its library's `Tagging`.
unsafe impl Send for Request {}

impl Request {
    pub(super) fn new(handle: *mut c_void, status: i32, data: Buffer) -> Self {
        Self { handle, status, data }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            std::mem::forget(std::mem::take(&mut self.data));
        }
    }
}

/// Messages with the same sender and tag arrive in order.
pub(crate) trait Tagging: Debug + Send {
    /// See [`Wire::shares_queues`].
    const SHARES_QUEUES: bool = false;

    fn send(&mut self, peer: usize, tag: Tag, data: Buffer) -> Request;

    fn receive(&mut self, peer: usize, tag: Tag, len: usize) -> Request;

    /// Receives a [`Tag::Head`] that has come, and gives its sender too.
    fn receive_any(&mut self) -> Option<(usize, Request)>;

    /// Whether a request is done.
    fn test(&mut self, request: &mut Request) -> Result<bool>;

    /// Lets the library work, and tells whether it has.
    fn progress(&mut self) -> bool {
        false
    }

    /// See [`Wire::spin`].
    fn spin(&mut self) -> bool;

    /// What becomes ready at the next event. `None` if nothing will, or there is work to do first.
    fn arm(&mut self) -> Option<Interest>;

    /// Whether the library has given up on `peer`.
    fn health(&mut self, _peer: usize) -> Result<()> {
        Ok(())
    }

    /// Takes a request that nobody waits for.
    fn abandon(&mut self, _: Request) {}

    /// Makes dropping it close nothing.
    fn leak(&mut self) {}
}

/// The traffic with one peer.
#[derive(Debug, Default)]
struct PeerState {
    /// Each with the value of `counts.sent` that it brings.
    sending: VecDeque<(Request, u64)>,
    counts: SendCounts,
    /// The bytes of heads that were queued and not yet credited, and the reverse.
    debt: u64,
    due: u64,
    arriving: VecDeque<Request>,
    /// The next frame, if its payload is on its way.
    large: Option<(Head, Request)>,
    failure: Option<Error>,
}

impl PeerState {
    fn counts(&self) -> SendCounts {
        let overdraft = self.debt.saturating_sub(2 * CREDIT_BYTES);
        SendCounts { sent: self.counts.sent.saturating_sub(overdraft), ..self.counts }
    }

    /// Forgets the sends that are done, and tells whether any is still under way.
    fn retire(&mut self, library: &mut impl Tagging) -> Result<bool> {
        while let Some((request, sent)) = self.sending.front_mut() {
            if !library.test(request)? {
                return Ok(true);
            }
            self.counts.sent = *sent;
            self.sending.pop_front();
        }
        Ok(false)
    }

    fn read(
        &mut self,
        library: &mut impl Tagging,
        rank: usize,
        admit: Admit<'_>,
    ) -> Result<Option<Frame>> {
        while self.large.is_none() {
            let Some(first) = self.arriving.front_mut() else { return Ok(None) };
            if !library.test(first)? {
                return Ok(None);
            }
            if first.data.is_empty() {
                self.debt = self.debt.saturating_sub(CREDIT_BYTES);
                self.arriving.pop_front();
                continue;
            }
            let head =
                Head::parse(&first.data).filter(|it| first.data.len() <= Head::SIZE + it.len());
            let head =
                head.ok_or_else(|| Error::new(ErrorKind::Transport, "a message is damaged"))?;
            if !admit(&head) {
                return Ok(None);
            }
            self.due += first.data.len() as u64;
            if head.len() <= EAGER_BYTES {
                let payload = Buffer::padded(&first.data[Head::SIZE..], head.len());
                self.arriving.pop_front();
                return Ok(Some(Frame { head, payload }));
            }
            self.arriving.pop_front();
            self.large = Some((head, library.receive(rank, Tag::Payload, head.len())));
        }
        if !self.large.as_mut().map_or(Ok(false), |(_, payload)| library.test(payload))? {
            return Ok(None);
        }
        let whole =
            |(head, mut it): (Head, Request)| Frame { head, payload: std::mem::take(&mut it.data) };
        Ok(self.large.take().map(whole))
    }
}

#[derive(Debug)]
pub(crate) struct Tagged<L: Tagging> {
    library: L,
    ranks: usize,
    peers: BTreeMap<usize, PeerState>,
    /// Peers with unfinished sends, and those with frames or a failure to be read.
    sending: BTreeSet<usize>,
    arriving: BTreeSet<usize>,
}

impl<L: Tagging> Tagged<L> {
    pub(crate) fn new(library: L, ranks: usize) -> Self {
        let (peers, sending, arriving) = Default::default();
        Self { library, ranks, peers, sending, arriving }
    }

    fn post(&mut self, rank: usize, tag: Tag, data: Buffer) -> SendCounts {
        let peer = self.peers.entry(rank).or_default();
        peer.counts.queued += data.len() as u64;
        peer.debt += if matches!(tag, Tag::Head) { data.len() as u64 } else { 0 };
        let request = self.library.send(rank, tag, data);
        if peer.sending.is_empty() && request.handle.is_null() && request.status == 0 {
            peer.counts.sent = peer.counts.queued;
        } else {
            peer.sending.push_back((request, peer.counts.queued));
            self.sending.insert(rank);
        }
        peer.counts()
    }
}

impl<L: Tagging> Wire for Tagged<L> {
    fn send(&mut self, rank: usize, frame: Frame) -> SendCounts {
        let is_large = frame.payload.len() > EAGER_BYTES;
        let inline = if is_large { &[] } else { frame.trimmed() };
        let mut first = Buffer::new(Head::SIZE + inline.len());
        first[..Head::SIZE].copy_from_slice(bytemuck::bytes_of(&frame.head));
        first[Head::SIZE..].copy_from_slice(inline);
        // The payload goes first, so that no head is ever without it.
        if is_large {
            let counts = self.post(rank, Tag::Payload, frame.payload);
            if self.peers[&rank].sending.back().is_some_and(|(last, _)| last.status != 0) {
                return counts;
            }
        }
        self.post(rank, Tag::Head, first)
    }

    fn flush(&mut self, rank: usize) -> SendCounts {
        self.peers.get(&rank).map(PeerState::counts).unwrap_or_default()
    }

    fn progress(&mut self) -> bool {
        let Self { library, peers, sending, arriving, .. } = self;
        let mut moved = library.progress();
        // One at a time: another look would cost a small message as much as its whole way.
        if let Some((rank, request)) = library.receive_any().filter(|it| it.0 < self.ranks) {
            peers.entry(rank).or_default().arriving.push_back(request);
            arriving.insert(rank);
            moved = true;
        }
        sending.retain(|&rank| {
            let peer = peers.entry(rank).or_default();
            let (before, is_sending) = (peer.counts.sent, peer.retire(library));
            moved |= peer.counts.sent != before;
            is_sending.unwrap_or_else(|error| {
                peer.failure = Some(error);
                arriving.insert(rank);
                false
            })
        });
        moved
    }

    fn next_arriving(&mut self, least: usize) -> Option<usize> {
        match *self.arriving.first()? {
            first if first >= least => Some(first),
            _ => self.arriving.range(least..).next().copied(),
        }
    }

    fn receive(&mut self, rank: usize, admit: Admit<'_>) -> Result<Option<Frame>, Loss> {
        let Some(peer) = self.arriving.get(&rank).and_then(|_| self.peers.get_mut(&rank)) else {
            return Ok(None);
        };
        let result = match peer.read(&mut self.library, rank, admit) {
            Ok(None) => peer.failure.take().map_or(Ok(None), Err),
            other => other,
        };
        let is_idle = peer.arriving.is_empty() && peer.large.is_none() && peer.failure.is_none();
        if is_idle || result.is_err() {
            self.arriving.remove(&rank);
        }
        if peer.due >= CREDIT_BYTES {
            peer.due -= CREDIT_BYTES;
            self.post(rank, Tag::Head, Buffer::default());
        }
        result.map_err(
            |it| if it.kind() == ErrorKind::RankLost { Loss::Died } else { Loss::Failed(it) },
        )
    }

    fn spin(&mut self, _: usize) -> bool {
        self.library.spin()
    }

    fn arm(&mut self, _: &[usize], interests: &mut Vec<Interest>) -> bool {
        let interest = self.library.arm().filter(|_| !self.progress());
        interest.map(|interest| interests.push(interest)).is_some()
    }

    fn watch(&mut self, rank: usize) {
        if let Err(error) = self.library.health(rank) {
            self.peers.entry(rank).or_default().failure = Some(error);
            self.arriving.insert(rank);
        }
    }

    fn forget(&mut self, rank: usize) {
        self.sending.remove(&rank);
    }

    fn peers(&self) -> Vec<usize> {
        self.peers.keys().copied().collect()
    }

    fn is_sending(&self) -> bool {
        !self.sending.is_empty()
    }

    /// Only the peer can tell.
    fn is_delivered(&mut self, _: usize) -> bool {
        false
    }

    fn shares_queues(&self) -> bool {
        L::SHARES_QUEUES
    }

    fn expect_last_words(&mut self, rank: usize) {
        let request = self.library.receive(rank, Tag::Head, Head::SIZE + EAGER_BYTES);
        self.library.abandon(request);
    }

    fn leak(&mut self) {
        self.library.leak();
    }
}

impl<L: Tagging> Drop for Tagged<L> {
    fn drop(&mut self) {
        for (rank, peer) in std::mem::take(&mut self.peers) {
            // Sends wait for the end of their connection's set-up.
            if peer.counts.sent == 0
                && !peer.sending.is_empty()
                && self.library.health(rank).is_ok()
            {
                self.library.leak();
            }
            let sends = peer.sending.into_iter().map(|(request, _)| request);
            let open = sends.chain(peer.arriving).chain(peer.large.map(|(_, it)| it));
            open.for_each(|request| self.library.abandon(request));
        }
    }
}
