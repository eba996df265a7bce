//! The failure protocol: what a rank does about questions, aborts, deaths and goodbyes.

use std::thread;
use std::time::Instant;

use super::{BASE, Progress, Reading, State, WireId};
use crate::endpoint::control::{Abort, Control, Departure, Goodbye};
use crate::wire::{Frame, Loss};
use crate::{Channel, Error, ErrorKind};

/// Questions remembered per peer, to pass on an abort at once. Each is repeated anyway.
const REMEMBERED_QUESTIONS: usize = 8;
/// How many aborts a rank remembers. For older ones there is the deadline.
const REMEMBERED_ABORTS: usize = 4096;

impl State {
    pub(super) fn handle_control(&mut self, from: usize, wire: WireId, frame: &Frame) {
        match Control::decode(&frame.payload) {
            // A rank that is leaving has its goodbye for an answer.
            Some(Control::Question { .. }) if self.goodbye.is_some() => {}
            Some(Control::Question { wait, channel }) => {
                let peer = self.peer(from);
                peer.heard = Some(Instant::now());
                peer.questions.retain(|&other| other != channel);
                peer.questions.truncate(REMEMBERED_QUESTIONS - 1);
                peer.questions.push_front(channel);
                if let Some(abort) = self.own_abort(channel) {
                    self.tell(from, wire, &Control::Abort(abort.clone()));
                }
                self.tell(from, wire, &Control::Answer { wait, status: self.waits.status() });
            }
            Some(Control::Answer { wait, status }) => self.note_answer(from, wait, status),
            Some(Control::Abort(abort)) => {
                if self.heard_aborts.len() >= 2 * REMEMBERED_ABORTS.max(self.size) {
                    let mut times =
                        Vec::from_iter(self.heard_aborts.values().map(|(_, when)| *when));
                    let middle = *times.select_nth_unstable(self.heard_aborts.len() / 2).1;
                    self.heard_aborts.retain(|_, (_, when)| *when >= middle);
                }
                self.heard_aborts.entry((abort.channel, from)).or_insert((abort, Instant::now()));
                self.has_news = true;
            }
            Some(Control::Death(rank)) => self.note_death(rank),
            Some(Control::Breakdown(cause)) => self.break_down(cause),
            Some(Control::Goodbye(goodbye)) => {
                if wire != BASE && !self.wires[wire].is_delivered(from) {
                    self.tell(from, wire, &Control::Receipt);
                }
                self.note_departure(from, goodbye);
            }
            Some(Control::Receipt) => {
                self.note_departure(from, Departure::Said("has let this rank go".into()).into())
            }
            None => {
                let damage = Error::new(ErrorKind::Transport, "a message is damaged");
                self.lose(from, wire, Loss::Failed(damage));
            }
        }
    }

    /// Nothing more will come from `rank`. What has come can still be taken.
    fn note_departure(&mut self, rank: usize, goodbye: Goodbye) {
        if self.has_service() {
            let wires = self.wires.iter_mut().filter(|wire| wire.reaches(rank));
            wires.for_each(|wire| wire.forget(rank));
        }
        self.peer(rank).left.get_or_insert((goodbye, Instant::now()));
        self.has_news = true;
    }

    pub(super) fn may_talk_after(&self, goodbye: &Goodbye) -> bool {
        self.is_ending && matches!(goodbye.how, Departure::Said(_))
    }

    /// A wire has given up on `rank`, with no goodbye.
    pub(super) fn lose(&mut self, rank: usize, wire: WireId, loss: Loss) {
        if wire != BASE {
            // That is mostly a death or an exit, of which the base gets time to tell.
            if let Loss::Failed(cause) = loss {
                self.peer(rank).failure.get_or_insert((cause, Instant::now()));
            }
            return self.wires[BASE].watch(rank);
        }
        self.wires[BASE].forget(rank);
        // Its last words, and perhaps a goodbye, may still be on another wire.
        for wire in 1..self.wires.len() {
            if self.wires[wire].reaches(rank) {
                let _ = (0..1 << 16).all(|_| self.drive(wire));
                self.read(rank, wire, Reading::All);
            }
        }
        if self.departure(rank).is_some() {
            return;
        }
        self.peer(rank).left = None;
        match loss {
            Loss::Died => {
                self.note_departure(rank, Departure::Died.into());
                self.note_death(rank);
            }
            Loss::Gone => self.note_departure(rank, Departure::Gone.into()),
            // The fault may be at this end, so the others are told of no death.
            Loss::Failed(cause) => {
                let how = format!("was cut off from rank {} ({cause})", self.rank);
                self.note_departure(rank, Departure::CutOff(how).into());
                self.say_goodbye_to(
                    rank,
                    BASE,
                    &self.goodbye_with(format!("has failed ({cause})")),
                );
            }
        }
    }

    pub(in crate::endpoint) fn note_death(&mut self, dead: usize) {
        if self.goodbye.is_none() && !self.deaths.contains_key(&dead) {
            self.deaths.insert(dead, Instant::now());
            self.news.push(Control::Death(dead));
            self.has_news = true;
            self.spread_news();
        }
    }

    pub(in crate::endpoint) fn break_down(&mut self, cause: Error) {
        if self.goodbye.is_none() && self.breakdown.is_none() {
            self.breakdown = Some(cause.clone());
            self.news.push(Control::Breakdown(cause));
            self.has_news = true;
            self.spread_news();
        }
    }

    /// Along the tree, news costs the job two messages for each rank. Before the tree is known,
    /// there are no other links.
    pub(in crate::endpoint) fn spread_news(&mut self) {
        if self.news.is_empty() || !self.has_service() || self.wires.is_empty() {
            return;
        }
        let news = std::mem::take(&mut self.news);
        for rank in self.tree.clone().unwrap_or_else(|| self.wires[BASE].peers()) {
            let told = std::mem::replace(&mut self.peer(rank).told, news.len());
            news[told..].iter().for_each(|control| self.tell(rank, BASE, control));
        }
        self.news = news;
    }

    #[inline]
    pub(super) fn own_abort(&self, channel: Channel) -> Option<&Abort> {
        self.aborts.iter().find(|abort| abort.channel == channel)
    }

    /// Tells the ranks that have asked. With no service thread to answer later, it tells all that
    /// this one has had to do with.
    pub(in crate::endpoint) fn abort(&mut self, channel: Channel, cause: &Error) {
        if self.own_abort(channel).is_some() || self.wires.is_empty() {
            return;
        }
        let failed_call = self.failed_call.filter(|it| it.0 == channel).map(|(_, number)| number);
        let abort = Abort { channel, cause: cause.clone(), failed_call };
        self.aborts.truncate(REMEMBERED_ABORTS - 1);
        self.aborts.push_front(abort.clone());
        self.inbox.discard(channel);
        let askers = self.peers.iter().filter(|(_, peer)| peer.questions.contains(&channel));
        let ranks = match self.has_service() {
            true => askers.map(|(rank, _)| *rank).collect(),
            false => self.wires[BASE].peers(),
        };
        let abort = Control::Abort(abort);
        ranks.into_iter().for_each(|rank| self.tell(rank, self.wire_to(rank, channel), &abort));
    }

    pub(in crate::endpoint) fn goodbye_with(&self, how: String) -> Goodbye {
        Goodbye {
            how: Departure::Said(how),
            aborts: self.aborts.iter().take(16).cloned().collect(),
        }
    }

    /// From now on this rank takes in nothing, and says goodbye.
    pub(in crate::endpoint) fn begin_to_leave(&mut self) {
        let verb = if matches!(self.progress, Progress::Service | Progress::Threads) {
            "exited"
        } else {
            "left"
        };
        let how = match self.waits.last_call {
            _ if thread::panicking() => "panicked".into(),
            Some(name) => format!("{verb} after `{name}`"),
            None => verb.into(),
        };
        self.goodbye = self.goodbye.take().or_else(|| Some(self.goodbye_with(how)));
    }

    /// Tells each peer once, after all that is queued for it on its best wire.
    pub(in crate::endpoint) fn say_goodbye(&mut self, goodbye: &Goodbye) {
        for wire in (0..self.wires.len()).rev() {
            self.wires[wire]
                .peers()
                .into_iter()
                .for_each(|rank| self.say_goodbye_to(rank, wire, goodbye));
        }
    }

    fn say_goodbye_to(&mut self, rank: usize, wire: WireId, goodbye: &Goodbye) {
        if !std::mem::replace(&mut self.peer(rank).has_goodbye, true) {
            self.tell(rank, wire, &Control::Goodbye(goodbye.clone()));
        }
    }

    /// The peers that do not yet have all that this rank has sent, as far as it knows. The base
    /// comes last: a link that ends before the goodbye has come would look like a death.
    pub(in crate::endpoint) fn undelivered(&mut self) -> Vec<usize> {
        let mut ranks = Vec::new();
        for wire in self.wires.iter_mut().rev() {
            let is_there =
                |rank: &usize| self.peers.get(rank).is_none_or(|peer| peer.left.is_none());
            let peers = wire.peers().into_iter().filter(is_there);
            ranks.extend(peers.filter(|&rank| !wire.is_delivered(rank)));
            if !ranks.is_empty() {
                break;
            }
        }
        ranks
    }
}
