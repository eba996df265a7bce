//! Whether an exchange can still end well, and who is to blame if not.

use std::time::{Duration, Instant};

use super::Exchange;
use crate::comm::START_UP;
use crate::endpoint::control::{Departure, death};
use crate::endpoint::stall::{Report, Status};
use crate::endpoint::state::{BASE, Progress, State};
use crate::wire::route;
use crate::{Error, ErrorKind, Result};

/// A rank that is killed right after its last call has done its part. So word of a failure elsewhere
/// ends only those waits that go on for this much longer.
const GRACE: Duration = Duration::from_secs(1);
/// The last words of a rank that is cut off end a wait after this long, if its deadline has not.
const LAST_WORDS: Duration = Duration::from_secs(3);
/// A peer that is silent for this long may be gone, which only the base shows. Word of why a
/// peer is gone gets as long to arrive.
const SUSPICION: Duration = Duration::from_millis(300);

impl Exchange<'_> {
    /// Fails if a peer that is still needed has aborted the channel, or has left.
    pub(super) fn check_peers(&self, state: &mut State) -> Result<()> {
        if state.peers.is_empty() && state.heard_aborts.is_empty() {
            return Ok(());
        }
        for rank in self.awaited() {
            // Reading another peer's frames may just have brought this one's.
            let has_come = |state: &State| state.inbox.has(rank, route(self.call));
            self.check_peer(state, rank)
                .or_else(|error| has_come(state).then_some(()).ok_or(error))?;
        }
        for rank in self.unsent.iter().map(|it| it.peer) {
            let abort = state.heard_aborts.get(&(self.call.channel, rank)).map(|(_, when)| *when);
            let departure = state.departure(rank).map(|(_, when)| *when);
            let is_hopeless = match state.progress {
                // A service thread takes what is sent on an aborted channel.
                Progress::Service => departure.is_some(),
                Progress::Threads => abort.or(departure).is_some(),
                // The peer may have been quicker to finish than this rank's library is to say so.
                _ => abort.or(departure).is_some_and(|when| when.elapsed() >= GRACE),
            };
            if is_hopeless {
                self.check_peer(state, rank)?;
            }
        }
        Ok(())
    }

    pub(super) fn check_peer(&self, state: &mut State, rank: usize) -> Result<()> {
        let abort = state.heard_aborts.get(&(self.call.channel, rank));
        let abort = abort.map(|(abort, when)| (abort.cause.clone(), *when));
        let Some((error, since)) = abort.or_else(|| self.blame(state, rank)) else { return Ok(()) };
        // A rank that hears nothing may still be heard, and takes healthy ranks for frozen.
        if error.kind() == ErrorKind::Timeout && state.was_deaf(rank, since) {
            let silence = || self.watch.time_out(&[Report { peer: rank, status: None }]);
            return if since.elapsed() >= LAST_WORDS { Err(silence()) } else { Ok(()) };
        }
        Err(error)
    }

    /// Why `rank` has left, if it has, and since when that is known. A death is preferred to a
    /// departure, which may well be its consequence.
    fn blame(&self, state: &mut State, rank: usize) -> Option<(Error, Instant)> {
        let (goodbye, since) = state.departure(rank)?.clone();
        let is_gone = goodbye.how == Departure::Gone;
        let deaths = state.deaths.iter().filter(|(dead, _)| self.involves(**dead));
        // The last words of a rank that is gone went to others, who may have passed them on.
        let mut goodbyes = state.peers.values().filter_map(|peer| peer.left.as_ref());
        let passed_on = goodbyes.find_map(|(other, _)| other.cause(self.call.channel));
        let error = match (deaths.min_by_key(|(_, when)| **when), passed_on) {
            (Some((&dead, _)), _) if dead != rank || is_gone => death(dead, self.call),
            (_, Some(cause)) if is_gone => cause.clone(),
            _ if is_gone && since.elapsed() < SUSPICION => return None,
            _ if is_gone && self.call.name == START_UP => {
                // A rank that dies before it has a link is missed only by those that dial it.
                state.note_death(rank);
                death(rank, self.call)
            }
            _ => goodbye.error(rank, self.call),
        };
        Some((error, since))
    }

    fn involves(&self, rank: usize) -> bool {
        self.call.tag.is_none() && self.call.members.contains(&rank)
    }

    /// Fails if the call is known to have failed elsewhere.
    fn check_members(&self, state: &State) -> Result<()> {
        let is_old = |when: &Instant| when.elapsed().min(self.watch.elapsed()) >= GRACE;
        if let Some((&dead, _)) =
            state.deaths.iter().find(|it| is_old(it.1) && self.involves(*it.0))
        {
            return Err(death(dead, self.call));
        }
        // With no service thread, the rank that this one waits for may never hear its question.
        let (channel, is_collective) = (self.call.channel, self.call.tag.is_none());
        let mut aborts =
            state.heard_aborts.range((channel, 0)..=(channel, usize::MAX)).map(|it| it.1);
        let is_due = |number| is_collective && !state.has_service() && number <= self.call.number;
        let failure =
            aborts.find(|(abort, when)| abort.failed_call.is_some_and(is_due) && is_old(when));
        failure.map_or(Ok(()), |(abort, _)| Err(abort.cause.clone()))
    }

    /// Weighs the last answers of the peers, and asks them again.
    pub(super) fn review(&mut self, state: &mut State) -> Result<()> {
        self.check_members(state)?;
        let (wait, channel) = (self.watch.id, self.call.channel);
        let peers =
            self.needed().map(|peer| self.report(state, peer)).collect::<Result<Vec<_>>>()?;
        if peers.iter().any(|it| it.status.is_none()) && self.watch.is_long() {
            let since = *self.doubting.get_or_insert_with(Instant::now);
            self.watch.is_cut_off =
                state.probe_other_hosts() && since.elapsed() >= state.waits.pace.answer_life();
        } else {
            (self.doubting, self.watch.is_cut_off) = (None, false);
        }
        self.watch.review(&mut state.waits, &peers).map_err(|(error, other)| {
            state.failed_call = self.call.tag.is_none().then_some((channel, self.call.number));
            other.into_iter().for_each(|other| state.abort(other, &error));
            error
        })?;
        for rank in self.awaited().filter(|&rank| rank != self.call.rank()) {
            state.ask(rank, state.wire_to(rank, channel), wait, channel);
        }
        Ok(())
    }

    fn report(&self, state: &mut State, peer: usize) -> Result<Report> {
        let (me, call) = (self.call.rank(), self.call);
        let answer = state.answers.get(&(self.watch.id, peer)).and_then(Option::as_ref);
        let mut status = answer
            .filter(|it| it.1.elapsed() < state.waits.pace.answer_life())
            .map(|it| it.0.clone());
        if status.is_some() || peer == me {
            return Ok(Report { peer, status });
        }
        let wire = state.wire_to(peer, call.channel);
        state.wires[wire].watch(peer);
        if self.watch.elapsed() >= SUSPICION {
            state.wires[BASE].watch(peer);
        }
        if state.wires[wire].shares_queues() && self.watch.is_long() {
            status = state.find_frozen(peer).map(|frozen| Status::held_up(peer, frozen));
        }
        match state.peers.get(&peer).and_then(|it| it.failure.as_ref()) {
            Some((cause, since)) if since.elapsed() >= 2 * GRACE => Err(Error::transport(
                format_args!("rank {me} cannot reach rank {peer} in {call}"),
                cause,
            )),
            _ => Ok(Report { peer, status }),
        }
    }
}
