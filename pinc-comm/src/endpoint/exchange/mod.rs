//! One exchange. The calling thread drives its own wires, so no hand-over adds latency.

mod diagnose;
mod pause;

use std::time::{Duration, Instant};

use super::registry;
use super::shared::Shared;
use super::stall::Watch;
use super::state::{BASE, Reading, State, WireId};
use crate::comm::{EAGER_BYTES, START_UP};
use crate::wire::{Frame, route};
use crate::{Buffer, Call, Error, ErrorKind, Expected, Message, Result};

/// Small sends queue up to this much for one peer before they wait.
const EAGER_BACKLOG: u64 = 4 << 20;
/// With no service thread, a message may move only while its sender is in a call. So a small send
/// waits this long before it is left behind.
const PATIENCE: Duration = Duration::from_millis(20);

/// A send that is not done.
struct Unsent {
    peer: usize,
    wire: WireId,
    /// It is done once this many bytes have been sent to the peer, or `slack` fewer.
    goal: u64,
    slack: u64,
}

struct Exchange<'a> {
    call: &'a Call<'a>,
    watch: Watch<'a>,
    receives: &'a [Expected],
    arrived: &'a mut [Option<Buffer>],
    unsent: Vec<Unsent>,
    /// The wires that it uses, as bits.
    wires: u8,
    /// Whether a wire had frames at the last look. Some hand over only a few at a time.
    has_news: bool,
    /// Since when this rank has asked other hosts, to learn whether it is cut off itself.
    doubting: Option<Instant>,
}

/// Fills `arrived`, which has a place for each of `receives`.
pub(super) fn run(
    shared: &Shared,
    call: &Call<'_>,
    sends: &mut dyn Iterator<Item = Message>,
    (receives, arrived): (&[Expected], &mut [Option<Buffer>]),
) -> Result<()> {
    if shared.is_inherited() || shared.is_reentered() {
        let who = if shared.is_inherited() { "a forked child" } else { "a handler within a call" };
        return Err(Error::invalid(format!("{who} cannot take part in {call}")));
    }
    let mut state = shared.lock();
    let watch = Watch::start(&mut state.waits, call);
    let (unsent, wires, has_news, doubting) = Default::default();
    let mut exchange =
        Exchange { call, watch, receives, arrived, unsent, wires, has_news, doubting };
    let mut done = exchange.post(&mut state, sends).and_then(|()| exchange.advance(&mut state));
    while let Ok(false) = done {
        let paused;
        (state, paused) = exchange.pause(shared, state);
        done = paused.and_then(|()| exchange.advance(&mut state));
    }

    let id = exchange.watch.id;
    if !state.answers.is_empty() {
        state.answers.retain(|(wait, _), _| *wait != id);
    }
    exchange.watch.stop(&mut state.waits);
    state.needs_service |= state.is_sending();
    if let Err(error) = &done {
        state.failure = state.failure.or((call.name != START_UP).then_some(error.kind()));
        state.failed_call = call.tag.is_none().then_some((call.channel, call.number));
    }
    drop(state);
    registry::keep_alive(shared);
    done.map(drop)
}

/// Checks a frame against what `call` expects.
fn check_arrival(call: &Call<'_>, expected: &Expected, frame: &Frame) -> Result<()> {
    let (me, peer, len) = (call.rank(), expected.peer, frame.payload.len());
    let message = if call.tag.is_none() && !frame.head.is_named(call.name) {
        format!("rank {me} is in {call}, but rank {peer} is in `{}`", frame.head.name())
    } else if len != expected.len {
        format!("rank {me} expected {} bytes in {call}, but rank {peer} sent {len}", expected.len)
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Mismatch, message))
}

impl Exchange<'_> {
    fn check_open(&self, state: &State) -> Result<()> {
        let closed =
            || Error::invalid(format!("{} comes after this rank has left the job", self.call));
        if state.wires.is_empty() { Err(closed()) } else { Ok(()) }
    }

    fn post(&mut self, state: &mut State, sends: &mut dyn Iterator<Item = Message>) -> Result<()> {
        self.check_open(state)?;
        let (channel, mut lost) = (self.call.channel, Vec::new());
        for Message { peer, data } in sends {
            let wire = state.wire_to(peer, channel);
            // The kernel sends what a killed rank has left in a socket, but no one drives other wires.
            let is_socket = wire == BASE && state.has_service();
            let may_lag = data.len() <= EAGER_BYTES && (is_socket || self.call.tag.is_some());
            match state.post(peer, wire, Frame::data(self.call, data)) {
                Some(counts) if counts.sent >= counts.queued || self.call.is_granted => {}
                Some(counts) => {
                    let slack = if may_lag { EAGER_BACKLOG } else { 0 };
                    self.unsent.push(Unsent { peer, wire, goal: counts.queued, slack });
                    self.wires |= 1 << wire;
                    state.needs_service |= may_lag && is_socket;
                }
                None => lost.push(Unsent { peer, wire, goal: u64::MAX, slack: 0 }),
            }
        }
        self.receives.iter().for_each(|it| self.wires |= 1 << state.wire_to(it.peer, channel));
        // Only now, so that a peer that is lost keeps nothing from the others.
        lost.iter().try_for_each(|it| self.check_peer(state, it.peer))?;
        self.unsent.append(&mut lost);
        Ok(())
    }

    fn awaited(&self) -> impl Iterator<Item = usize> {
        let receives = self.receives.iter().zip(&*self.arrived);
        receives.filter(|(_, data)| data.is_none()).map(|(expected, _)| expected.peer)
    }

    fn needed(&self) -> impl Iterator<Item = usize> {
        self.awaited().chain(self.unsent.iter().map(|it| it.peer))
    }

    fn used_wires(&self) -> impl Iterator<Item = WireId> + use<> {
        let wires = self.wires;
        (0..(u8::BITS - wires.leading_zeros()) as usize).filter(move |wire| wires >> wire & 1 != 0)
    }

    /// Takes the frames that have come, and tells whether all have.
    #[inline]
    fn collect(&mut self, state: &mut State) -> Result<bool> {
        let route = route(self.call);
        for (expected, slot) in
            self.receives.iter().zip(&mut *self.arrived).filter(|it| it.1.is_none())
        {
            let frame = state.inbox.take(expected.peer, route).or_else(|| {
                let wire = state.wire_to(expected.peer, self.call.channel);
                state.read(expected.peer, wire, Reading::Until(route));
                state.inbox.take(expected.peer, route)
            });
            if let Some(frame) = frame {
                check_arrival(self.call, expected, &frame)?;
                *slot = Some(frame.payload);
            }
        }
        Ok(self.awaited().next().is_none())
    }

    /// Moves what can be moved, and tells whether the exchange is complete.
    fn advance(&mut self, state: &mut State) -> Result<bool> {
        self.check_open(state)?;
        // What is there already is taken first, as a look at all peers would delay it.
        if self.unsent.is_empty() && self.collect(state)? {
            return Ok(true);
        }
        self.has_news = self.used_wires().fold(false, |moved, wire| state.drive(wire) | moved);
        if !self.unsent.is_empty() {
            let may_lag = state.has_service() || self.watch.elapsed() >= PATIENCE;
            self.unsent.retain(|&Unsent { peer, wire, goal, slack }| {
                let is_done = |state: &mut State| {
                    state.wires[wire].flush(peer).sent + if may_lag { slack } else { 0 } >= goal
                };
                state.has_news |= wire == BASE;
                // The peer may be stuck sending to this rank, just as this rank is to it.
                !is_done(state) && {
                    state.read(peer, wire, Reading::All);
                    !is_done(state)
                }
            });
        }
        if self.collect(state)? && self.unsent.is_empty() {
            return Ok(true);
        }
        self.check_peers(state).map(|()| false)
    }
}
