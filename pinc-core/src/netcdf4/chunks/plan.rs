//! Gives each chunk of a collective call an owner, and divides the call into rounds.
//!
//! The order of the chunks depends on nothing but the chunks, because their places in the file follow
//! from it. Owners and rounds depend on the ranks, and leave no trace in the file.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use pinc_comm::internal::{Reader, Session, Writer};

use super::messages::allgatherv;
use super::{Chunked, Key, Parts, Store};
use crate::Result;
use crate::transfer::{Status, garbled};

/// The bytes that a rank handles in a round, with one thread. More threads get up to three times this.
const ROUND: u64 = 8 << 20;
/// Chunks that follow each other stay together up to this many bytes.
const BLOCK: u64 = 1 << 20;
/// What a chunk costs beyond its values.
const OVERHEAD: u64 = 256;

/// One chunk of a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) key: Key,
    pub(super) owner: usize,
    /// The number of values that all ranks have in it, and that the rank with the most has.
    pub(super) total: u64,
    most: u64,
    /// The bytes of the chunk, and of one value.
    pub(super) bytes: u64,
    pub(super) size: u64,
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) slots: Vec<Slot>,
    /// The first slot that is in no round yet.
    next: usize,
    budget: u64,
}

/// Runs of chunks that follow each other and have equally many values.
fn describe(parts: &Parts<'_>) -> Vec<u8> {
    let counts = Vec::from_iter(parts.0.keys().map(|&key| (key, parts.count(key))));
    let mut out = Writer::default();
    for run in counts.chunk_by(|a, b| ((a.0.0, a.0.1 + 1), a.1) == *b) {
        let ((var, first), count) = run[0];
        out.index(var).number(first).index(run.len()).number(count);
    }
    out.0
}

impl Chunked<'_> {
    /// Collective.
    pub(super) fn plan(
        &self,
        session: &Session<'_>,
        store: &Store,
        parts: &Parts<'_>,
    ) -> Result<Plan> {
        let mut slots = BTreeMap::<Key, Slot>::new();
        let all = allgatherv(session, describe(parts))?;
        for (rank, described) in all.iter().enumerate() {
            let mut input = Reader(described);
            while !input.0.is_empty() {
                let mut run =
                    || Some((input.index()?, input.number()?, input.number()?, input.number()?));
                let run = run().filter(|run| run.0 < store.view.places.len());
                let (var, first, len, count) = run.ok_or_else(|| garbled(session, rank))?;
                for key in (first..first + len).map(|chunk| (var, chunk)) {
                    let slot = slots.entry(key).or_insert_with(|| Slot::new(store, key));
                    slot.total += count;
                    if count > slot.most {
                        (slot.owner, slot.most) = (rank, count);
                    }
                }
            }
        }
        let threads = self.io.threads.clamp(1, 3) as u64;
        // Chunks without filters are only copied, which is faster while they stay in the cache.
        let is_plain = slots.keys().all(|key| store.view.places[key.0].filters().is_empty());
        let usual = if is_plain { ROUND / 4 } else { ROUND };
        let budget = self.model.hints.round_size.unwrap_or(usual * threads);
        Ok(Plan { slots: slots.into_values().collect(), next: 0, budget })
    }
}

impl Slot {
    pub(super) fn new(store: &Store, key: Key) -> Self {
        let place = &store.view.places[key.0];
        let (bytes, size) = (place.chunk_bytes(), place.dataset.size as u64);
        Self { key, owner: 0, total: 0, most: 0, bytes, size }
    }

    /// Whether its owner has all its values.
    fn is_local(&self) -> bool {
        self.total == self.most
    }
}

impl Plan {
    /// Settles the order and the owners.
    pub(super) fn arrange(&mut self, store: &Store, ranks: usize) {
        self.spread();
        let mut loads = vec![0; ranks];
        let mut idlest = BTreeSet::from_iter((0..ranks).map(|rank| (0, rank)));
        for slot in &mut self.slots {
            let (least, idle) = idlest.first().copied().unwrap_or_default();
            let is_shared = slot.most < slot.total - slot.total / 8;
            let owner = match store.holder(slot.key) {
                Some(holder) => holder,
                None if is_shared && loads[slot.owner] > least + slot.bytes / 2 => idle,
                None => slot.owner,
            };
            if owner != slot.owner {
                (slot.owner, slot.most) = (owner, 0);
            }
            idlest.remove(&(loads[owner], owner));
            loads[owner] = u64::saturating_add(loads[owner], slot.bytes.min(1 << 40));
            idlest.insert((loads[owner], owner));
        }
    }

    /// In their own order, the chunks of a round might all be one rank's. Steps of the golden ratio
    /// give every round its share of each part of the call.
    fn spread(&mut self) {
        let bytes = self.slots.iter().fold(0, |sum: u64, slot| sum.saturating_add(slot.bytes));
        if bytes <= ROUND {
            return;
        }
        let mut filled = 0;
        let blocks = Vec::from_iter(self.slots.chunk_by(|last, _| {
            filled = if last.bytes < BLOCK - filled { filled + last.bytes } else { 0 };
            filled > 0
        }));
        let count = blocks.len();
        let is_coprime = |&step: &usize| {
            let (mut a, mut b) = (step, count);
            while b > 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let step = (count * 618 / 1000..count).find(is_coprime).unwrap_or(1);
        self.slots = (0..count).flat_map(|index| blocks[index * step % count]).copied().collect();
    }

    /// The slots of the next round: as many as every rank has memory for. A rank whose `status` is a
    /// failure ends the call. Collective.
    pub(super) fn next_round(
        &mut self,
        session: &Session<'_>,
        parts: &Parts<'_>,
        status: &Status,
    ) -> Result<Option<Range<usize>>> {
        let (rank, first, mut load) = (session.world().rank(), self.next, 0_u64);
        let fits = |slot: &&Slot| {
            let bytes = match slot.owner == rank {
                true => slot.bytes.max(slot.total * slot.size) + OVERHEAD,
                false => parts.count(slot.key) * slot.size,
            };
            let has_room = load < self.budget;
            load = load.saturating_add(bytes);
            has_room
        };
        self.next = match self.slots.len() - first {
            0 => return Ok(None),
            1 if first == 0 => 1,
            _ => {
                let own = first + self.slots[first..].iter().take_while(fits).count();
                session.allreduce(if status.is_ok() { own } else { 0 }, usize::min)?
            }
        };
        Ok((self.next > first).then_some(first..self.next))
    }
}

/// Whether a round needs no messages.
pub(super) fn is_local(slots: &[Slot]) -> bool {
    slots.iter().all(Slot::is_local)
}

/// Into how many exchanges to divide the answers of a round, so that the owner of a chunk which many
/// ranks read does not hold all their copies at once.
pub(super) fn waves(slots: &[Slot], ranks: usize) -> usize {
    let copies = slots.iter().map(|slot| (slot.total * slot.size).saturating_sub(slot.bytes));
    (copies.max().unwrap_or(0).div_ceil(ROUND) as usize).clamp(1, ranks)
}
