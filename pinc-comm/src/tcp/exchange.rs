//! One exchange. The calling thread drives its own sockets, so no hand-over adds latency.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::frame::{Frame, route};
use super::socket::{Bell, poll};
use super::switchboard::{ANSWER_LIFE, Reading, Switchboard, Way};
use super::{Board, Endpoint};
use crate::comm::EAGER_BYTES;
use crate::stall::{Answer, Farewell, START_UP, Watch, check_arrival};
use crate::ucx::Lane;
use crate::{Buffer, Call, Error, ErrorKind, Expected, Message, Result, interrupt};

/// Small sends queue up to this much for one peer before they wait.
const EAGER_BACKLOG: u64 = 4 << 20;
/// A rank that is killed right after its last call has done its part. So word of a death ends
/// only those waits that go on for this much longer.
const MOURNING: Duration = Duration::from_secs(1);
/// The last words of a rank that is cut off end a wait after this long, if its deadline has not.
const LAST_WORDS: Duration = Duration::from_secs(3);
/// Waking a thread costs about as much as a round of a transfer, so a wait first keeps its core.
const SPIN: Duration = Duration::from_millis(1);
/// On the lane, even a yield costs as much as a small message. A rank whose last one was quick has
/// its core to itself, and first waits without.
const BUSY_SPIN: Duration = Duration::from_micros(20);
const QUICK_YIELD: Duration = Duration::from_micros(2);
/// A yield this slow, or many in a row that are not quick, mean that the core is shared. The next
/// few waits then sleep, which frees the core, and lets the scheduler wake the rank on an idle one.
const SLOW_YIELD: Duration = Duration::from_micros(50);
const SLEEPS_WHEN_CROWDED: u8 = 4;
/// A peer on the lane that is silent for this long may be gone, which only a link shows. In
/// start-up, word of why a peer is gone gets as long to arrive.
const SUSPICION: Duration = Duration::from_millis(300);
/// How long to sleep when the lane cannot promise to wake this thread.
const NAP: Duration = Duration::from_micros(100);

struct Exchange<'a> {
    call: &'a Call<'a>,
    way: Way,
    watch: Watch<'a>,
    receives: &'a [Expected],
    arrived: &'a mut [Option<Buffer>],
    /// Peers, and how many bytes their outboxes must have sent.
    unsent: Vec<(usize, u64)>,
    /// Whether the lane had frames at the last look. UCX hands over only a few at a time.
    is_stirred: bool,
    /// Since when this rank has asked other hosts, to learn whether it is cut off itself.
    doubting: Option<Instant>,
}

/// Fills `arrived`, which has a place for each of `receives`.
pub(super) fn run(
    endpoint: &Endpoint,
    call: &Call<'_>,
    sends: &mut dyn Iterator<Item = Message>,
    (receives, arrived): (&[Expected], &mut [Option<Buffer>]),
) -> Result<()> {
    if endpoint.is_inherited() {
        return Err(Error::invalid(format!("a forked child cannot take part in {call}")));
    }
    let mut board = endpoint.lock();
    let watch = Watch::start(&mut board.ledger, call);
    let way = board.way(call.channel);
    let (unsent, is_stirred, doubting) = Default::default();
    let mut exchange =
        Exchange { call, way, watch, receives, arrived, unsent, is_stirred, doubting };
    let mut state = exchange.post(&mut board, sends).and_then(|()| exchange.advance(&mut board));
    while state == Ok(false) {
        (board, state) = exchange.pause(endpoint, board);
        state = state.and_then(|_| exchange.advance(&mut board));
    }

    let id = exchange.watch.id;
    if !board.answers.is_empty() {
        board.answers.retain(|(wait, _), _| *wait != id);
    }
    exchange.watch.stop(&mut board.ledger);
    board.chores |= board.lane_is_busy();
    if call.name != START_UP {
        board.failure = board.failure.or(state.as_ref().err().map(Error::kind));
    }
    state.map(drop)
}

impl Exchange<'_> {
    fn post(
        &mut self,
        board: &mut Switchboard,
        sends: &mut dyn Iterator<Item = Message>,
    ) -> Result<()> {
        for Message { peer: rank, data } in sends {
            // The kernel sends what a killed rank has left in a socket, but no one drives its lane.
            let may_lag = self.way == Way::Link || self.call.tag.is_some();
            let slack = if data.len() <= EAGER_BYTES && may_lag { EAGER_BACKLOG } else { 0 };
            board.post(rank, self.way, Frame::data(self.call, data));
            let (queued, sent) = board.tally(rank, self.way);
            if sent < queued || board.has_left(rank) {
                self.unsent.push((rank, queued.saturating_sub(slack)));
                board.chores |= slack > 0 && self.way == Way::Link;
            }
        }
        // Only now, so that a peer that is lost keeps nothing from the others.
        self.unsent.iter().try_for_each(|&(rank, _)| self.check_peer(board, rank))
    }

    fn awaited(&self) -> impl Iterator<Item = usize> {
        let receives = self.receives.iter().zip(&*self.arrived);
        receives.filter(|(_, data)| data.is_none()).map(|(expected, _)| expected.peer)
    }

    fn needed(&self) -> impl Iterator<Item = usize> {
        self.awaited().chain(self.unsent.iter().map(|(rank, _)| *rank))
    }

    /// Moves what can be moved, and tells whether the exchange is complete.
    fn advance(&mut self, board: &mut Switchboard) -> Result<bool> {
        let way = self.way;
        self.is_stirred = board.drive();
        self.unsent.retain(|&(rank, goal)| {
            board.flush(rank);
            let unsent = board.tally(rank, way).1 < goal;
            if unsent {
                // The peer may be stuck sending to this rank, just as this rank is to it.
                board.read(rank, way, Reading::All);
            }
            unsent
        });
        let route = route(self.call);
        for (expected, slot) in self.receives.iter().zip(&mut *self.arrived) {
            if slot.is_some() {
                continue;
            }
            let frame = board.inbox.take(expected.peer, route).or_else(|| {
                board.read(expected.peer, way, Reading::Until(route));
                board.inbox.take(expected.peer, route)
            });
            if let Some(Frame { head, payload }) = frame {
                check_arrival(self.call, expected, head.name(), payload.len())?;
                *slot = Some(payload);
            }
        }
        self.unsent.retain(|&(rank, goal)| board.tally(rank, way).1 < goal);
        self.needed().try_for_each(|rank| self.check_peer(board, rank))?;
        Ok(self.needed().next().is_none())
    }

    fn check_peer(&self, board: &mut Switchboard, rank: usize) -> Result<()> {
        let (error, since) = match board.answers.get(&(self.watch.id, rank)) {
            Some(Some((Answer::Aborted(cause), when))) => (cause.clone(), *when),
            _ => match self.blame(board, rank) {
                Some(blame) => blame,
                None => return Ok(()),
            },
        };
        // A rank that hears nothing may still be heard, and takes healthy ranks for frozen.
        if error.kind() == ErrorKind::Timeout && board.was_deaf(rank, since) {
            let is_over = since.elapsed() >= LAST_WORDS;
            return if is_over { Err(self.watch.time_out(&[(rank, None)])) } else { Ok(()) };
        }
        Err(error)
    }

    /// Why `rank` has left, if it has, and since when that is known. A death is preferred to a
    /// departure, which may well be its consequence.
    fn blame(&self, board: &mut Switchboard, rank: usize) -> Option<(Error, Instant)> {
        let (farewell, since) = board.peers.get(&rank)?.left.clone()?;
        let is_gone = farewell.how == Farewell::GONE;
        let died = |dead| Farewell::sudden(Farewell::DIED).error(dead, self.call);
        let deaths = board.deaths.iter().filter(|(dead, _)| self.involves(**dead));
        // The last words of a rank that is gone went to others, who may have passed them on.
        let mut farewells = board.peers.values().filter_map(|peer| peer.left.as_ref());
        let passed_on = farewells.find_map(|(other, _)| other.cause(self.call.channel));
        let error = match (deaths.min_by_key(|(_, when)| **when), passed_on) {
            (Some((&dead, _)), _) if dead != rank || is_gone => died(dead),
            (_, Some(cause)) if is_gone => cause.clone(),
            _ if is_gone && self.call.name == START_UP => {
                if since.elapsed() < SUSPICION {
                    return None;
                }
                // A rank that dies before it has a link is missed only by those that dial it.
                board.mourn(rank);
                died(rank)
            }
            _ => farewell.error(rank, self.call),
        };
        Some((error, since))
    }

    fn involves(&self, rank: usize) -> bool {
        self.call.tag.is_none() && self.call.members.contains(&rank)
    }

    /// Weighs the last answers of the peers, and asks them again.
    fn review(&mut self, board: &mut Switchboard) -> Result<()> {
        for (&dead, when) in &board.deaths {
            if when.elapsed().min(self.watch.elapsed()) >= MOURNING && self.involves(dead) {
                return Err(Farewell::sudden(Farewell::DIED).error(dead, self.call));
            }
        }
        let (wait, channel) = (self.watch.id, self.call.channel);
        let chain = |rank| match board.answers.get(&(wait, rank)) {
            Some(Some((Answer::Chain(chain), when))) if when.elapsed() < ANSWER_LIFE => {
                Some(chain.clone())
            }
            _ => None,
        };
        let peers: Vec<_> = self.needed().map(|rank| (rank, chain(rank))).collect();
        if self.way == Way::Lane {
            let silent = peers.iter().filter(|(_, chain)| chain.is_none());
            silent.map(|(rank, _)| *rank).try_for_each(|rank| self.look_into(board, rank))?;
        }
        if peers.iter().any(|(_, chain)| chain.is_none()) && self.watch.is_long() {
            let since = *self.doubting.get_or_insert_with(Instant::now);
            self.watch.is_cut_off = board.probe_other_hosts() && since.elapsed() >= ANSWER_LIFE;
        } else {
            (self.doubting, self.watch.is_cut_off) = (None, false);
        }
        self.watch.review(&mut board.ledger, &peers)?;
        for rank in self.awaited().filter(|&rank| rank != self.call.rank()) {
            board.answers.entry((wait, rank)).or_default();
            board.ask(rank, self.way, (wait, channel));
        }
        Ok(())
    }

    /// Finds out about a peer that is silent on the lane. A failure there is mostly a death or an
    /// exit, of which the sockets get time to tell.
    fn look_into(&self, board: &mut Switchboard, rank: usize) -> Result<()> {
        let (me, call) = (board.rank, self.call);
        let failure = board.lane.as_mut().and_then(|lane| lane.failure(rank)).cloned();
        if rank != me && (failure.is_some() || self.watch.elapsed() >= SUSPICION) {
            board.want(rank);
        }
        let lasting = failure.filter(|(_, since)| since.elapsed() >= 2 * MOURNING);
        let doing = format_args!("rank {me} cannot reach rank {rank} in {call}");
        lasting.map_or(Ok(()), |(cause, _)| Err(Error::transport(doing, cause)))
    }

    /// Lets others run: by a yield at first, and later by sleeping until a socket stirs.
    fn pause<'e>(
        &mut self,
        endpoint: &'e Endpoint,
        mut board: Board<'e>,
    ) -> (Board<'e>, Result<bool>) {
        let waited = self.watch.elapsed();
        if self.is_stirred && waited < SPIN {
            return (board, Ok(false));
        }
        let has_own_core = board.shared_yields == 0 && !self.call.crowded;
        if waited < BUSY_SPIN && has_own_core && self.way == Way::Lane {
            board.news |= board.lane.as_mut().is_some_and(Lane::spin);
            return (board, Ok(false));
        }
        if self.watch.patience().is_zero() {
            let reviewed = self.review(&mut board);
            return (board, reviewed.map(|()| false));
        }
        // Among ranks that take turns anyway, a small message comes sooner than a sleep would end.
        let takes_turns = self.call.crowded && !self.call.lockstep;
        if waited < SPIN && (board.crowded == 0 || takes_turns) {
            drop(board);
            thread::yield_now();
            let (away, mut board) = (self.watch.elapsed() - waited, endpoint.lock());
            board.shared_yields =
                if away < QUICK_YIELD { 0 } else { board.shared_yields.wrapping_add(1) };
            let is_shared = away > SLOW_YIELD || board.shared_yields % 16 == 15;
            board.crowded = if is_shared { SLEEPS_WHEN_CROWDED } else { 0 };
            return (board, Ok(false));
        }
        board.crowded = board.crowded.saturating_sub(1);
        let events = board.lane.as_mut().map(Lane::arm);
        let limit = match events {
            Some(None) if waited < SPIN => {
                drop(board);
                thread::yield_now();
                return (endpoint.lock(), Ok(false));
            }
            Some(None) => NAP,
            _ => self.watch.patience().min(interrupt::INTERVAL),
        };
        let bell = match board.spare_bells.pop().map_or_else(|| Bell::new().map(Arc::new), Ok) {
            Ok(bell) => bell,
            Err(error) => return (board, Err(Error::transport("waiting for other ranks", error))),
        };
        let links = self.needed().filter(|_| self.way == Way::Link).filter_map(|rank| {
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
        interests.extend(events.iter().flatten().map(|events| PollFd::new(events, PollFlags::IN)));
        poll(&mut interests, limit);
        let wanted = interrupt::check(self.watch.elapsed(), self.call.rank(), self.call);

        let mut board = endpoint.lock();
        let asleep = board.sleepers.len();
        board.sleepers.retain(|other| !Arc::ptr_eq(other, &bell));
        if board.sleepers.len() == asleep {
            bell.silence();
        }
        board.spare_bells.push(bell);
        (board, wanted.map(|()| false))
    }
}
