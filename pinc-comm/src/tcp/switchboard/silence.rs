//! Whose fault a silence is. A rank that is cut off finds its peers silent, just as they find it.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::{Switchboard, Way};
use crate::Channel;
use crate::tcp::frame::Notice;

/// An older answer comes from a rank that has since frozen, or been cut off.
pub(in crate::tcp) const ANSWER_LIFE: Duration = Duration::from_millis(1500);
/// How many other hosts a rank asks before it takes itself for cut off.
const PROBED_HOSTS: usize = 3;
/// A question that belongs to no wait. Any answer will do.
const PROBE: (u64, Channel) = (0, Channel::START_UP);

impl Switchboard {
    pub(in crate::tcp) fn ask(&mut self, rank: usize, way: Way, (wait, channel): (u64, Channel)) {
        self.peer(rank).asked.get_or_insert_with(Instant::now);
        self.notify(rank, way, &Notice::Question { wait, channel });
    }

    /// Whether, by then, `rank` on another host had long left a question unanswered.
    pub(in crate::tcp) fn was_deaf(&self, rank: usize, then: Instant) -> bool {
        let asked = self.peers.get(&rank).and_then(|peer| peer.asked);
        self.other_host(rank).is_some() && asked.is_some_and(|it| then - it >= ANSWER_LIFE)
    }

    /// Asks a rank on each of a few other hosts, and tells whether no host has been heard lately.
    /// With one other host, that would not show which of the two is cut off.
    pub(in crate::tcp) fn probe_other_hosts(&mut self) -> bool {
        let (mut hosts, size) = (Vec::new(), self.addresses.len());
        for rank in (self.rank + 1..size).chain(0..self.rank) {
            let host = self.other_host(rank).filter(|host| !hosts.contains(host));
            if hosts.len() < PROBED_HOSTS && host.is_some() && !self.has_left(rank) {
                hosts.extend(host);
                self.ask(rank, Way::Link, PROBE);
            }
        }
        let mut others = self.peers.iter().filter(|(rank, _)| self.other_host(**rank).is_some());
        let is_recent = |heard: Instant| heard.elapsed() < ANSWER_LIFE;
        hosts.len() > 1 && !others.any(|(_, peer)| peer.heard.is_some_and(is_recent))
    }

    fn other_host(&self, rank: usize) -> Option<IpAddr> {
        let ip = |rank: usize| self.addresses[rank].map(|address| address.ip());
        ip(rank).filter(|&other| !other.is_loopback() && Some(other) != ip(self.rank))
    }
}
