//! Leaving the job, so that an exit is not taken for a death and nothing sent is lost.

use std::thread;
use std::time::{Duration, Instant};

use super::shared::Shared;
use super::state::{BASE, State};
use crate::log::{Level, log};
use crate::{ErrorKind, launch};

/// How long a rank that has failed waits for its last words to reach one more peer. To a peer that
/// has not got them, its exit looks like a death.
pub(super) const HASTE: Duration = Duration::from_secs(1);
/// Launchers report the first rank to exit. A rank that has only lost another stays this long, so
/// that the one at fault, which said goodbye before it exited, is the first. It still listens, so
/// a rank that was just about to link to it hears the cause.
const PRECEDENCE: Duration = Duration::from_millis(250);
/// A peer that gives no receipt for this long may be gone, which only a link shows.
const RECEIPT_DELAY: Duration = Duration::from_millis(300);

/// For an endpoint with a service thread: says goodbye, and waits until all that was sent has arrived.
pub(super) fn leave(shared: &Shared) {
    let mut state = shared.lock();
    if state.goodbye.is_some() {
        return;
    }
    state.begin_to_leave();
    let (started, rank, failure) = (Instant::now(), state.rank, state.failure);
    let is_hasty = failure.is_some() || thread::panicking();
    let limit = launch::timeout().unwrap_or(HASTE).max(HASTE);
    drop(state);

    let close = |state: &mut State| {
        state.wires.clear();
        state.needs_service = true;
    };
    let (mut waiting_for, mut since) = (Vec::new(), started);
    let is_done = || {
        let mut state = shared.lock();
        let undelivered = last_words(&mut state);
        if undelivered != waiting_for {
            (waiting_for, since) = (undelivered.clone(), Instant::now());
        }
        let is_in_vain = is_hasty && since.elapsed() >= HASTE;
        if started.elapsed() >= RECEIPT_DELAY {
            undelivered.iter().for_each(|&rank| state.wires[BASE].watch(rank));
        }
        let may_go = failure != Some(ErrorKind::RankLost) || started.elapsed() >= PRECEDENCE;
        (is_in_vain || undelivered.is_empty() && may_go).then(|| close(&mut state)).is_some()
    };
    if !wait_until(limit, is_done) {
        close(&mut shared.lock());
    }
    let [asked, failed, left] = shared.lock().sent;
    let counts = format_args!(
        "control messages: {asked} about waits, {failed} about failures, {left} to leave"
    );
    log(Level::Debug, rank, counts);
}

/// For an endpoint with none: takes a step towards leaving, and tells whether it has left. That is
/// once all peers have said goodbye too, so that no message is on its way when the wire is closed.
pub(super) fn retire(state: &mut State) -> bool {
    state.begin_to_leave();
    let is_done = last_words(state).is_empty() && !state.is_sending();
    if is_done {
        state.wires.clear();
    }
    is_done
}

/// Says goodbye to all peers, and gives those that may not have everything yet.
fn last_words(state: &mut State) -> Vec<usize> {
    state.drain();
    state.goodbye.clone().iter().for_each(|goodbye| state.say_goodbye(goodbye));
    state.undelivered()
}

pub(super) fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !done() {
        if started.elapsed() >= limit {
            return false;
        }
        thread::sleep((started.elapsed() / 8).min(Duration::from_millis(50)));
    }
    true
}
