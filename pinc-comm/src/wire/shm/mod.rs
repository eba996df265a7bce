//! Frames between the ranks of one host, through memory that they share.
//!
//! A small frame is copied through a ring. A large payload lies in its sender's arena, and changes
//! hands without a copy. What a rank has sent stays readable after its death, which TCP tells of.

mod arena;
mod pair;
mod ring;
mod segment;
mod share;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;

use self::arena::Arena;
use self::pair::{Damaged, INLINE_BYTES, Incoming, Outgoing};
use self::ring::Ring;
pub(crate) use self::segment::MOST_RANKS;
use self::segment::{RING, Segment};
pub(crate) use self::share::{Invitation, Resources, Server, fetch};
use super::{Admit, Frame, Loss, SendCounts, Wire};
use crate::buffer::SharedMemory;
use crate::os::{Interest, Waker};
use crate::{Buffer, Error};

/// What a rank sleeps for, as bits.
const FRAMES: u8 = 1;
const ROOM: u8 = 2;

/// Ranks are numbered within their group here, as *slots*.
#[derive(Debug)]
pub(crate) struct Shm {
    /// The rank in each slot, ascending.
    ranks: Vec<usize>,
    own: usize,
    outgoing: Vec<Option<Outgoing>>,
    incoming: Vec<Option<Incoming>>,
    /// The slots that have an `incoming`: ascending, and as the header has them.
    senders: Vec<usize>,
    known: [u64; MOST_RANKS / 64],
    /// The slots that have frames waiting for room.
    backlog: BTreeSet<usize>,
    failures: BTreeMap<usize, Error>,
    wakers: Vec<Waker>,
    arena: Arena,
    segment: Arc<Segment>,
}

impl Shm {
    /// For the rank in the slot `own` of these `ranks`.
    pub(crate) fn new(
        ranks: Vec<usize>,
        own: usize,
        Resources { segment, wakers }: Resources,
    ) -> Self {
        let (segment, (senders, known, backlog, failures)) =
            (Arc::new(segment), Default::default());
        Self {
            outgoing: ranks.iter().map(|_| None).collect(),
            incoming: ranks.iter().map(|_| None).collect(),
            arena: Arena::new(segment.clone(), own),
            ranks,
            own,
            senders,
            known,
            backlog,
            failures,
            wakers,
            segment,
        }
    }

    #[inline]
    fn slot(&self, rank: usize) -> usize {
        self.ranks.binary_search(&rank).expect("the rank shares this memory")
    }

    #[cold]
    fn open(&mut self, slot: usize) {
        let offset = self.segment.ring(self.own, slot);
        if let Err(error) = self.segment.reserve(offset, RING) {
            self.failures.insert(self.ranks[slot], Error::transport("shared memory", error));
            return;
        }
        // SAFETY: the ring is reserved and new, this is its one writer, and the segment stays.
        self.outgoing[slot] = Some(Outgoing::new(unsafe { Ring::new(self.segment.at(offset)) }));
        self.segment.header(slot).senders[self.own / 64].fetch_or(1 << (self.own % 64), Release);
    }

    /// Takes note of the ranks that have begun to send.
    #[inline]
    fn find_senders(&mut self) {
        for word in 0..self.ranks.len().div_ceil(64) {
            let mut new =
                self.segment.header(self.own).senders[word].load(Acquire) & !self.known[word];
            self.known[word] |= new;
            while new != 0 {
                let slot = 64 * word + new.trailing_zeros() as usize;
                // SAFETY: its writer has reserved the ring, this is its one reader, and the segment stays.
                let ring = unsafe { Ring::new(self.segment.at(self.segment.ring(slot, self.own))) };
                self.incoming[slot] = Some(Incoming::new(ring));
                self.senders.insert(self.senders.partition_point(|&it| it < slot), slot);
                new &= new - 1;
            }
        }
    }

    #[inline]
    fn has_record(&self, slot: usize) -> bool {
        self.incoming[slot].as_ref().is_some_and(|it| it.ring.has_record())
    }

    /// Wakes a peer if it sleeps for this `reason`.
    #[inline]
    fn wake(&self, slot: usize, reason: u8) {
        // Either the peer sees what was just written, or this rank sees that it sleeps.
        fence(SeqCst);
        let sleep = &self.segment.header(slot).sleep.0;
        if sleep.load(Relaxed) & reason != 0 && sleep.swap(0, Relaxed) != 0 {
            self.wakers[slot].wake();
        }
    }

    /// Tells whether anything has moved.
    fn flush_slot(&mut self, slot: usize) -> bool {
        let Some(outgoing) = &mut self.outgoing[slot] else { return false };
        let moved = outgoing.flush(&self.segment, &mut self.arena);
        _ = if outgoing.waiting.is_empty() {
            self.backlog.remove(&slot)
        } else {
            self.backlog.insert(slot)
        };
        if moved {
            self.wake(slot, FRAMES);
        }
        moved
    }

    #[inline]
    fn counts(&mut self, slot: usize) -> SendCounts {
        self.outgoing[slot].as_mut().map_or(SendCounts { queued: 1, sent: 0 }, Outgoing::counts)
    }
}

impl Wire for Shm {
    fn reaches(&self, rank: usize) -> bool {
        self.ranks.binary_search(&rank).is_ok()
    }

    fn buffer(&mut self, len: usize) -> Buffer {
        (len > INLINE_BYTES)
            .then(|| self.arena.allocate(len))
            .flatten()
            .unwrap_or_else(|| Buffer::new(len))
    }

    fn shared_memory(&self) -> Option<SharedMemory> {
        Some(SharedMemory(self.segment.clone()))
    }

    fn send(&mut self, rank: usize, frame: Frame) -> SendCounts {
        let slot = self.slot(rank);
        if self.outgoing[slot].is_none() && !self.failures.contains_key(&rank) {
            self.open(slot);
        }
        match self.outgoing[slot].as_mut().map(|outgoing| outgoing.queue(frame)) {
            Some(true) => self.wake(slot, FRAMES),
            _ => _ = self.flush_slot(slot),
        }
        self.outgoing[slot].iter_mut().for_each(|outgoing| outgoing.ring.prepare());
        self.counts(slot)
    }

    fn flush(&mut self, rank: usize) -> SendCounts {
        let slot = self.slot(rank);
        self.flush_slot(slot);
        self.counts(slot)
    }

    fn progress(&mut self) -> bool {
        self.find_senders();
        !self.backlog.is_empty()
            && self
                .backlog
                .clone()
                .into_iter()
                .fold(false, |moved, slot| self.flush_slot(slot) | moved)
    }

    fn next_arriving(&mut self, least: usize) -> Option<usize> {
        let first = self.senders.partition_point(|&slot| self.ranks[slot] < least);
        self.senders[first..]
            .iter()
            .find(|&&slot| self.has_record(slot))
            .map(|&slot| self.ranks[slot])
    }

    fn receive(&mut self, rank: usize, admit: Admit<'_>) -> Result<Option<Frame>, Loss> {
        let (slot, mut frame) = (self.slot(rank), None);
        if let Some(incoming) = &mut self.incoming[slot] {
            let damaged =
                |Damaged| Loss::Failed(Error::transport("shared memory", "it is damaged"));
            frame = incoming.read(&self.segment, admit).map_err(damaged)?;
            if std::mem::take(&mut incoming.has_made_room) {
                self.wake(slot, ROOM);
            }
        }
        match frame {
            None => self.failures.get(&rank).map_or(Ok(None), |it| Err(Loss::Failed(it.clone()))),
            frame => Ok(frame),
        }
    }

    fn spin(&mut self, rank: usize) -> bool {
        let slot = self.slot(rank);
        for _ in (0..32).take_while(|_| !self.has_record(slot)) {
            std::hint::spin_loop();
        }
        true
    }

    fn arm(&mut self, peers: &[usize], interests: &mut Vec<Interest>) -> bool {
        let slots = Vec::from_iter(peers.iter().map(|&rank| self.slot(rank)));
        let unsent = |this: &mut Self| -> u64 {
            let all_counts =
                slots.iter().filter_map(|&slot| Some(this.outgoing[slot].as_mut()?.counts()));
            all_counts.map(|it| it.queued - it.sent).sum()
        };
        let before = unsent(self);
        self.wakers[self.own].reset();
        let reasons = if before > 0 { FRAMES | ROOM } else { FRAMES };
        self.segment.header(self.own).sleep.0.fetch_or(reasons, Relaxed);
        fence(SeqCst);
        interests.push(self.wakers[self.own].interest());
        !self.progress()
            && unsent(self) == before
            && !slots.iter().any(|&slot| self.has_record(slot))
    }

    fn forget(&mut self, rank: usize) {
        let slot = self.slot(rank);
        self.backlog.remove(&slot);
    }

    fn peers(&self) -> Vec<usize> {
        let is_peer =
            |&slot: &usize| self.outgoing[slot].is_some() || self.incoming[slot].is_some();
        (0..self.ranks.len()).filter(is_peer).map(|slot| self.ranks[slot]).collect()
    }

    fn is_sending(&self) -> bool {
        !self.backlog.is_empty()
    }

    fn is_delivered(&mut self, rank: usize) -> bool {
        !self.backlog.contains(&self.slot(rank))
    }
}
