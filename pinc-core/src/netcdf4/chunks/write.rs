//! Collective writes of chunked variables.
//!
//! In each round, the ranks send their values to the owners, which assemble and compress. Rank 0
//! gives out space in the order of the plan, and the owners write side by side. A chunk that is not
//! whole stays with its owner if there is room.

use std::collections::{BTreeMap, BTreeSet};

use bytemuck::cast_slice_mut;
use pinc_comm::Buffer;
use pinc_comm::internal::{Reader, Session, Writer};
use pinc_hdf5::Stored;

use super::assemble::Assembly;
use super::messages::{Packet, alltoall_sparse};
use super::parts::{self, Share};
use super::plan::{self, Slot};
use super::store::Held;
use super::{Chunked, Parts, Store};
use crate::Result;
use crate::plan::{Footprint, Summary};
use crate::selection::Strip;
use crate::transfer::{Status, agree, allreduce_words, for_each, garbled};

/// Small chunks that follow each other in the file are written together, up to this many bytes.
const BUNDLE: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    /// The writes of a call. If it fails, no record from this one on is counted.
    Call { first_record: u64 },
    /// Every chunk that is held goes to the file.
    Flush,
}

/// What another rank has sent for a slot.
struct Delivery<'a> {
    peer: usize,
    strips: Vec<Strip>,
    values: &'a [u8],
}

/// The chunks of one round.
struct Round<'a> {
    slots: &'a [Slot],
    /// By slot; only this rank's are in use.
    chunks: Vec<Assembly>,
    /// By slot, and the same on all ranks: the bytes for the file, or 0 if the chunk is held.
    sizes: Vec<u64>,
}

impl Chunked<'_> {
    /// Stores the independent writes that the ranks have kept. Collective.
    pub(crate) fn write_kept(&self, session: &Session<'_>, store: &mut Store) -> Result<()> {
        let kept = std::mem::take(&mut store.kept);
        let shares = kept.iter().map(|(&key, writes)| {
            (key, writes.iter().map(|(strips, values)| Share::Packed(strips, values)).collect())
        });
        let written =
            self.write(session, store, &Parts(shares.collect()), Reason::Call { first_record: 0 });
        if written.is_ok() {
            store.kept_bytes = 0
        } else {
            store.kept = kept
        }
        written
    }

    /// Collective.
    pub(crate) fn write(
        &self,
        session: &Session<'_>,
        store: &mut Store,
        parts: &Parts<'_>,
        reason: Reason,
    ) -> Result<()> {
        let mut plan = self.plan(session, store, parts)?;
        // When room gets short, a variable that has moved on gives up its older chunks.
        let touched = BTreeSet::from_iter(plan.slots.iter().map(|slot| slot.key));
        let vars = BTreeSet::from_iter(touched.iter().map(|key| key.0));
        if reason == Reason::Flush || store.held_bytes > store.most_held / 2 {
            let is_due = |key: &&_| {
                reason == Reason::Flush || !touched.contains(*key) && vars.contains(&key.0)
            };
            plan.slots.splice(
                ..0,
                Vec::from_iter(store.held.keys().filter(is_due).map(|&key| Slot::new(store, key))),
            );
        }
        plan.arrange(store, session.world().size());
        (session.world().rank() == 0).then(|| store.writer().recycle());
        while let Some(slots) = plan.next_round(session, parts, &Ok(()))? {
            let written = self.write_round(session, store, parts, &plan.slots[slots.clone()]);
            if let (Err(_), Reason::Call { first_record }) = (&written, reason) {
                let missed = plan.slots[slots.start..].iter().filter(|slot| slot.total > 0);
                let records = missed.filter(|slot| self.model.header.vars[slot.key.0].is_record);
                for slot in records {
                    let first = store.gaps.entry(slot.key).or_insert(first_record);
                    *first = first_record.min(*first);
                }
            }
            written?;
        }
        Ok(())
    }

    fn write_round(
        &self,
        session: &Session<'_>,
        store: &mut Store,
        parts: &Parts<'_>,
        slots: &[Slot],
    ) -> Result<()> {
        let rank = session.world().rank();
        let packets = match plan::is_local(slots) {
            true => Vec::new(),
            false => {
                let packets = self.io.stats.conversion.time(|| packets(rank, parts, slots));
                alltoall_sparse(session, packets)?
            }
        };
        let mut deliveries = Vec::from_iter(slots.iter().map(|_| Vec::new()));
        for (peer, packet) in &packets {
            sort(*peer, packet, slots, &mut deliveries).ok_or_else(|| garbled(session, *peer))?;
        }
        let chunks = slots.iter().map(|slot| match store.held.get_mut(&slot.key) {
            Some(held) if held.owner == rank => {
                let held = std::mem::replace(held, Held { owner: rank, ..Held::default() });
                Assembly { held, was_held: true, ..Assembly::default() }
            }
            _ => Assembly::default(),
        });
        let mut round = Round { slots, chunks: chunks.collect(), sizes: Vec::new() };
        let status = self.each_owned(store, &mut round, |index, chunk| {
            let (key, deliveries) = (slots[index].key, &deliveries[index]);
            let others =
                Vec::from_iter(deliveries.iter().map(|it| Share::Packed(&it.strips, it.values)));
            let (lower, higher) = others.split_at(deliveries.partition_point(|it| it.peer < rank));
            let shares = Vec::from_iter(lower.iter().chain(parts.shares(key)).chain(higher));
            if shares.is_empty() {
                self.compress(store, key, chunk)
            } else {
                self.assemble(store, key, &shares, chunk)
            }
        });
        drop(deliveries);
        drop(packets);
        let addresses = self
            .settle_sizes(session, store, &mut round, status)
            .and_then(|()| self.place(session, store, &round));
        self.conclude(session, store, round, addresses)
    }

    fn each_owned(
        &self,
        store: &Store,
        round: &mut Round<'_>,
        work: impl Fn(usize, &mut Assembly) -> Status + Sync,
    ) -> Status {
        let (slots, rank) = (round.slots, self.model.world.rank());
        let keys = slots.iter().filter(|slot| slot.owner == rank).map(|slot| slot.key);
        let owned =
            round.chunks.iter_mut().enumerate().filter(|(index, _)| slots[*index].owner == rank);
        for_each(self.effort(store, keys), owned, |(index, chunk)| work(index, chunk))
    }

    /// Tells all ranks the sizes. Chunks that are not whole and find no room are compressed too.
    fn settle_sizes(
        &self,
        session: &Session<'_>,
        store: &Store,
        round: &mut Round<'_>,
        status: Status,
    ) -> Result<()> {
        self.share_sizes(session, round, status)?;
        let (mut held, mut is_evicted) = (store.held_bytes, vec![false; round.slots.len()]);
        for (index, slot) in round.slots.iter().enumerate() {
            match (round.sizes[index] > 0, store.held.contains_key(&slot.key)) {
                (true, true) => held -= slot.bytes,
                (false, false) if held > 0 && held + slot.bytes > store.most_held => {
                    is_evicted[index] = true
                }
                (false, false) => held += slot.bytes,
                _ => {}
            }
        }
        if !is_evicted.contains(&true) {
            return Ok(());
        }
        let slots = round.slots;
        let status = self.each_owned(store, round, |index, chunk| match is_evicted[index] {
            true => self.compress(store, slots[index].key, chunk),
            false => Ok(()),
        });
        self.share_sizes(session, round, status)
    }

    fn share_sizes(
        &self,
        session: &Session<'_>,
        round: &mut Round<'_>,
        status: Status,
    ) -> Result<()> {
        let sizes =
            round.chunks.iter().map(|chunk| chunk.stored.as_ref().map_or(0, Vec::len) as u64);
        round.sizes = sizes.chain([status.is_err().into()]).collect();
        allreduce_words(session, &mut round.sizes, u64::max)?;
        if round.sizes.pop() == Some(0) { Ok(()) } else { agree(session, status) }
    }

    /// Writes the chunks that have a size, and gives their addresses.
    fn place(
        &self,
        session: &Session<'_>,
        store: &mut Store,
        round: &Round<'_>,
    ) -> Result<Vec<u64>> {
        let (is_root, mut addresses) =
            (session.world().rank() == 0, vec![0; round.sizes.len() + 1]);
        if round.sizes.iter().all(|&size| size == 0) {
            return Ok(addresses);
        }
        if is_root {
            let (writer, end) = (store.writer(), round.sizes.len());
            let old_end = writer.end();
            for (address, &size) in addresses.iter_mut().zip(&round.sizes).filter(|it| *it.1 > 0) {
                *address = writer.allocate(size);
            }
            addresses[end] = writer.end();
            self.io
                .allocate(&Summary::of([&Footprint::of_bytes(old_end..writer.end())].into_iter()));
        }
        session.broadcast(0, cast_slice_mut(&mut addresses))?;
        store.view.superblock.end = addresses.pop().unwrap_or_default();
        let own = round.chunks.iter().zip(&addresses);
        let own = own.filter_map(|(chunk, &address)| Some((address, chunk.stored.as_deref()?)));
        let status = self.write_blocks(session, own.collect())?;
        let written = self.io.agree_flushed(session, status);
        if written.is_err() && is_root {
            let unused = addresses.iter().zip(&round.sizes).filter(|it| *it.1 > 0);
            unused.for_each(|(&address, size)| store.writer().give_back(address..address + size));
        }
        written.map(|()| addresses)
    }

    /// Where hosts write whole pages, rank 0 writes all pages that chunks share.
    fn write_blocks(&self, session: &Session<'_>, blocks: Vec<(u64, &[u8])>) -> Result<Status> {
        let (unit, mut packets) = (self.io.tuning.write_unit, Vec::new());
        // The blocks may now borrow from the packets too.
        let mut blocks: Vec<(u64, &[u8])> = blocks;
        if !self.io.tuning.coherent && unit > 1 {
            let mut edges = Writer::default();
            for (address, bytes) in &mut blocks {
                let head = ((address.next_multiple_of(unit) - *address) as usize).min(bytes.len());
                let tail = head + (bytes.len() - head) / unit as usize * unit as usize;
                edges
                    .number(*address)
                    .bytes(&bytes[..head])
                    .number(*address + tail as u64)
                    .bytes(&bytes[tail..]);
                (*address, *bytes) = (*address + head as u64, &bytes[head..tail]);
            }
            packets = alltoall_sparse(session, vec![(0, edges.0.into())])?;
        }
        for (peer, packet) in &packets {
            let mut input = Reader(packet);
            while !input.0.is_empty() {
                blocks.push(
                    input.number().zip(input.bytes()).ok_or_else(|| garbled(session, *peer))?,
                );
            }
        }
        blocks.retain(|(_, bytes)| !bytes.is_empty());
        blocks.sort_unstable_by_key(|(address, _)| *address);
        let mut bundled = 0;
        let mut bundles = blocks.chunk_by(|last, next| {
            let is_next = last.0 + last.1.len() as u64 == next.0;
            bundled += last.1.len();
            bundled *= usize::from(is_next && bundled + next.1.len() <= BUNDLE);
            bundled > 0
        });
        Ok(bundles.try_for_each(|bundle| match bundle {
            [(address, bytes)] => self.io.write(bytes, *address),
            _ => self.io.write(&Vec::from_iter(bundle.iter().map(|it| it.1)).concat(), bundle[0].0),
        }))
    }

    /// Takes note of a round. After a failure, the chunks that were held stay held.
    fn conclude(
        &self,
        session: &Session<'_>,
        store: &mut Store,
        round: Round<'_>,
        addresses: Result<Vec<u64>>,
    ) -> Result<()> {
        let (rank, mut changes, mut any_held) = (session.world().rank(), Vec::new(), false);
        for (index, (slot, chunk)) in round.slots.iter().zip(round.chunks).enumerate() {
            let (key, Assembly { mut held, was_held, changed, stored }) = (slot.key, chunk);
            stored.into_iter().for_each(|bytes| store.spares.give(bytes));
            store.cache.forget(key);
            held.owner = slot.owner;
            if was_held {
                store.held.insert(key, std::mem::take(&mut held));
            }
            let Ok(addresses) = &addresses else { continue };
            if slot.total > 0 {
                store.gaps.remove(&key);
            }
            if let size @ 1.. = round.sizes[index] {
                store.note_stored(key, Stored { address: addresses[index], size, skipped: 0 });
                continue;
            }
            if !store.held.contains_key(&key) {
                store.held_bytes += slot.bytes;
                store.held.insert(key, held);
            }
            changes.extend((slot.owner == rank).then_some((key, changed)));
            any_held = true;
        }
        addresses?;
        if any_held && self.replicates { store.replicate(session, &changes) } else { Ok(()) }
    }
}

/// For each other owner: which positions of which slots this rank has, and then the values.
fn packets(rank: usize, parts: &Parts<'_>, slots: &[Slot]) -> Vec<Packet> {
    let mut by_owner = BTreeMap::<usize, Vec<(usize, &[Share<'_>])>>::new();
    for (index, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.owner != rank) {
        if let shares @ [_, ..] = parts.shares(slot.key) {
            by_owner.entry(slot.owner).or_default().push((index, shares));
        }
    }
    let packet = |(owner, all): (usize, Vec<(usize, &[Share<'_>])>)| {
        let (mut head, mut bytes) = (Writer::default(), 0);
        head.index(all.len());
        for &(index, shares) in &all {
            parts::encode(shares, head.index(index));
            bytes += (parts.count(slots[index].key) * slots[index].size) as usize;
        }
        let mut packet = Buffer::new(head.0.len() + bytes);
        let (start, mut free) = packet.split_at_mut(head.0.len());
        start.copy_from_slice(&head.0);
        all.iter().flat_map(|(_, shares)| *shares).for_each(|share| share.pack(&mut free));
        (owner, packet)
    };
    by_owner.into_iter().map(packet).collect()
}

/// Adds what a packet has to the deliveries of each slot.
fn sort<'a>(
    peer: usize,
    packet: &'a [u8],
    slots: &[Slot],
    all: &mut [Vec<Delivery<'a>>],
) -> Option<()> {
    let mut input = Reader(packet);
    for (index, strips) in input.list(|input| Some((input.index()?, parts::decode(input)?)))? {
        let len = parts::count(strips.iter().copied()) * slots.get(index)?.size;
        all[index].push(Delivery { peer, strips, values: input.0.split_off(..len as usize)? });
    }
    Some(())
}
