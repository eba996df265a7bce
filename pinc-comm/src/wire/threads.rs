//! Frames between threads of one process. Buffers change hands without a copy.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Admit, Frame, Loss, SendCounts, Wire};
use crate::comm::EAGER_BYTES;
use crate::os::{Interest, Waker};

#[derive(Debug, Default)]
struct Mailbox {
    /// By sender. None is empty.
    frames: BTreeMap<usize, VecDeque<Frame>>,
    /// By sender, the bytes of large frames, which hold it back until they are taken.
    untaken: BTreeMap<usize, u64>,
    /// It is made at the first sleep.
    waker: Option<Waker>,
    is_asleep: bool,
    /// Whether a large frame of its own has been taken since it last looked.
    has_room: bool,
}

impl Mailbox {
    fn wake(&mut self) {
        if std::mem::take(&mut self.is_asleep) {
            self.waker.iter().for_each(Waker::wake);
        }
    }
}

#[derive(Debug)]
pub(crate) struct Threads {
    rank: usize,
    mailboxes: Arc<[Mutex<Mailbox>]>,
    queued: BTreeMap<usize, u64>,
}

fn weight(frame: &Frame) -> u64 {
    if frame.payload.len() > EAGER_BYTES { frame.size() } else { 0 }
}

impl Threads {
    /// The wires of a new job, in rank order.
    pub(crate) fn job(size: usize) -> impl Iterator<Item = Self> {
        let mailboxes: Arc<[_]> = (0..size).map(|_| Mutex::default()).collect();
        (0..size).map(move |rank| Self {
            rank,
            mailboxes: mailboxes.clone(),
            queued: BTreeMap::new(),
        })
    }

    fn mailbox(&self, rank: usize) -> MutexGuard<'_, Mailbox> {
        self.mailboxes[rank].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wire for Threads {
    fn send(&mut self, peer: usize, frame: Frame) -> SendCounts {
        *self.queued.entry(peer).or_default() += frame.size();
        let mut mailbox = self.mailbox(peer);
        *mailbox.untaken.entry(self.rank).or_default() += weight(&frame);
        mailbox.frames.entry(self.rank).or_default().push_back(frame);
        mailbox.wake();
        drop(mailbox);
        self.flush(peer)
    }

    fn flush(&mut self, peer: usize) -> SendCounts {
        let queued = self.queued.get(&peer).copied().unwrap_or(0);
        SendCounts {
            queued,
            sent: queued - self.mailbox(peer).untaken.get(&self.rank).unwrap_or(&0),
        }
    }

    fn progress(&mut self) -> bool {
        std::mem::take(&mut self.mailbox(self.rank).has_room)
    }

    fn next_arriving(&mut self, least: usize) -> Option<usize> {
        self.mailbox(self.rank).frames.range(least..).next().map(|(peer, _)| *peer)
    }

    fn receive(&mut self, peer: usize, admit: Admit<'_>) -> Result<Option<Frame>, Loss> {
        let mut own = self.mailbox(self.rank);
        let Some(queue) = own.frames.get_mut(&peer).filter(|it| admit(&it[0].head)) else {
            return Ok(None);
        };
        let frame = queue.pop_front();
        if queue.is_empty() {
            own.frames.remove(&peer);
        }
        if let Some(weight @ 1..) = frame.as_ref().map(weight) {
            *own.untaken.entry(peer).or_default() -= weight;
            drop(own);
            let mut sender = self.mailbox(peer);
            sender.has_room = true;
            sender.wake();
        }
        Ok(frame)
    }

    fn arm(&mut self, peers: &[usize], interests: &mut Vec<Interest>) -> bool {
        let mut own = self.mailbox(self.rank);
        if own.has_room || peers.iter().any(|peer| own.frames.contains_key(peer)) {
            return false;
        }
        own.waker = own.waker.take().or_else(|| Waker::new().ok());
        own.is_asleep = true;
        own.waker
            .as_ref()
            .inspect(|it| it.reset())
            .map(|it| interests.push(it.interest()))
            .is_some()
    }

    fn forget(&mut self, _: usize) {}

    /// A rank that has left answers no question, so all are told.
    fn peers(&self) -> Vec<usize> {
        (0..self.mailboxes.len()).filter(|&rank| rank != self.rank).collect()
    }

    fn is_delivered(&mut self, _: usize) -> bool {
        true
    }
}
