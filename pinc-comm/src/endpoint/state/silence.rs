//! Questions, and whose fault it is if they get no answer.

use std::net::IpAddr;
use std::time::Instant;

use super::{BASE, State, WireId};
use crate::Channel;
use crate::endpoint::control::Control;
use crate::endpoint::stall::Status;

/// How many other hosts a rank asks before it takes itself for cut off.
const PROBED_HOSTS: usize = 3;
/// The wait of a *probe*: a question over the base, to which any answer will do.
const NO_WAIT: u64 = 0;

impl State {
    fn is_recent(&self, time: Option<Instant>) -> bool {
        time.is_some_and(|it| it.elapsed() < self.waits.pace.answer_life())
    }

    pub(in crate::endpoint) fn ask(
        &mut self,
        rank: usize,
        wire: WireId,
        wait: u64,
        channel: Channel,
    ) {
        self.answers.entry((wait, rank)).or_default();
        // With no service thread, questions would pile up at a rank that computes.
        if self.has_service() || self.peer(rank).asked.is_none() {
            self.peer(rank).asked.get_or_insert_with(Instant::now);
            self.tell(rank, wire, &Control::Question { wait, channel });
        }
    }

    fn probe(&mut self, rank: usize) {
        self.peer(rank).probed.get_or_insert_with(Instant::now);
        self.tell(rank, BASE, &Control::Question { wait: NO_WAIT, channel: Channel::START_UP });
    }

    pub(super) fn note_answer(&mut self, from: usize, wait: u64, status: Status) {
        let (peer, now) = (self.peer(from), Instant::now());
        peer.heard = Some(now);
        if wait == NO_WAIT {
            (peer.probed, peer.proven) = (None, Some(now));
        } else {
            peer.asked = None;
        }
        self.answers.entry((wait, from)).and_modify(|slot| *slot = Some((status, now)));
    }

    /// Whether, by then, `rank` on another host had long left a question unanswered. A rank that is
    /// cut off finds its peers silent, just as they find it.
    pub(in crate::endpoint) fn was_deaf(&self, rank: usize, then: Instant) -> bool {
        let is_old = |asked: Instant| {
            then - asked >= self.waits.pace.answer_life()
                && !self.is_recent(self.peers[&rank].proven)
        };
        let asked = self.peers.get(&rank).and_then(|peer| peer.asked.or(peer.probed));
        self.other_host(rank).is_some() && asked.is_some_and(is_old)
    }

    /// Asks a rank on each of a few other hosts, and tells whether no host has been heard lately.
    /// With one other host, that would not show which of the two is cut off.
    pub(in crate::endpoint) fn probe_other_hosts(&mut self) -> bool {
        let mut hosts = Vec::new();
        for rank in (self.rank + 1..self.size).chain(0..self.rank) {
            let host = self.other_host(rank).filter(|host| !hosts.contains(host));
            if hosts.len() < PROBED_HOSTS && host.is_some() && self.departure(rank).is_none() {
                hosts.extend(host);
                self.probe(rank);
            }
        }
        let mut others = self.peers.iter().filter(|(rank, _)| self.other_host(**rank).is_some());
        hosts.len() > 1 && !others.any(|(_, peer)| self.is_recent(peer.heard))
    }

    /// For a peer that is silent on a wire whose ranks share queues: if it answers over the base, the
    /// rank on its host or on this one that does not.
    pub(in crate::endpoint) fn find_frozen(&mut self, silent: usize) -> Option<usize> {
        self.probe(silent);
        if !self.is_recent(self.peers[&silent].proven) {
            return None;
        }
        let hosts = [self.rank, silent].map(|rank| self.wires[BASE].host(rank));
        let is_near = |&rank: &usize| {
            rank != self.rank
                && self.departure(rank).is_none()
                && hosts.contains(&self.wires[BASE].host(rank))
        };
        let near = Vec::from_iter((0..self.size).filter(is_near));
        near.iter().for_each(|&rank| self.probe(rank));
        near.into_iter().find(|rank| {
            !self.is_recent(self.peers[rank].probed) && self.peers[rank].probed.is_some()
        })
    }

    fn other_host(&self, rank: usize) -> Option<IpAddr> {
        let host = |rank| self.wires[BASE].host(rank);
        host(rank).filter(|&other| !other.is_loopback() && Some(other) != host(self.rank))
    }
}
