//! What a rank does about questions, aborts, deaths and goodbyes.

use std::io;
use std::time::Instant;

use super::{ANSWER_LIFE, Reading, Switchboard, Way};
use crate::stall::{Answer, Farewell};
use crate::tcp::frame::{Frame, Notice};
use crate::{Channel, Error};

/// Questions remembered per peer, to pass on an abort at once. Each is repeated anyway.
const REMEMBERED_QUESTIONS: usize = 8;

impl Switchboard {
    pub(super) fn heed(&mut self, from: usize, way: Way, frame: &Frame) {
        match Notice::decode(&frame.payload) {
            Some(Notice::Question { .. }) if self.farewell.is_some() => {}
            Some(Notice::Question { wait, channel }) => {
                self.peer(from).heard = Some(Instant::now());
                let questions = &mut self.peer(from).questions;
                questions.truncate(REMEMBERED_QUESTIONS - 1);
                questions.push_front((channel, wait));
                let answer = self.ledger.answer(channel);
                self.notify(from, way, &Notice::Answer { wait, answer });
            }
            Some(Notice::Answer { wait, answer }) => {
                // An abort is also told unasked, so a late one does not show that questions arrive.
                let peer = self.peer(from);
                peer.heard = Some(Instant::now());
                let is_chain = matches!(answer, Answer::Chain(_));
                peer.asked.take_if(|asked| is_chain || asked.elapsed() < ANSWER_LIFE);
                if let Some(slot) = self.answers.get_mut(&(wait, from)) {
                    self.news |= matches!(answer, Answer::Aborted(_));
                    if !matches!(slot, Some((Answer::Aborted(_), _))) {
                        *slot = Some((answer, Instant::now()));
                    }
                }
            }
            Some(Notice::Death(rank)) => self.mourn(rank),
            Some(Notice::Breakdown(cause)) => self.break_down(cause),
            Some(Notice::Goodbye(farewell)) => {
                if way == Way::Lane {
                    self.notify(from, way, &Notice::Receipt);
                }
                self.part(from, farewell);
            }
            Some(Notice::Receipt) => self.part(from, Farewell::sudden("has let this rank go")),
            None => self.lose(from, &io::ErrorKind::InvalidData.into()),
        }
    }

    /// Nothing more will come from `rank`. What has come can still be taken.
    pub(in crate::tcp) fn part(&mut self, rank: usize, farewell: Farewell) {
        self.wanted.remove(&rank);
        let peer = self.peer(rank);
        peer.link = None;
        peer.outbox.discard();
        peer.left.get_or_insert((farewell, Instant::now()));
        self.news = true;
    }

    /// Takes in what the lane still has from a rank whose socket is gone.
    pub(in crate::tcp) fn hear_out(&mut self, rank: usize) {
        self.drain();
        self.read(rank, Way::Lane, Reading::All);
    }

    /// The link to `rank` broke without a goodbye.
    pub(super) fn lose(&mut self, rank: usize, error: &io::Error) {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        self.hear_out(rank);
        if self.has_left(rank) {
            return;
        }
        if matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) {
            self.part(rank, Farewell::sudden(Farewell::DIED));
            self.mourn(rank);
        } else {
            // The fault may be at this end, so the others are told of no death.
            let how = format!("was cut off from rank {} ({error})", self.rank);
            self.part(rank, Farewell::sudden(how));
        }
    }

    pub(in crate::tcp) fn mourn(&mut self, dead: usize) {
        if self.farewell.is_none() && !self.deaths.contains_key(&dead) {
            self.deaths.insert(dead, Instant::now());
            self.spread(&Notice::Death(dead));
        }
    }

    pub(in crate::tcp) fn break_down(&mut self, cause: Error) {
        if self.farewell.is_none() && self.breakdown.is_none() {
            self.breakdown = Some(cause.clone());
            self.spread(&Notice::Breakdown(cause));
        }
    }

    /// Sends news over all links. Those of the bootstrap stay open, and reach every rank.
    fn spread(&mut self, notice: &Notice) {
        self.news = true;
        self.linked().into_iter().for_each(|rank| self.notify(rank, Way::Link, notice));
    }

    pub(in crate::tcp) fn linked(&self) -> Vec<usize> {
        self.peers.iter().filter(|(_, peer)| peer.link.is_some()).map(|(rank, _)| *rank).collect()
    }

    pub(in crate::tcp) fn abort(&mut self, channel: Channel, cause: &Error) {
        self.ledger.abort(channel, cause);
        self.inbox.discard(channel);
        for rank in Vec::from_iter(self.peers.keys().copied()) {
            let asked = self.peer(rank).questions.iter().find(|(about, _)| *about == channel);
            if let Some(&(_, wait)) = asked {
                let answer = self.ledger.answer(channel);
                self.notify(rank, self.way(channel), &Notice::Answer { wait, answer });
            }
        }
    }

    /// If this rank is leaving, tells a peer once, after all that is queued for it that way.
    pub(in crate::tcp) fn say_goodbye(&mut self, rank: usize, way: Way) {
        if let Some(farewell) = self.farewell.clone()
            && !std::mem::replace(&mut self.peer(rank).has_goodbye, true)
        {
            self.notify(rank, way, &Notice::Goodbye(farewell));
        }
    }
}
