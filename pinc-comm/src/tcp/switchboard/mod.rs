//! What one rank knows of its peers: links, queued frames, departures.
//!
//! Nothing here blocks. Whichever thread holds the lock moves frames for everyone, and sorts
//! what arrives into inboxes.

mod notices;
mod silence;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

pub(super) use self::silence::ANSWER_LIFE;
use super::frame::{Frame, Head, Notice, Route};
use super::inbox::Inbox;
use super::link::{Link, Outbox};
use super::socket::{Bell, Socket};
use crate::stall::{Answer, Farewell, Ledger};
use crate::ucx::Lane;
use crate::{Channel, Error, ErrorKind};

/// Data that no call has asked for is read only up to this much. Beyond it, TCP holds the
/// senders back.
const UNCLAIMED_BYTES: usize = 4 << 20;

#[derive(Debug, Default)]
pub(super) struct Peer {
    pub(super) link: Option<Link>,
    pub(super) outbox: Outbox,
    /// How it left, and since when that is known.
    pub(super) left: Option<(Farewell, Instant)>,
    /// When it last asked or answered.
    heard: Option<Instant>,
    /// When it was asked the first question that it has not answered.
    asked: Option<Instant>,
    has_goodbye: bool,
    questions: VecDeque<(Channel, u64)>,
}

/// What carries a frame. Frames are in order within one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Link,
    Lane,
}

/// How far to read a peer's frames.
#[derive(Clone, Copy, Debug)]
pub(super) enum Reading {
    /// Until a frame of this route has come.
    Until(Route),
    /// While there is room for data that nobody waits for.
    WithinBudget,
    All,
}

#[derive(Debug, Default)]
pub(super) struct Switchboard {
    pub(super) rank: usize,
    pub(super) addresses: Vec<Option<SocketAddr>>,
    /// Only the ranks that this one has had to do with.
    pub(super) peers: BTreeMap<usize, Peer>,
    pub(super) lane: Option<Lane>,
    /// Peers that need a link and have none.
    pub(super) wanted: BTreeSet<usize>,
    pub(super) inbox: Inbox,
    pub(super) ledger: Ledger,
    /// By wait and peer; an entry is made when the question is asked.
    pub(super) answers: BTreeMap<(u64, usize), Option<(Answer, Instant)>>,
    pub(super) deaths: BTreeMap<usize, Instant>,
    pub(super) breakdown: Option<Error>,
    /// Threads asleep in a call, and bells to spare.
    pub(super) sleepers: Vec<Arc<Bell>>,
    pub(super) spare_bells: Vec<Arc<Bell>>,
    /// Whether sleepers have something new to look at, and whether the service thread has.
    pub(super) news: bool,
    pub(super) chores: bool,
    /// How many more waits go straight to sleep, because the core was found to be shared.
    pub(super) crowded: u8,
    /// How many yields in a row have found another thread that wanted the core.
    pub(super) shared_yields: u32,
    /// The first failure of an exchange, if there has been one.
    pub(super) failure: Option<ErrorKind>,
    /// Set once this rank is leaving, and once it has left.
    pub(super) farewell: Option<Farewell>,
    pub(super) closed: bool,
}

impl Switchboard {
    pub(super) fn new(rank: usize, size: usize) -> Self {
        Self { rank, addresses: vec![None; size], ..Self::default() }
    }

    pub(super) fn peer(&mut self, rank: usize) -> &mut Peer {
        self.peers.entry(rank).or_default()
    }

    pub(super) fn wake_sleepers(&mut self) {
        if std::mem::take(&mut self.news) {
            self.sleepers.drain(..).for_each(|bell| bell.ring());
        }
    }

    /// Asks the service thread for a link, if there is none.
    pub(super) fn want(&mut self, rank: usize) {
        let peer = self.peer(rank);
        if peer.link.is_none() && peer.left.is_none() {
            self.chores |= self.wanted.insert(rank);
        }
    }

    pub(super) fn attach(&mut self, rank: usize, socket: Socket) {
        self.wanted.remove(&rank);
        self.peer(rank).link = Some(Link::new(socket));
        self.news = true;
        for dead in Vec::from_iter(self.deaths.keys().copied()) {
            self.peer(rank).outbox.push(Notice::Death(dead).frame());
        }
        self.flush(rank);
        self.say_goodbye(rank, Way::Link);
    }

    /// The way of a channel's data, and of the notices about it. Start-up is what opens the lane.
    pub(super) fn way(&self, channel: Channel) -> Way {
        if self.lane.is_some() && channel != Channel::START_UP { Way::Lane } else { Way::Link }
    }

    pub(super) fn has_left(&self, rank: usize) -> bool {
        self.peers.get(&rank).is_some_and(|peer| peer.left.is_some())
    }

    /// The bytes ever queued for `rank`, and those of them that are gone.
    pub(super) fn tally(&self, rank: usize, way: Way) -> (u64, u64) {
        match (&self.lane, way) {
            (Some(lane), Way::Lane) => lane.tally(rank),
            _ => self.peers.get(&rank).map_or((0, 0), |it| (it.outbox.queued, it.outbox.sent)),
        }
    }

    /// Whether the lane has sends under way. They move only while someone drives it.
    pub(super) fn lane_is_busy(&self) -> bool {
        self.lane.as_ref().is_some_and(|lane| lane.sending().any(|rank| !self.has_left(rank)))
    }

    /// Moves the lane's frames, for everyone, and tells whether there were any.
    pub(super) fn drive(&mut self) -> bool {
        let moved = self.lane.as_mut().is_some_and(Lane::progress);
        self.news |= moved;
        let mut least = 0;
        while let Some(rank) = self.lane.as_ref().and_then(|lane| lane.next_arriving(least)) {
            self.read(rank, Way::Lane, Reading::WithinBudget);
            least = rank + 1;
        }
        moved
    }

    /// The same until there are none, or another thread may want its turn.
    pub(super) fn drain(&mut self) {
        let _ = (0..256).all(|_| self.drive());
    }

    /// Sends what can be sent now, and queues the rest.
    pub(super) fn post(&mut self, rank: usize, way: Way, frame: Frame) {
        if rank == self.rank {
            return self.deliver(rank, frame);
        }
        if self.has_left(rank) {
            return;
        }
        if let (Some(lane), Way::Lane) = (&mut self.lane, way) {
            return lane.post(rank, frame);
        }
        self.peer(rank).outbox.push(frame);
        self.want(rank);
        self.flush(rank);
    }

    /// Posts a notice, leaving any backlog to the service thread.
    pub(super) fn notify(&mut self, rank: usize, way: Way, notice: &Notice) {
        self.post(rank, way, notice.frame());
        let (queued, sent) = self.tally(rank, way);
        self.chores |= sent < queued;
    }

    pub(super) fn flush(&mut self, rank: usize) {
        let Peer { link: Some(link), outbox, .. } = self.peer(rank) else { return };
        let before = outbox.sent;
        let result = outbox.flush(&link.socket);
        let moved = outbox.sent != before;
        self.news |= moved;
        if let Err(error) = result {
            // Its last words, and perhaps a goodbye, may still be unread.
            self.read(rank, Way::Link, Reading::All);
            self.lose(rank, &error);
        }
    }

    pub(super) fn read(&mut self, rank: usize, way: Way, reading: Reading) {
        let is_arriving = |lane: &Lane| lane.next_arriving(rank) == Some(rank);
        while way == Way::Link || self.lane.as_ref().is_some_and(is_arriving) {
            let admit = |head: &Head| {
                !matches!(reading, Reading::WithinBudget)
                    || head.is_notice()
                    || self.inbox.bytes + head.len() <= UNCLAIMED_BYTES
                    || self.farewell.is_some()
                    || self.ledger.abort_cause(head.route().0).is_some()
            };
            let link = self.peers.get_mut(&rank).and_then(|peer| peer.link.as_mut());
            let next = match way {
                Way::Link => link.map_or(Ok(None), |link| link.read(admit)),
                Way::Lane => Ok(self.lane.as_mut().and_then(|lane| lane.read(rank, admit))),
            };
            match next {
                Ok(Some(frame)) if frame.head.is_notice() => self.heed(rank, way, &frame),
                Ok(Some(frame)) => {
                    let route = frame.head.route();
                    self.deliver(rank, frame);
                    if matches!(reading, Reading::Until(wanted) if wanted == route) {
                        break;
                    }
                }
                Ok(None) => break,
                Err(error) => self.lose(rank, &error),
            }
        }
    }

    fn deliver(&mut self, from: usize, frame: Frame) {
        let route = frame.head.route();
        if self.farewell.is_none() && self.ledger.abort_cause(route.0).is_none() {
            self.inbox.put(from, frame);
            self.news = true;
        }
    }
}
