//! One exchange. The calling thread drives its own sockets, so no hand-over adds latency.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::event::PollFlags;

use super::frame::{Frame, Notice, route};
use super::socket::{Bell, poll};
use super::switchboard::{Reading, Switchboard};
use super::{Board, Endpoint};
use crate::comm::EAGER_BYTES;
use crate::stall::{Answer, Farewell, Watch, check_arrival};
use crate::{Buffer, Call, Error, Expected, Message, Result};

/// Small sends queue up to this much for one peer before they wait.
const EAGER_BACKLOG: u64 = 4 << 20;
/// A rank that is killed right after its last call has done its part. So word of a death ends
/// only those waits that go on for this much longer.
const MOURNING: Duration = Duration::from_secs(1);
/// An older answer comes from a rank that has since frozen.
const ANSWER_LIFE: Duration = Duration::from_secs(2);
/// Waking a thread costs about as much as a round of a transfer, so a wait first keeps its core.
const SPIN: Duration = Duration::from_millis(1);
/// A yield this slow means that the core is shared. The next few waits then sleep, which frees
/// the core, and lets the scheduler wake the rank on an idle one.
const SLOW_YIELD: Duration = Duration::from_micros(50);
const SLEEPS_WHEN_CROWDED: u8 = 4;

struct Exchange<'a> {
    call: &'a Call<'a>,
    watch: Watch<'a>,
    receives: &'a [Expected],
    arrived: Vec<Option<Buffer>>,
    /// Peers, and how many bytes their outboxes must have sent.
    unsent: Vec<(usize, u64)>,
}

pub(super) fn run(
    endpoint: &Endpoint,
    call: &Call<'_>,
    sends: Vec<Message>,
    receives: &[Expected],
) -> Result<Vec<Buffer>> {
    let mut board = endpoint.lock();
    let watch = Watch::start(&mut board.ledger, call);
    let arrived = receives.iter().map(|_| None).collect();
    let mut exchange = Exchange { call, watch, receives, arrived, unsent: Vec::new() };
    let mut state = exchange.post(&mut board, sends).and_then(|()| exchange.advance(&mut board));
    while state == Ok(false) {
        (board, state) = exchange.pause(endpoint, board);
        state = state.and_then(|_| exchange.advance(&mut board));
    }

    let id = exchange.watch.id;
    board.answers.retain(|(wait, _), _| *wait != id);
    exchange.watch.stop(&mut board.ledger);
    board.failure = board.failure.or(state.as_ref().err().map(Error::kind));
    state.map(|_| exchange.arrived.into_iter().flatten().collect())
}

impl Exchange<'_> {
    fn post(&mut self, board: &mut Switchboard, sends: Vec<Message>) -> Result<()> {
        for Message { peer: rank, data } in sends {
            let slack = if data.len() <= EAGER_BYTES { EAGER_BACKLOG } else { 0 };
            board.post(rank, Frame::data(self.call, data));
            let peer = board.peer(rank);
            if peer.outbox.sent < peer.outbox.queued {
                self.unsent.push((rank, peer.outbox.queued.saturating_sub(slack)));
                self.check_peer(board, rank)?;
                board.chores |= slack > 0;
            }
        }
        Ok(())
    }

    fn awaited(&self) -> impl Iterator<Item = usize> {
        let receives = self.receives.iter().zip(&self.arrived);
        receives.filter(|(_, data)| data.is_none()).map(|(expected, _)| expected.peer)
    }

    fn needed(&self) -> impl Iterator<Item = usize> {
        self.awaited().chain(self.unsent.iter().map(|(rank, _)| *rank))
    }

    /// Moves what can be moved, and tells whether the exchange is complete.
    fn advance(&mut self, board: &mut Switchboard) -> Result<bool> {
        self.unsent.retain(|&(rank, goal)| {
            board.flush(rank);
            let unsent = board.peer(rank).outbox.sent < goal;
            if unsent {
                // The peer may be stuck sending to this rank, just as this rank is to it.
                board.read(rank, Reading::All);
            }
            unsent
        });
        let route = route(self.call);
        for (expected, slot) in self.receives.iter().zip(&mut self.arrived) {
            if slot.is_some() {
                continue;
            }
            let frame = board.take(expected.peer, route).or_else(|| {
                board.read(expected.peer, Reading::Until(route));
                board.take(expected.peer, route)
            });
            if let Some(Frame { head, payload }) = frame {
                check_arrival(self.call, expected, head.name(), payload.len())?;
                *slot = Some(payload);
            }
        }
        self.unsent.retain(|&(rank, goal)| board.peer(rank).outbox.sent < goal);
        self.needed().try_for_each(|rank| self.check_peer(board, rank))?;
        Ok(self.needed().next().is_none())
    }

    fn check_peer(&self, board: &Switchboard, rank: usize) -> Result<()> {
        if let Some(Some((Answer::Aborted(cause), _))) = board.answers.get(&(self.watch.id, rank)) {
            return Err(cause.clone());
        }
        let left = board.peers.get(&rank).and_then(|peer| peer.left.as_ref());
        left.map_or(Ok(()), |farewell| Err(self.blame(board, rank, farewell)))
    }

    /// Prefers a death to a departure, which may well be its consequence.
    fn blame(&self, board: &Switchboard, rank: usize, farewell: &Farewell) -> Error {
        let deaths = board.deaths.iter().filter(|(dead, _)| self.involves(**dead));
        match deaths.min_by_key(|(_, when)| **when) {
            Some((&dead, _)) if dead != rank => Farewell::sudden("died").error(dead, self.call),
            _ => farewell.error(rank, self.call),
        }
    }

    fn involves(&self, rank: usize) -> bool {
        self.call.tag.is_none() && self.call.members.contains(&rank)
    }

    /// Weighs the last answers of the peers, and asks them again.
    fn review(&mut self, board: &mut Switchboard) -> Result<()> {
        for (&dead, when) in &board.deaths {
            if when.elapsed().min(self.watch.elapsed()) >= MOURNING && self.involves(dead) {
                return Err(Farewell::sudden("died").error(dead, self.call));
            }
        }
        let (wait, channel) = (self.watch.id, self.call.channel);
        let chain = |rank| match board.answers.get(&(wait, rank)) {
            Some(Some((Answer::Chain(chain), when))) if when.elapsed() < ANSWER_LIFE => {
                Some(chain.clone())
            }
            _ => None,
        };
        let mut peers: Vec<_> = self.awaited().map(|rank| (rank, chain(rank))).collect();
        peers.extend(self.unsent.iter().map(|&(rank, _)| (rank, None)));
        self.watch.review(&mut board.ledger, &peers)?;
        for rank in self.awaited().filter(|&rank| rank != self.call.members[self.call.position]) {
            board.answers.entry((wait, rank)).or_default();
            board.notify(rank, &Notice::Question { wait, channel });
        }
        Ok(())
    }

    /// Lets others run: by a yield at first, and later by sleeping until a socket stirs.
    fn pause<'e>(
        &mut self,
        endpoint: &'e Endpoint,
        mut board: Board<'e>,
    ) -> (Board<'e>, Result<bool>) {
        if self.watch.patience().is_zero() {
            let reviewed = self.review(&mut board);
            return (board, reviewed.map(|()| false));
        }
        let waited = self.watch.elapsed();
        if waited < SPIN && board.crowded == 0 {
            drop(board);
            thread::yield_now();
            let (crowded, mut board) =
                (self.watch.elapsed() - waited > SLOW_YIELD, endpoint.lock());
            board.crowded = if crowded { SLEEPS_WHEN_CROWDED } else { 0 };
            return (board, Ok(false));
        }
        board.crowded = board.crowded.saturating_sub(1);
        let bell = match board.spare_bells.pop().map_or_else(|| Bell::new().map(Arc::new), Ok) {
            Ok(bell) => bell,
            Err(error) => return (board, Err(Error::transport("waiting for other ranks", error))),
        };
        let links = self.needed().filter_map(|rank| {
            let peer = board.peers.get(&rank)?;
            let out = if peer.outbox.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            Some((peer.link.as_ref()?.socket.clone(), PollFlags::IN | out))
        });
        let links: Vec<_> = links.collect();
        board.wake_sleepers();
        board.sleepers.push(bell.clone());
        drop(board);

        let mut interests = vec![bell.interest()];
        interests.extend(links.iter().map(|(socket, events)| socket.interest(*events)));
        poll(&mut interests, self.watch.patience());

        let mut board = endpoint.lock();
        let asleep = board.sleepers.len();
        board.sleepers.retain(|other| !Arc::ptr_eq(other, &bell));
        if board.sleepers.len() == asleep {
            bell.silence();
        }
        board.spare_bells.push(bell);
        (board, Ok(false))
    }
}
