//! Frames to and from all peers, in order, over tag matching.
//!
//! A small frame is one message. A large one is its head, and then its payload, which is
//! received only when there is room for it, and straight into its buffer.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use super::worker::{Transfer, Worker};
use crate::comm::EAGER_BYTES;
use crate::tcp::{Descriptor, Frame, Head};
use crate::{Buffer, Error, ErrorKind};

/// Tags, to which the sender's rank is added.
const HEAD: u64 = 1 << 32;
const PAYLOAD: u64 = 2 << 32;

/// The traffic with one peer.
#[derive(Debug, Default)]
struct Traffic {
    /// Each with the value of `sent` that it brings.
    sending: VecDeque<(Transfer, u64)>,
    queued: u64,
    sent: u64,
    arriving: VecDeque<Transfer>,
    /// The next frame, if it is large, and its payload once that has been asked for.
    large: Option<(Head, Option<Transfer>)>,
    failure: Option<(Error, Instant)>,
}

impl Traffic {
    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert((error, Instant::now()));
    }
}

#[derive(Debug)]
pub(crate) struct Lane {
    worker: Worker,
    rank: usize,
    addresses: Vec<Box<[u8]>>,
    peers: BTreeMap<usize, Traffic>,
    /// Peers with unfinished sends, and those with frames to be read.
    sending: BTreeSet<usize>,
    arriving: BTreeSet<usize>,
}

impl Lane {
    pub(super) fn new(worker: Worker, rank: usize, addresses: Vec<Box<[u8]>>) -> Self {
        let (peers, sending, arriving) = Default::default();
        Self { worker, rank, addresses, peers, sending, arriving }
    }

    /// The ranks that this one has sent to or heard from.
    pub(crate) fn peers(&self) -> impl Iterator<Item = usize> {
        self.peers.keys().copied()
    }

    pub(crate) fn knows(&self, rank: usize) -> bool {
        self.peers.contains_key(&rank)
    }

    /// The bytes ever queued for `rank`, and those of them that are gone.
    pub(crate) fn tally(&self, rank: usize) -> (u64, u64) {
        self.peers.get(&rank).map_or((0, 0), |peer| (peer.queued, peer.sent))
    }

    /// The ranks for which sends are under way.
    pub(crate) fn sending(&self) -> impl Iterator<Item = usize> {
        self.sending.iter().copied()
    }

    /// The first rank from `least` on with a frame that may be ready.
    pub(crate) fn next_arriving(&self, least: usize) -> Option<usize> {
        self.arriving.range(least..).next().copied()
    }

    pub(crate) fn arm(&mut self) -> Option<Arc<Descriptor>> {
        self.worker.arm()
    }

    /// Why the traffic with `rank` has broken down, and since when that is known.
    pub(crate) fn failure(&mut self, rank: usize) -> Option<&(Error, Instant)> {
        let peer = self.peers.get_mut(&rank)?;
        self.worker.health(rank).unwrap_or_else(|error| peer.fail(error));
        peer.failure.as_ref()
    }

    pub(crate) fn post(&mut self, rank: usize, Frame { head, payload }: Frame) {
        let inline = if payload.len() <= EAGER_BYTES { &payload[..] } else { &[] };
        let mut first = Buffer::new(Head::SIZE + inline.len());
        first[..Head::SIZE].copy_from_slice(bytemuck::bytes_of(&head));
        first[Head::SIZE..].copy_from_slice(inline);

        let peer = self.peers.entry(rank).or_default();
        let rest = (payload.len() > EAGER_BYTES).then_some((PAYLOAD, payload));
        for (tag, data) in [(HEAD, first)].into_iter().chain(rest) {
            peer.queued += data.len() as u64;
            let sent = self.worker.send(rank, &self.addresses[rank], tag + self.rank as u64, data);
            peer.sending.push_back((sent, peer.queued));
        }
        if retire(&mut self.worker, peer) {
            self.sending.insert(rank);
        }
    }

    /// Lets UCX work, and tells whether anything has happened.
    pub(crate) fn progress(&mut self) -> bool {
        let mut moved = self.worker.progress();
        while let Some((rank, transfer)) = self.worker.receive_any(HEAD) {
            if rank >= self.addresses.len() {
                self.worker.abandon(transfer);
                continue;
            }
            self.peers.entry(rank).or_default().arriving.push_back(transfer);
            self.arriving.insert(rank);
            moved = true;
        }
        let Self { worker, peers, .. } = self;
        self.sending.retain(|rank| peers.get_mut(rank).is_some_and(|peer| retire(worker, peer)));
        moved
    }

    /// The next whole frame from `rank`. `None` if it is not all here, or `admit` has no room for
    /// it yet.
    pub(crate) fn read(&mut self, rank: usize, admit: impl Fn(&Head) -> bool) -> Option<Frame> {
        let peer = self.peers.get_mut(&rank)?;
        let frame = read(&mut self.worker, rank, peer, admit).unwrap_or_else(|error| {
            peer.fail(error);
            None
        });
        if peer.arriving.is_empty() && peer.large.is_none() {
            self.arriving.remove(&rank);
        }
        frame
    }
}

/// Forgets the sends that are done, and tells whether any is still under way.
fn retire(worker: &mut Worker, peer: &mut Traffic) -> bool {
    while let Some((transfer, sent)) = peer.sending.front_mut() {
        match worker.test(transfer) {
            Ok(true) => peer.sent = *sent,
            Ok(false) => return true,
            Err(error) => {
                peer.fail(error);
                break;
            }
        }
        peer.sending.pop_front();
    }
    false
}

fn read(
    worker: &mut Worker,
    rank: usize,
    peer: &mut Traffic,
    admit: impl Fn(&Head) -> bool,
) -> crate::Result<Option<Frame>> {
    if peer.large.is_none() {
        if !peer.arriving.front_mut().map_or(Ok(false), |first| worker.test(first))? {
            return Ok(None);
        }
        let first = peer.arriving.pop_front().map(Transfer::into_data).unwrap_or_default();
        let damaged = || Error::new(ErrorKind::Transport, "UCX: a message is damaged");
        let head = Head::parse(&first).ok_or_else(damaged)?;
        if first.len() == Head::SIZE + head.len() {
            return Ok(Some(Frame { head, payload: first.without_first(Head::SIZE) }));
        }
        peer.large = Some((head, None));
    }
    let Some((head, payload)) = &mut peer.large else { return Ok(None) };
    if payload.is_none() && !admit(head) {
        return Ok(None);
    }
    let tag = PAYLOAD + rank as u64;
    let transfer = payload.get_or_insert_with(|| worker.receive(tag, head.len()));
    if !worker.test(transfer)? {
        return Ok(None);
    }
    let whole = |(head, payload): (Head, Option<Transfer>)| {
        Some(Frame { head, payload: payload?.into_data() })
    };
    Ok(peer.large.take().and_then(whole))
}

impl Drop for Lane {
    fn drop(&mut self) {
        for peer in std::mem::take(&mut self.peers).into_values() {
            let sends = peer.sending.into_iter().map(|(transfer, _)| transfer);
            let open = sends.chain(peer.arriving).chain(peer.large.and_then(|(_, it)| it));
            open.for_each(|transfer| self.worker.abandon(transfer));
        }
    }
}
