//! The thread that works while the program computes: it opens links, sends what was queued,
//! notices peers that go, and answers those that ask.
//!
//! Incoming data does not wake it, so it costs a transfer nothing. It looks ten times a second.

use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use super::shared::Shared;
use super::state::{BASE, Reading};
use crate::os::{Interest, Waker, poll};

const TICK: Duration = Duration::from_millis(100);
/// How often it looks while a wire has sends under way.
const BUSY_TICK: Duration = Duration::from_millis(1);

pub(super) fn run(shared: &Shared, waker: &Waker) {
    let (mut next_tick, mut interests) = (Instant::now() + TICK, Vec::<Interest>::new());
    loop {
        let mut state = shared.lock();
        if state.wires.is_empty() {
            return;
        }
        for Interest { peer, events, .. } in interests.drain(..).filter(|it| !it.events.is_empty())
        {
            let Some(rank) = peer else { continue };
            let has_ended = events.intersects(PollFlags::RDHUP | PollFlags::HUP | PollFlags::ERR);
            state.read(rank, BASE, if has_ended { Reading::All } else { Reading::WithinBudget });
            state.wires[BASE].flush(rank);
            state.has_news |= events.contains(PollFlags::OUT);
        }
        state.drain();

        let now = Instant::now();
        let (is_tick, limit) = (now >= next_tick, next_tick.saturating_duration_since(now));
        next_tick = if is_tick { now + TICK } else { next_tick };
        // What is queued from here on wakes this thread again.
        state.needs_service = false;
        state.wires[BASE].take_service_request();
        let has_new_links = state.wires[BASE].serve(is_tick, &mut interests);
        state.has_news |= has_new_links;
        state.drive(BASE);
        state.spread_news();
        if let Some(goodbye) = state.goodbye.clone() {
            state.say_goodbye(&goodbye);
        }
        let limit = limit.min(if state.is_sending() { BUSY_TICK } else { TICK });
        drop(state);

        interests.push(waker.interest());
        poll(&mut interests, limit);
        waker.reset();
    }
}
