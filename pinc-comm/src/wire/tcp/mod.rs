//! Frames over TCP. Two ranks share one link, which is opened when they first need it.

mod handshake;
mod link;
mod listener;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind::*};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};

use rustix::event::PollFlags;

pub(crate) use self::handshake::{Admission, Caller, Dial, Hello, Key, Reply};
use self::link::{Link, Outbox};
pub(crate) use self::listener::Listener;
use super::{Admit, Frame, Loss, SendCounts, Wire};
use crate::os::{Interest, Socket};
use crate::{Error, ErrorKind};

/// Where each rank listens. The bootstrap fills it in.
pub(crate) type Addresses = Arc<[OnceLock<SocketAddr>]>;

#[derive(Debug, Default)]
struct Peer {
    link: Option<Link>,
    outbox: Outbox,
    /// Why a send has failed. The receive after that sees only the end of the stream.
    failure: Option<io::Error>,
    is_forgotten: bool,
}

#[derive(Debug)]
pub(crate) struct Tcp {
    rank: usize,
    addresses: Addresses,
    listener: Listener,
    key: Key,
    peers: BTreeMap<usize, Peer>,
    /// Peers that need a link and have none. `None` stands for no dial yet.
    wanted: BTreeMap<usize, Option<Dial>>,
    /// Those of them that are dialled again at the next tick.
    resting: BTreeSet<usize>,
    /// Dials that have failed for good.
    lost: BTreeMap<usize, Loss>,
    /// Links with a frame begun, of which their sockets will not tell.
    buffered: BTreeSet<usize>,
    needs_service: bool,
}

fn failed(error: io::Error) -> Loss {
    Loss::Failed(Error::new(ErrorKind::Transport, error.to_string()))
}

impl Tcp {
    /// Lets in the ranks that come to `listener` with the `key`.
    pub(crate) fn new(rank: usize, addresses: Addresses, listener: Listener, key: Key) -> Self {
        let (peers, wanted, resting, lost, buffered, needs_service) = Default::default();
        Self {
            rank,
            addresses,
            listener,
            key,
            peers,
            wanted,
            resting,
            lost,
            buffered,
            needs_service,
        }
    }

    fn attach(&mut self, rank: usize, socket: Socket) {
        self.wanted.remove(&rank);
        self.peers.entry(rank).or_default().link = Some(Link::new(socket));
        self.flush(rank);
    }

    fn answer_callers(&mut self) {
        for (hello, caller) in self.listener.admit(&self.key) {
            let (me, rank) = (self.rank, hello.from);
            if hello.to != me || rank == me || rank >= self.addresses.len() {
                continue;
            }
            // When two ranks dial each other, the lower one's call stands.
            let is_dialled = matches!(self.wanted.get(&rank), Some(Some(_)));
            let is_linked = |peer: &Peer| peer.link.is_some() || peer.is_forgotten;
            if self.peers.get(&rank).is_some_and(is_linked) || (is_dialled && me < rank) {
                let _ = caller.answer(&self.key, &Reply::Crossed);
            } else if let Ok(socket) = caller.answer(&self.key, &Reply::Linked) {
                self.attach(rank, socket);
            }
        }
    }

    fn dial(&mut self) {
        let due = self.wanted.keys().copied().filter(|rank| !self.resting.contains(rank));
        for rank in Vec::from_iter(due) {
            let Err(error) = self.advance_dial(rank) else { continue };
            self.resting.insert(rank);
            let loss = match error.kind() {
                // A crowded listener drops callers. If the rank is gone, the next try is refused.
                UnexpectedEof | ConnectionReset | BrokenPipe | TimedOut => continue,
                // Its port is closed, or someone else's now.
                ConnectionRefused | PermissionDenied | InvalidData => Loss::Gone,
                _ => failed(error),
            };
            self.lost.insert(rank, loss);
        }
    }

    fn advance_dial(&mut self, rank: usize) -> io::Result<()> {
        let (Some(&address), Some(slot)) = (self.addresses[rank].get(), self.wanted.get_mut(&rank))
        else {
            return Ok(());
        };
        let (size, port) = (self.addresses.len(), self.listener.address.port());
        let hello = Hello { size, from: self.rank, to: rank, port, ip: None };
        let mut dial = match slot.take() {
            Some(dial) => dial,
            None => Dial::new(Socket::connect(address)?, hello),
        };
        match dial.advance(&self.key)? {
            None => *slot = Some(dial),
            Some(Reply::Linked) => self.attach(rank, dial.into_socket()),
            Some(_) => _ = self.resting.insert(rank),
        }
        Ok(())
    }

    /// For a link: room if it has a backlog, and these `events`.
    fn interest(&self, rank: usize, mut events: PollFlags) -> Option<Interest> {
        let peer = self.peers.get(&rank)?;
        events.set(PollFlags::OUT, !peer.outbox.is_empty());
        let mut interest = peer.link.as_ref()?.socket.interest(events);
        interest.peer = Some(rank);
        Some(interest)
    }
}

impl Wire for Tcp {
    fn send(&mut self, rank: usize, frame: Frame) -> SendCounts {
        let peer = self.peers.entry(rank).or_default();
        peer.outbox.push(frame);
        if peer.link.is_none() {
            self.watch(rank);
        }
        self.flush(rank)
    }

    fn flush(&mut self, rank: usize) -> SendCounts {
        let Some(peer) = self.peers.get_mut(&rank) else { return SendCounts::default() };
        if let Some(Err(error)) = peer.link.as_ref().map(|link| peer.outbox.flush(&link.socket)) {
            peer.failure.get_or_insert(error);
        }
        peer.outbox.counts
    }

    fn progress(&mut self) -> bool {
        false
    }

    fn next_arriving(&mut self, least: usize) -> Option<usize> {
        let lost = self.lost.range(least..).next().map(|(rank, _)| *rank);
        lost.or_else(|| self.buffered.pop_first())
    }

    fn receive(&mut self, rank: usize, admit: Admit<'_>) -> Result<Option<Frame>, Loss> {
        let Some(Peer { link: Some(link), failure, .. }) = self.peers.get_mut(&rank) else {
            return self.lost.remove(&rank).map_or(Ok(None), Err);
        };
        link.read(admit).map_err(|error| match failure.take().unwrap_or(error) {
            it if matches!(it.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) => Loss::Died,
            other => failed(other),
        })
    }

    fn arm(&mut self, peers: &[usize], interests: &mut Vec<Interest>) -> bool {
        interests.extend(peers.iter().filter_map(|&rank| self.interest(rank, PollFlags::IN)));
        true
    }

    fn watch(&mut self, rank: usize) {
        let peer = self.peers.entry(rank).or_default();
        if peer.link.is_none() && !peer.is_forgotten && !self.wanted.contains_key(&rank) {
            self.wanted.insert(rank, None);
            self.needs_service = true;
        }
    }

    fn forget(&mut self, rank: usize) {
        self.wanted.remove(&rank);
        self.lost.remove(&rank);
        let peer = self.peers.entry(rank).or_default();
        (peer.link, peer.is_forgotten) = (None, true);
        peer.outbox.discard();
    }

    fn peers(&self) -> Vec<usize> {
        self.peers.iter().filter(|(_, peer)| !peer.is_forgotten).map(|(rank, _)| *rank).collect()
    }

    /// Closing earlier could reset the connection, and drop a message that the peer has yet to read.
    fn is_delivered(&mut self, rank: usize) -> bool {
        let Some(Peer { link: Some(link), outbox, .. }) = self.peers.get(&rank) else {
            return false;
        };
        if outbox.is_empty() {
            // This wakes the peer's service thread, which reads the goodbye and hangs up.
            link.socket.stop_sending();
        }
        outbox.is_empty() && link.socket.is_delivered()
    }

    fn host(&self, rank: usize) -> Option<IpAddr> {
        self.addresses[rank].get().map(SocketAddr::ip)
    }

    fn serve(&mut self, tick: bool, interests: &mut Vec<Interest>) -> bool {
        let links = |this: &Self| this.peers.values().filter(|it| it.link.is_some()).count();
        let before = links(self);
        if tick {
            self.resting.clear();
            let is_buffered = |peer: &Peer| peer.link.as_ref().is_some_and(Link::has_buffered_head);
            self.buffered.extend(self.peers.iter().filter(|it| is_buffered(it.1)).map(|it| *it.0));
        }
        self.answer_callers();
        self.dial();

        let events = if tick { PollFlags::RDHUP | PollFlags::IN } else { PollFlags::RDHUP };
        interests.extend(self.peers.keys().filter_map(|&rank| self.interest(rank, events)));
        interests.extend(self.listener.interests());
        interests.extend(self.wanted.values().flatten().map(Dial::interest));
        links(self) != before
    }

    fn take_service_request(&mut self) -> bool {
        std::mem::take(&mut self.needs_service)
    }
}
