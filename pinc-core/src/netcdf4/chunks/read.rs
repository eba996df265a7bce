//! Reads of chunked variables.

use std::collections::BTreeMap;

use pinc_comm::Buffer;
use pinc_comm::internal::{Reader, Session, Writer};

use super::load::Content;
use super::messages::{Packet, alltoall_sparse, alltoallv};
use super::parts::{self, Share, span};
use super::plan::{self, Slot};
use super::{Chunked, Key, Parts, Store, Task};
use crate::Result;
use crate::selection::Strip;
use crate::transfer::{Status, agree, for_each, garbled};

/// What another rank wants: slots of the round, and positions in each.
type Wanted = Vec<(usize, Vec<Strip>)>;

impl Chunked<'_> {
    pub(crate) fn read_alone(&self, store: &Store, tasks: &[Task<'_>]) -> Status {
        let parts = Parts::of(store, tasks);
        for_each(self.effort(store, parts.0.keys().copied()), parts.0.iter(), |(&key, shares)| {
            let strips = shares.iter().flat_map(Share::strips);
            let content = match store.kept.get(&key) {
                None => self.load_for(store, key, strips)?,
                Some(writes) => self.load_with(store, key, writes)?,
            };
            // SAFETY: each chunk is given to one thread.
            shares.iter().for_each(|share| unsafe { content.deliver(share) });
            content.recycle(&store.spares);
            Ok(())
        })
    }

    fn load_for<'s>(
        &self,
        store: &'s Store,
        key: Key,
        strips: impl Iterator<Item = Strip> + Clone,
    ) -> Result<Content<'s>> {
        let is_used_up = parts::count(strips.clone()) >= self.capacity(store, key);
        self.load(store, key, span(strips), is_used_up)
    }

    /// A chunk with this rank's independent `writes`.
    fn load_with<'s>(
        &self,
        store: &'s Store,
        key: Key,
        writes: &[(Vec<Strip>, Vec<u8>)],
    ) -> Result<Content<'s>> {
        let mut chunk = self.load_whole(store, key)?;
        let size = store.view.places[key.0].dataset.size;
        writes
            .iter()
            .for_each(|(strips, values)| Share::Packed(strips, values).apply(size, &mut chunk));
        Ok(Content::Own(chunk, 0))
    }

    /// Collective.
    pub(crate) fn read(
        &self,
        session: &Session<'_>,
        store: &Store,
        tasks: &[Task<'_>],
    ) -> Result<()> {
        let ranks = session.world().size();
        if ranks == 1 {
            return self.read_alone(store, tasks);
        }
        let parts = Parts::of(store, tasks);
        let (mut plan, mut status) = (self.plan(session, store, &parts)?, Ok(()));
        plan.arrange(store, ranks);
        while let Some(round) = plan.next_round(session, &parts, &status)? {
            status = self.read_round(session, store, &parts, &plan.slots[round])?;
        }
        agree(session, status)
    }

    fn read_round(
        &self,
        session: &Session<'_>,
        store: &Store,
        parts: &Parts<'_>,
        slots: &[Slot],
    ) -> Result<Status> {
        let (rank, ranks) = (session.world().rank(), session.world().size());
        // The slots that this rank needs from each other one.
        let mut needed = BTreeMap::<usize, Vec<usize>>::new();
        for (index, slot) in slots.iter().enumerate() {
            if slot.owner != rank && !parts.shares(slot.key).is_empty() {
                needed.entry(slot.owner).or_default().push(index);
            }
        }
        let is_local = plan::is_local(slots);
        let wanted = if is_local { Vec::new() } else { self.ask(session, parts, slots, &needed)? };
        let mut asked = vec![Vec::new(); slots.len()];
        wanted
            .iter()
            .flat_map(|(_, wanted)| wanted)
            .for_each(|(index, strips)| asked[*index].push(strips));

        let mut contents = Vec::from_iter(slots.iter().map(|_| Content::Same(None)));
        let owned =
            slots.iter().zip(&asked).zip(&mut contents).filter(|((slot, _), _)| slot.owner == rank);
        let keys = slots.iter().filter(|slot| slot.owner == rank).map(|slot| slot.key);
        let status = for_each(self.effort(store, keys), owned, |((slot, asked), kept)| {
            let shares = parts.shares(slot.key);
            let strips = shares
                .iter()
                .flat_map(Share::strips)
                .chain(asked.iter().copied().flatten().copied());
            let content = self.load_for(store, slot.key, strips)?;
            // SAFETY: each chunk is given to one thread.
            shares.iter().for_each(|share| unsafe { content.deliver(share) });
            if asked.is_empty() {
                content.recycle(&store.spares)
            } else {
                *kept = content
            }
            Ok(())
        });

        let waves = if is_local { 0 } else { plan::waves(slots, ranks) };
        for wave in 0..waves {
            let is_now = |from: usize, to: usize| (to + ranks - from) % ranks % waves == wave;
            let answers = wanted.iter().filter(|(peer, _)| is_now(rank, *peer));
            let answers =
                answers.map(|(peer, wanted)| (*peer, answer(slots, &contents, wanted))).collect();
            let bytes =
                |&index: &usize| (parts.count(slots[index].key) * slots[index].size) as usize;
            let coming = needed.iter().filter(|(owner, _)| is_now(**owner, rank));
            let coming =
                coming.map(|(&owner, needed)| (owner, needed.iter().map(bytes).sum())).collect();
            for (owner, answer) in alltoallv(session, answers, coming)? {
                let mut rest = &answer[..];
                for share in needed[&owner].iter().flat_map(|&index| parts.shares(slots[index].key))
                {
                    // SAFETY: no other thread is at work now.
                    unsafe { share.unpack(&mut rest) };
                }
            }
        }
        contents.into_iter().for_each(|content| content.recycle(&store.spares));
        Ok(status)
    }

    /// Tells the owners what this rank needs, and gives what the others need of it. Collective.
    fn ask(
        &self,
        session: &Session<'_>,
        parts: &Parts<'_>,
        slots: &[Slot],
        needed: &BTreeMap<usize, Vec<usize>>,
    ) -> Result<Vec<(usize, Wanted)>> {
        let packets = needed.iter().map(|(&owner, needed)| {
            let mut out = Writer::default();
            out.index(needed.len());
            needed
                .iter()
                .for_each(|&index| parts::encode(parts.shares(slots[index].key), out.index(index)));
            (owner, out.0.into())
        });
        let decode = |(peer, packet): Packet| {
            let wanted = Reader(&packet).list(|input| {
                Some((input.index().filter(|&index| index < slots.len())?, parts::decode(input)?))
            });
            Ok((peer, wanted.ok_or_else(|| garbled(session, peer))?))
        };
        alltoall_sparse(session, packets.collect())?.into_iter().map(decode).collect()
    }
}

fn answer(slots: &[Slot], contents: &[Content<'_>], wanted: &Wanted) -> Buffer {
    let bytes = |(index, strips): &(usize, Vec<Strip>)| {
        parts::count(strips.iter().copied()) * slots[*index].size
    };
    let mut answer = Buffer::new(wanted.iter().map(bytes).sum::<u64>() as usize);
    let mut free = &mut answer[..];
    for (index, strips) in wanted {
        strips.iter().for_each(|&strip| {
            contents[*index].pack(strip, slots[*index].size as usize, &mut free)
        });
    }
    answer
}
