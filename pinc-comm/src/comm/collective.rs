//! Collectives over pairwise exchange, each in O(log p) steps. The algorithms are those of
//! Thakur, Rabenseifner and Gropp, "Optimization of Collective Communication Operations in
//! MPICH" (2005). Peers here are positions among the call's members.

use bytemuck::{cast_slice, pod_read_unaligned};

use super::{Call, Combine, Comm, Expected, Message};
use crate::{Buffer, Result};

/// 1, 2, 4, ... below `limit`.
fn doublings(limit: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..limit.next_power_of_two().ilog2()).map(|step| 1 << step)
}

/// At most one send and one receive, of `(peer, bytes)` and `(peer, length)`.
fn step<C: Comm + ?Sized>(
    comm: &C,
    call: &Call<'_>,
    send: Option<(usize, &[u8])>,
    receive: Option<(usize, usize)>,
) -> Result<Buffer> {
    let send = send.map(|(peer, data)| Message { peer: call.members[peer], data: data.into() });
    let receive = receive.map(|(peer, len)| Expected { peer: call.members[peer], len });
    comm.exchange_one(call, send, receive)
}

/// Where ranks take turns on their cores, a step costs each of them a turn, and a few small
/// messages cost less. One rank then talks to all.
fn is_flat(call: &Call<'_>, len: usize) -> bool {
    call.crowded && (3..=32).contains(&call.members.len()) && len <= 4096
}

fn flat_broadcast<C: Comm + ?Sized>(
    comm: &C,
    call: &Call<'_>,
    root: usize,
    data: &mut [u8],
) -> Result<()> {
    if call.position != root {
        data.copy_from_slice(&step(comm, call, None, Some((root, data.len())))?);
        return Ok(());
    }
    let others = call.members.iter().filter(|&&peer| peer != call.members[root]);
    let sends = others.map(|&peer| Message { peer, data: (&*data).into() });
    comm.exchange(call, sends.collect(), &[]).map(drop)
}

fn flat_allreduce<C: Comm + ?Sized>(
    comm: &C,
    call: &Call<'_>,
    data: &mut [u8],
    combine: Combine<'_>,
) -> Result<()> {
    let len = data.len();
    if call.position != 0 {
        data.copy_from_slice(&step(comm, call, Some((0, data)), Some((0, len)))?);
        return Ok(());
    }
    let expected: Vec<_> = call.members[1..].iter().map(|&peer| Expected { peer, len }).collect();
    let mut theirs = comm.exchange(call, Vec::new(), &expected)?;
    reduce(
        [&mut *data].into_iter().chain(theirs.iter_mut().map(|it| &mut **it)).collect(),
        combine,
    );
    flat_broadcast(comm, call, 0, data)
}

/// Binomial tree.
pub(crate) fn broadcast<C: Comm + ?Sized>(
    comm: &C,
    call: &Call<'_>,
    root: usize,
    data: &mut [u8],
) -> Result<()> {
    if is_flat(call, data.len()) {
        return flat_broadcast(comm, call, root, data);
    }
    let size = call.members.len();
    let node = (call.position + size - root) % size;
    let subtree = if node == 0 { size } else { 1 << node.trailing_zeros() };
    if node != 0 {
        let parent = (node - subtree + root) % size;
        data.copy_from_slice(&step(comm, call, None, Some((parent, data.len())))?);
    }
    for child in doublings(subtree).rev().map(|distance| node + distance) {
        if child < size {
            step(comm, call, Some(((child + root) % size, data)), None)?;
        }
    }
    Ok(())
}

/// Recursive doubling. Neighbours pair up first to leave a power of two, so operands stay in
/// order and every member gets the same bits.
pub(crate) fn allreduce<C: Comm + ?Sized>(
    comm: &C,
    call: &Call<'_>,
    data: &mut [u8],
    combine: Combine<'_>,
) -> Result<()> {
    if is_flat(call, data.len()) {
        return flat_allreduce(comm, call, data, combine);
    }
    let (me, size, len) = (call.position, call.members.len(), data.len());
    let nodes = 1 << size.ilog2();
    let pairs = size - nodes;
    let paired = me < 2 * pairs;
    if paired && me % 2 == 1 {
        data.copy_from_slice(&step(comm, call, Some((me - 1, data)), Some((me - 1, len)))?);
        return Ok(());
    }
    if paired {
        combine(data, &step(comm, call, None, Some((me + 1, len)))?);
    }
    let node = if paired { me / 2 } else { me - pairs };
    for other in doublings(nodes).map(|distance| node ^ distance) {
        let peer = if other < pairs { 2 * other } else { other + pairs };
        let mut theirs = step(comm, call, Some((peer, data)), Some((peer, len)))?;
        if other > node {
            combine(data, &theirs);
        } else {
            combine(&mut theirs, data);
            data.copy_from_slice(&theirs);
        }
    }
    if paired {
        step(comm, call, Some((me + 1, data)), None)?;
    }
    Ok(())
}

/// Combines the members' `blocks` into the first, just as [`allreduce`] would, to the same bits.
pub(crate) fn reduce(mut blocks: Vec<&mut [u8]>, combine: Combine<'_>) {
    while blocks.len() > 1 {
        let mut pairs = blocks.len() - blocks.len().next_power_of_two() / 2;
        let mut rest = std::mem::take(&mut blocks).into_iter();
        while let Some(left) = rest.next() {
            if let Some(right) = (pairs > 0).then(|| rest.next()).flatten() {
                combine(left, right);
                pairs -= 1;
            }
            blocks.push(left);
        }
    }
}

/// Bruck's algorithm.
pub(crate) fn allgather<C: Comm + ?Sized>(
    comm: &C,
    call: &Call<'_>,
    own: &[u8],
    all: &mut [u8],
) -> Result<()> {
    let (me, size, block) = (call.position, call.members.len(), own.len());
    all[..block].copy_from_slice(own);
    for held in doublings(size) {
        let len = held.min(size - held) * block;
        let (to, from) = ((me + size - held) % size, (me + held) % size);
        let more = step(comm, call, Some((to, &all[..len])), Some((from, len)))?;
        all[held * block..][..len].copy_from_slice(&more);
    }
    all.rotate_right(me * block);
    Ok(())
}

/// Tells each member who is about to send it how much, in the order of the members. This is Bruck's
/// all-to-all on only the pairs that have a message, so it costs nothing for the others.
pub(crate) fn announce(
    comm: &dyn Comm,
    call: &Call<'_>,
    sends: &[Message],
) -> Result<Vec<Expected>> {
    /// A sender, the members that are still between it and the receiver, and a length.
    type Entry = [usize; 3];
    /// A step's first message has the number of entries, and as many of them as fit.
    const FIRST: usize = 8 + 10 * size_of::<Entry>();

    let (me, size) = (call.position, call.members.len());
    let entry = |send: &Message| [me, (send.peer + size - me) % size, send.data.len()];
    let mut held: Vec<Entry> = sends.iter().map(entry).collect();
    for distance in doublings(size) {
        let moving = Vec::from_iter(held.extract_if(.., |[_, way, _]| *way & distance != 0));
        let mut out = [&moving.len().to_ne_bytes(), cast_slice::<_, u8>(&moving)].concat();
        out.resize(out.len().max(FIRST), 0);
        let (to, from) = ((me + distance) % size, (me + size - distance) % size);
        let first = step(comm, call, Some((to, &out[..FIRST])), Some((from, FIRST)))?;

        let len = 8 + pod_read_unaligned::<usize>(&first[..8]) * size_of::<Entry>();
        let send = (out.len() > FIRST).then(|| (to, &out[FIRST..]));
        let rest = match (send, (len > FIRST).then(|| (from, len - FIRST))) {
            (None, None) => Buffer::default(),
            (send, receive) => step(comm, call, send, receive)?,
        };
        let all = [&first[..], &rest].concat();
        held.extend(all[8..len].chunks_exact(size_of::<Entry>()).map(pod_read_unaligned::<Entry>));
    }
    held.sort_unstable();
    Ok(held.into_iter().map(|[peer, _, len]| Expected { peer, len }).collect())
}
