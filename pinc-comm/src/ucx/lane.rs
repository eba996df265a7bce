//! Frames to and from all peers, in order, over tag matching.
//!
//! A small frame is one message, less any zeros at its end. A large one is its head, and then its
//! payload, which is received only when there is room for it, and straight into its buffer. Small
//! frames arrive unasked, so their receiver gives *credit* as it takes them in, and a sender that
//! has too little waits.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use super::worker::{SENDER, Transfer, Worker};
use crate::comm::EAGER_BYTES;
use crate::tcp::{Descriptor, Frame, Head};
use crate::{Buffer, Error, ErrorKind};

/// Tags, to which the sender's rank is added. Those with the bit of `HEAD` come unasked.
const HEAD: u64 = 1 << 32;
const PAYLOAD: u64 = 2 << 32;
const CREDIT: u64 = 3 << 32;
/// Payloads up to this size are mostly unused room, and each cache line of them costs latency.
const TRIMMED: usize = 4096;
/// The bytes that one credit stands for. A sender starts with two.
const CREDIT_BYTES: u64 = 1 << 20;

/// The traffic with one peer.
#[derive(Debug, Default)]
struct Traffic {
    /// Each with the value of `sent` that it brings.
    sending: VecDeque<(Transfer, u64)>,
    queued: u64,
    sent: u64,
    /// The bytes of first messages that were queued and not yet credited, and the reverse.
    debt: u64,
    due: u64,
    arriving: VecDeque<Transfer>,
    /// The next frame, if its payload is on its way.
    large: Option<(Head, Transfer)>,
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

    /// Gives up a lane whose network does not carry messages.
    pub(super) fn abandon(mut self) {
        self.worker.leak_on_drop();
    }

    /// The ranks that this one has sent to or heard from.
    pub(crate) fn peers(&self) -> impl Iterator<Item = usize> {
        self.peers.keys().copied()
    }

    /// The bytes ever queued for `rank`, and those of them that are gone.
    pub(crate) fn tally(&self, rank: usize) -> (u64, u64) {
        let overdraft = |peer: &Traffic| peer.debt.saturating_sub(2 * CREDIT_BYTES);
        self.peers
            .get(&rank)
            .map_or((0, 0), |it| (it.queued, it.sent.saturating_sub(overdraft(it))))
    }

    /// The ranks for which sends are under way.
    pub(crate) fn sending(&self) -> impl Iterator<Item = usize> {
        self.sending.iter().copied()
    }

    /// The first rank from `least` on with a frame that may be ready.
    pub(crate) fn next_arriving(&self, least: usize) -> Option<usize> {
        match *self.arriving.first()? {
            first if first >= least => Some(first),
            _ => self.arriving.range(least..).next().copied(),
        }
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
        let inline = match payload.len() {
            ..=TRIMMED => without_last_zeros(&payload),
            len if len <= EAGER_BYTES => &payload[..],
            _ => &[],
        };
        let mut first = Buffer::new(Head::SIZE + inline.len());
        first[..Head::SIZE].copy_from_slice(bytemuck::bytes_of(&head));
        first[Head::SIZE..].copy_from_slice(inline);

        self.peers.entry(rank).or_default().debt += first.len() as u64;
        self.send(rank, HEAD, first);
        if payload.len() > EAGER_BYTES {
            self.send(rank, PAYLOAD, payload);
        }
    }

    fn send(&mut self, rank: usize, tag: u64, data: Buffer) {
        let peer = self.peers.entry(rank).or_default();
        peer.queued += data.len() as u64;
        let sent = self.worker.send(rank, &self.addresses[rank], tag + self.rank as u64, data);
        if peer.sending.is_empty() && sent.is_done() {
            peer.sent = peer.queued;
            return;
        }
        peer.sending.push_back((sent, peer.queued));
        if retire(&mut self.worker, peer) {
            self.sending.insert(rank);
        }
    }

    /// Spins for about a microsecond, or until UCX has done something.
    pub(crate) fn spin(&mut self) -> bool {
        (0..32).any(|_| self.worker.progress())
    }

    /// Lets UCX work, and tells whether anything has happened.
    pub(crate) fn progress(&mut self) -> bool {
        let mut moved = self.worker.progress();
        while let Some((tag, mut transfer)) = self.worker.receive_any(HEAD) {
            let rank = (tag & SENDER) as usize;
            if tag & !SENDER == HEAD && rank < self.addresses.len() {
                self.peers.entry(rank).or_default().arriving.push_back(transfer);
                self.arriving.insert(rank);
                moved = true;
                continue;
            }
            self.peers.entry(rank).and_modify(|it| it.debt = it.debt.saturating_sub(CREDIT_BYTES));
            if self.worker.test(&mut transfer) == Ok(false) {
                self.worker.abandon(transfer);
            }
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
        if peer.due >= CREDIT_BYTES {
            peer.due -= CREDIT_BYTES;
            self.send(rank, CREDIT, Buffer::default());
        }
        frame
    }
}

fn without_last_zeros(bytes: &[u8]) -> &[u8] {
    let zeros = bytes.as_rchunks::<8>().1.iter().rev().take_while(|word| **word == [0; 8]).count();
    &bytes[..bytes.len() - 8 * zeros]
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
        let Some(first) = peer.arriving.front_mut() else { return Ok(None) };
        if !worker.test(first)? {
            return Ok(None);
        }
        let damaged = || Error::new(ErrorKind::Transport, "UCX: a message is damaged");
        let head = Head::parse(first.data()).ok_or_else(damaged)?;
        if !admit(&head) {
            return Ok(None);
        }
        let first = peer.arriving.pop_front().map(Transfer::into_data).unwrap_or_default();
        peer.due += first.len() as u64;
        if head.len() <= EAGER_BYTES {
            return Ok(Some(Frame { head, payload: first.part(Head::SIZE, head.len()) }));
        }
        peer.large = Some((head, worker.receive(PAYLOAD + rank as u64, head.len())));
    }
    if !peer.large.as_mut().map_or(Ok(false), |(_, payload)| worker.test(payload))? {
        return Ok(None);
    }
    Ok(peer.large.take().map(|(head, payload)| Frame { head, payload: payload.into_data() }))
}

impl Drop for Lane {
    fn drop(&mut self) {
        for (rank, peer) in std::mem::take(&mut self.peers) {
            // Sends wait for the end of their endpoint's wire-up.
            if peer.sent == 0 && !peer.sending.is_empty() && self.worker.health(rank).is_ok() {
                self.worker.leak_on_drop();
            }
            let sends = peer.sending.into_iter().map(|(transfer, _)| transfer);
            let open = sends.chain(peer.arriving).chain(peer.large.map(|(_, it)| it));
            open.for_each(|transfer| self.worker.abandon(transfer));
        }
    }
}
