//! What one rank knows of its peers, and the wires to them.
//!
//! Nothing here blocks. Whichever thread holds the lock moves frames for everyone, and sorts what
//! arrives into the inbox.

mod failure;
mod silence;

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use super::control::{Abort, Control, Goodbye};
use super::inbox::Inbox;
use super::stall::{Status, Waits};
use crate::os::Waker;
use crate::wire::{Frame, Head, Route, SendCounts, Wire};
use crate::{Channel, Error, ErrorKind};

/// Data that no call has asked for is read only up to this much. Beyond it, the wires hold the
/// senders back.
const UNCLAIMED_BYTES: usize = 4 << 20;

/// A wire's place in [`State::wires`]. Frames are in order within one wire.
pub(super) type WireId = usize;
/// The wire that reaches all ranks, and tells of their deaths.
pub(super) const BASE: WireId = 0;

/// Who moves frames while the program computes, and which threads may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// A service thread does.
    Service,
    /// No one does, and the other ranks are threads of this process.
    Threads,
    /// Any thread may, when it makes a call.
    AnyThread,
    /// Only a thread that makes a call on the same library may.
    OwnCalls,
}

#[derive(Debug, Default)]
pub(super) struct Peer {
    /// How it left, and since when that is known.
    pub(super) left: Option<(Goodbye, Instant)>,
    /// Why a wire beside the base has given it up, and since when.
    pub(super) failure: Option<(Error, Instant)>,
    /// When it last asked or answered.
    heard: Option<Instant>,
    /// When it was asked the first question that it has not answered.
    asked: Option<Instant>,
    /// The same for a probe over the base, and when one was last answered.
    probed: Option<Instant>,
    proven: Option<Instant>,
    pub(super) has_goodbye: bool,
    /// How many of the [`State::news`] it has been told.
    told: usize,
    /// The channels that it has lately asked about.
    questions: VecDeque<Channel>,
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

#[derive(Debug)]
pub(super) struct State {
    pub(super) rank: usize,
    pub(super) size: usize,
    pub(super) progress: Progress,
    /// The base, and then ever better ones. There are none once this rank has left.
    pub(super) wires: Vec<Box<dyn Wire>>,
    /// Only the ranks that there is something to say of.
    pub(super) peers: BTreeMap<usize, Peer>,
    /// This rank's neighbours in the bootstrap's tree, once they are known.
    pub(super) tree: Option<Vec<usize>>,
    pub(super) inbox: Inbox,
    pub(super) waits: Waits,
    /// By wait and peer; an entry is made when the question is asked.
    pub(super) answers: BTreeMap<(u64, usize), Option<(Status, Instant)>>,
    /// This rank's aborts, the latest first.
    aborts: VecDeque<Abort>,
    /// Those of its peers, by channel and peer.
    pub(super) heard_aborts: BTreeMap<(Channel, usize), (Abort, Instant)>,
    /// The last collective call that has failed here.
    pub(super) failed_call: Option<(Channel, u64)>,
    pub(super) deaths: BTreeMap<usize, Instant>,
    pub(super) breakdown: Option<Error>,
    /// Those two, as they are passed on.
    news: Vec<Control>,
    /// The control messages that it has sent, by [`Control::class`].
    pub(super) sent: [u64; 3],
    /// Threads asleep in a call, and wakers to spare.
    pub(super) sleepers: Vec<Waker>,
    pub(super) spare_wakers: Vec<Waker>,
    /// Whether sleepers have something new to look at, and whether the service thread has.
    pub(super) has_news: bool,
    pub(super) needs_service: bool,
    /// How many more waits go straight to sleep, because the core was found to be shared.
    pub(super) crowded: u8,
    /// How many yields in a row have found another thread that wanted the core.
    pub(super) shared_yields: u32,
    /// The first failure of an exchange, if there has been one.
    pub(super) failure: Option<ErrorKind>,
    /// Set once this rank is leaving.
    pub(super) goodbye: Option<Goodbye>,
    /// Set once its library is about to end. It can still talk to ranks that are as far.
    pub(super) is_ending: bool,
}

impl State {
    pub(super) fn new(rank: usize, size: usize, progress: Progress, base: Box<dyn Wire>) -> Self {
        let (peers, tree, inbox, answers, aborts, heard_aborts, failed_call) = Default::default();
        let (deaths, breakdown, news, sent, sleepers, spare_wakers) = Default::default();
        let (has_news, needs_service, crowded, shared_yields, failure, goodbye, is_ending) =
            Default::default();
        Self {
            wires: vec![base],
            waits: Waits::new(progress == Progress::Threads, progress == Progress::Service),
            rank,
            size,
            progress,
            peers,
            tree,
            inbox,
            answers,
            aborts,
            heard_aborts,
            failed_call,
            deaths,
            breakdown,
            news,
            sent,
            sleepers,
            spare_wakers,
            has_news,
            needs_service,
            crowded,
            shared_yields,
            failure,
            goodbye,
            is_ending,
        }
    }

    pub(super) fn has_service(&self) -> bool {
        self.progress == Progress::Service
    }

    pub(super) fn peer(&mut self, rank: usize) -> &mut Peer {
        self.peers.entry(rank).or_default()
    }

    #[inline]
    pub(super) fn wake_sleepers(&mut self) {
        if std::mem::take(&mut self.has_news) && !self.sleepers.is_empty() {
            self.sleepers.drain(..).for_each(|waker| waker.wake());
        }
    }

    /// The wire for a channel's data, and for what is said about it. Start-up is what opens the others.
    #[inline]
    pub(super) fn wire_to(&self, rank: usize, channel: Channel) -> WireId {
        let better = || (1..self.wires.len()).rfind(|&wire| self.wires[wire].reaches(rank));
        if channel == Channel::START_UP { BASE } else { better().unwrap_or(BASE) }
    }

    /// How `rank` has left, if it can no longer be talked to.
    #[inline]
    pub(super) fn departure(&self, rank: usize) -> Option<&(Goodbye, Instant)> {
        self.peers.get(&rank)?.left.as_ref().filter(|(goodbye, _)| !self.may_talk_after(goodbye))
    }

    /// Whether sends are under way that move only while someone drives their wire.
    pub(super) fn is_sending(&self) -> bool {
        self.wires.iter().any(|wire| wire.is_sending())
    }

    /// Moves a wire's frames, for everyone, and tells whether there were any.
    #[inline]
    pub(super) fn drive(&mut self, wire: WireId) -> bool {
        let moved = self.wires[wire].progress();
        self.has_news |= moved;
        let mut least = 0;
        while let Some(rank) = self.wires[wire].next_arriving(least) {
            self.read(rank, wire, Reading::WithinBudget);
            least = rank + 1;
        }
        moved
    }

    /// The same on all wires, until there are none or another thread may want its turn.
    pub(super) fn drain(&mut self) {
        for wire in (0..self.wires.len()).rev() {
            let _ = (0..4096).all(|_| self.drive(wire));
        }
    }

    /// Sends what can be sent now, and queues the rest. `None` if `rank` has left.
    #[inline]
    pub(super) fn post(&mut self, rank: usize, wire: WireId, frame: Frame) -> Option<SendCounts> {
        if rank == self.rank {
            self.deliver(rank, frame);
            return Some(SendCounts::default());
        }
        self.departure(rank).is_none().then(|| self.send(rank, wire, frame))
    }

    #[inline]
    fn send(&mut self, rank: usize, wire: WireId, frame: Frame) -> SendCounts {
        let counts = self.wires[wire].send(rank, frame);
        // This may have sent what another thread is waiting to send.
        self.has_news |= wire == BASE && !self.sleepers.is_empty();
        counts
    }

    /// Posts a control message, leaving any backlog to the service thread.
    fn tell(&mut self, rank: usize, wire: WireId, control: &Control) {
        // With no service thread, each side waits for the other's goodbye before it lets go.
        let is_due = matches!(control, Control::Goodbye(_)) && !self.has_service();
        if wire < self.wires.len()
            && rank != self.rank
            && (is_due || self.departure(rank).is_none())
        {
            let counts = self.send(rank, wire, control.frame());
            self.needs_service |= counts.sent < counts.queued;
            self.sent[control.class()] += 1;
        }
    }

    pub(super) fn read(&mut self, rank: usize, wire: WireId, reading: Reading) {
        loop {
            let Self { wires, inbox, goodbye, aborts, .. } = self;
            let admit = |head: &Head| {
                !matches!(reading, Reading::WithinBudget)
                    || inbox.bytes + head.len() <= UNCLAIMED_BYTES
                    || head.is_control()
                    || goodbye.is_some()
                    || aborts.iter().any(|abort| abort.channel == head.route().0)
            };
            match wires[wire].receive(rank, &admit) {
                Ok(Some(frame)) if frame.head.is_control() => {
                    self.handle_control(rank, wire, &frame)
                }
                Ok(Some(frame)) => {
                    let route = frame.head.route();
                    self.deliver(rank, frame);
                    if matches!(reading, Reading::Until(wanted) if wanted == route) {
                        return;
                    }
                }
                Ok(None) => return,
                Err(loss) => return self.lose(rank, wire, loss),
            }
        }
    }

    #[inline]
    fn deliver(&mut self, from: usize, frame: Frame) {
        if self.goodbye.is_none() && self.own_abort(frame.head.route().0).is_none() {
            self.inbox.put(from, frame);
            self.has_news = true;
        }
    }
}
