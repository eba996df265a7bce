//! The thread that works while the program computes: it opens links, sends what was queued,
//! notices peers that go, and answers those that ask.
//!
//! Incoming data does not wake it, so it costs a transfer nothing. It looks ten times a second.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::Endpoint;
use super::door::Door;
use super::handshake::{Dial, Hello, Key, Verdict};
use super::socket::{Socket, poll};
use super::switchboard::{Reading, Switchboard, Way};
use crate::stall::Farewell;

const TICK: Duration = Duration::from_millis(100);
/// How often it looks while the lane has sends under way.
const BUSY_TICK: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(super) struct Service {
    endpoint: Arc<Endpoint>,
    door: Door,
    key: Key,
    /// `None` stands for a dial that is to be tried again at the next tick.
    dials: BTreeMap<usize, Option<Dial>>,
}

impl Service {
    pub(super) fn new(endpoint: Arc<Endpoint>, door: Door, key: Key) -> Self {
        Self { endpoint, door, key, dials: BTreeMap::new() }
    }

    pub(super) fn run(mut self) {
        let endpoint = self.endpoint.clone();
        let mut next_tick = Instant::now() + TICK;
        let (mut ticking, mut stirred) = (false, Vec::new());
        loop {
            let mut board = endpoint.lock();
            if board.closed {
                return;
            }
            if ticking {
                self.dials.retain(|_, dial| dial.is_some());
            }
            tend(&mut board, &stirred, ticking);
            self.answer_callers(&mut board);
            self.dial(&mut board);

            let now = Instant::now();
            ticking = now >= next_tick;
            let tick = if board.lane_is_busy() { BUSY_TICK } else { TICK };
            let limit = next_tick.saturating_duration_since(now).min(tick);
            next_tick = if ticking { now + TICK } else { next_tick };
            let links = watched(&board, ticking);
            board.chores = false;
            drop(board);
            stirred = self.sleep(&links, limit);
        }
    }

    /// Gives the links on which something happened.
    fn sleep(&self, links: &[Watched], limit: Duration) -> Vec<(usize, PollFlags)> {
        let mut interests: Vec<PollFd<'_>> =
            links.iter().map(|(_, socket, events)| socket.interest(*events)).collect();
        interests.extend(self.door.interests());
        interests.extend(self.dials.values().flatten().map(Dial::interest));
        interests.push(self.endpoint.bell.interest());
        poll(&mut interests, limit);
        self.endpoint.bell.silence();
        let events = links.iter().zip(&interests).map(|((rank, ..), it)| (*rank, it.revents()));
        events.filter(|(_, events)| !events.is_empty()).collect()
    }

    fn answer_callers(&mut self, board: &mut Switchboard) {
        for (hello, caller) in self.door.admit(&self.key) {
            let (me, rank) = (board.rank, hello.from);
            if hello.to != me || rank == me || rank >= board.addresses.len() {
                continue;
            }
            // When two ranks dial each other, the lower one's call stands.
            let dialling = matches!(self.dials.get(&rank), Some(Some(_)));
            let peer = board.peer(rank);
            if peer.link.is_some() || peer.left.is_some() || (dialling && me < rank) {
                let _ = caller.answer(&self.key, &Verdict::Crossed);
            } else if let Ok(socket) = caller.answer(&self.key, &Verdict::Linked) {
                self.dials.remove(&rank);
                board.attach(rank, socket);
            }
        }
    }

    fn dial(&mut self, board: &mut Switchboard) {
        for rank in board.wanted.clone() {
            if let Err(error) = self.advance_dial(board, rank) {
                self.dials.insert(rank, None);
                let how = match error.kind() {
                    // A crowded door drops callers. If the rank is gone, the next try is refused.
                    ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => continue,
                    ErrorKind::BrokenPipe | ErrorKind::TimedOut => continue,
                    // Its port is closed, or someone else's now.
                    ErrorKind::ConnectionRefused
                    | ErrorKind::PermissionDenied
                    | ErrorKind::InvalidData => Farewell::GONE.into(),
                    _ => format!("could not be dialled by rank {} ({error})", board.rank),
                };
                board.hear_out(rank);
                board.part(rank, Farewell::sudden(how));
            }
        }
    }

    fn advance_dial(&mut self, board: &mut Switchboard, rank: usize) -> io::Result<()> {
        let Some(address) = board.addresses[rank] else { return Ok(()) };
        if !self.dials.contains_key(&rank) {
            let (size, port) = (board.addresses.len(), self.door.address.port());
            let hello = Hello { size, from: board.rank, to: rank, port, ip: None };
            self.dials.insert(rank, Some(Dial::new(Socket::connect(address)?, hello)));
        }
        let Some(slot @ Some(_)) = self.dials.get_mut(&rank) else { return Ok(()) };
        let verdict = slot.as_mut().map_or(Ok(None), |dial| dial.advance(&self.key))?;
        if let Some(dial) = slot.take_if(|_| verdict.is_some())
            && matches!(verdict, Some(Verdict::Linked))
        {
            board.attach(rank, dial.into_socket());
        }
        Ok(())
    }
}

type Watched = (usize, Arc<Socket>, PollFlags);

fn watched(board: &Switchboard, ticking: bool) -> Vec<Watched> {
    let links = board.peers.iter().filter_map(|(&rank, peer)| {
        let mut events = PollFlags::RDHUP;
        events.set(PollFlags::OUT, !peer.outbox.is_empty());
        events.set(PollFlags::IN, ticking);
        Some((rank, peer.link.as_ref()?.socket.clone(), events))
    });
    links.collect()
}

fn tend(board: &mut Switchboard, stirred: &[(usize, PollFlags)], ticking: bool) {
    board.drain();
    for &(rank, events) in stirred {
        let ended = events.intersects(PollFlags::RDHUP | PollFlags::HUP | PollFlags::ERR);
        board.read(rank, Way::Link, if ended { Reading::All } else { Reading::WithinBudget });
        board.flush(rank);
    }
    if ticking {
        for rank in board.linked() {
            if board.peer(rank).link.as_ref().is_some_and(|link| link.has_staged_head()) {
                board.read(rank, Way::Link, Reading::WithinBudget);
            }
        }
    }
}
