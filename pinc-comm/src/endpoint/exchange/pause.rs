//! How an exchange waits: it spins, then yields, and then sleeps until a wire has news.

use std::thread;
use std::time::Duration;

use super::Exchange;
use crate::endpoint::shared::{Guard, Shared};
use crate::endpoint::state::State;
use crate::os::{Waker, poll};
use crate::{Error, Result, interrupt};

/// Waking a thread costs about as much as a round of a transfer, so a wait first keeps its core.
const YIELDING: Duration = Duration::from_millis(1);
/// The same for a library that cannot wake a thread, and moves large messages only while it is called.
const POLLING: Duration = Duration::from_millis(100);
/// On a quick wire, even a yield costs as much as a small message. A rank whose last one was quick
/// has its core to itself, and first waits without.
const SPINNING: Duration = Duration::from_micros(20);
const QUICK_YIELD: Duration = Duration::from_micros(2);
/// A yield this slow, or many in a row that are not quick, mean that the core is shared. The next
/// few waits then sleep, which frees the core, and lets the scheduler wake the rank on an idle one.
const SLOW_YIELD: Duration = Duration::from_micros(50);
const SLEEPS_WHEN_CROWDED: u8 = 4;
/// A yield this slow has given a whole time slice to a program that computes. Each further yield
/// would too, while a sleeper gets the core back as soon as it is woken.
const TIME_SLICE: Duration = Duration::from_millis(1);
const SLEEPS_BESIDE_COMPUTING: u8 = 64;
/// How long to sleep when a wire cannot promise to wake this thread.
const NAP: Duration = Duration::from_micros(100);

impl Exchange<'_> {
    pub(super) fn pause<'e>(
        &mut self,
        shared: &'e Shared,
        mut state: Guard<'e>,
    ) -> (Guard<'e>, Result<()>) {
        let waited = self.watch.elapsed();
        if self.watch.is_due(waited) {
            let reviewed = self.review(&mut state);
            return (state, reviewed);
        }
        let has_own_core = state.shared_yields == 0 && !self.call.crowded;
        if (self.has_news && waited < YIELDING)
            || (waited < SPINNING && has_own_core && self.spin(&mut state))
        {
            return (state, Ok(()));
        }
        if self.has_news {
            drop(state);
            let wanted = self.check_interrupt();
            return (shared.lock(), wanted);
        }
        // Among ranks that take turns anyway, a small message comes sooner than a sleep would end.
        let takes_turns =
            self.call.crowded && !self.call.lockstep && state.crowded <= SLEEPS_WHEN_CROWDED;
        if waited < YIELDING && (state.crowded == 0 || takes_turns) {
            drop(state);
            thread::yield_now();
            let (away, mut state) = (self.watch.elapsed() - waited, shared.lock());
            state.shared_yields =
                if away < QUICK_YIELD { 0 } else { state.shared_yields.wrapping_add(1) };
            let is_shared = away > SLOW_YIELD || state.shared_yields % 16 == 15;
            state.crowded = match is_shared {
                true if away > TIME_SLICE => SLEEPS_BESIDE_COMPUTING,
                true => SLEEPS_WHEN_CROWDED,
                false => 0,
            };
            return (state, Ok(()));
        }
        state.crowded = state.crowded.saturating_sub(1);
        self.sleep(shared, state, waited)
    }

    fn spin(&self, state: &mut State) -> bool {
        let Some(rank) = self.needed().next().filter(|&rank| rank != state.rank) else {
            return false;
        };
        let wire = state.wire_to(rank, self.call.channel);
        state.wires[wire].spin(rank)
    }

    fn check_interrupt(&self) -> Result<()> {
        interrupt::check(self.watch.elapsed(), self.call.rank(), self.call)
    }

    fn sleep<'e>(
        &self,
        shared: &'e Shared,
        mut state: Guard<'e>,
        waited: Duration,
    ) -> (Guard<'e>, Result<()>) {
        let (mut interests, mut is_armed) = (Vec::new(), true);
        for wire in self.used_wires() {
            let is_here = |&rank: &usize| state.wire_to(rank, self.call.channel) == wire;
            let peers = Vec::from_iter(self.needed().filter(is_here));
            is_armed &= state.wires[wire].arm(&peers, &mut interests);
        }
        if !is_armed && waited < if state.has_service() { YIELDING } else { POLLING } {
            drop(state);
            thread::yield_now();
            return (shared.lock(), Ok(()));
        }
        let waker = match state.spare_wakers.pop().map_or_else(Waker::new, Ok) {
            Ok(waker) => waker,
            Err(error) => return (state, Err(Error::transport("waiting for other ranks", error))),
        };
        state.wake_sleepers();
        state.sleepers.push(waker.clone());
        drop(state);

        interests.push(waker.interest());
        poll(
            &mut interests,
            if is_armed { self.watch.patience().min(interrupt::INTERVAL) } else { NAP },
        );
        let wanted = self.check_interrupt();

        let mut state = shared.lock();
        let asleep = state.sleepers.len();
        state.sleepers.retain(|other| *other != waker);
        if state.sleepers.len() == asleep {
            waker.reset();
        }
        state.spare_wakers.push(waker);
        (state, wanted)
    }
}
