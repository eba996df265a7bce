//! Collectives whose messages differ in length.

use pinc_comm::internal::Session;
use pinc_comm::{Buffer, Expected, Message};

use crate::Result;

/// A rank, and bytes to or from it.
pub(crate) type Packet = (usize, Buffer);

/// Sends `packets`, at most one to each rank, and gives those that have come, in rank order. Empty
/// ones are left out. Collective.
pub(crate) fn alltoall_sparse(
    session: &Session<'_>,
    mut packets: Vec<Packet>,
) -> Result<Vec<Packet>> {
    packets.retain(|(_, bytes)| !bytes.is_empty());
    if session.world().size() == 1 {
        return Ok(packets);
    }
    let sends = packets.into_iter().map(|(peer, data)| Message { peer, data }).collect();
    Ok(session.deliver(sends)?.into_iter().map(|Message { peer, data }| (peer, data)).collect())
}

/// The same, where each rank knows who sends it how much. Collective.
pub(super) fn alltoallv(
    session: &Session<'_>,
    packets: Vec<Packet>,
    coming: Vec<(usize, usize)>,
) -> Result<Vec<Packet>> {
    let sends = packets.into_iter().map(|(peer, data)| Message { peer, data }).collect();
    let receives = coming.iter().map(|&(peer, len)| Expected { peer, len }).collect();
    let arrived = session.exchange(sends, receives, true)?;
    Ok(coming.into_iter().map(|(peer, _)| peer).zip(arrived).collect())
}

/// The bytes of all ranks, in rank order. Collective.
pub(super) fn allgatherv(session: &Session<'_>, mut own: Vec<u8>) -> Result<Vec<Vec<u8>>> {
    if session.world().size() == 1 {
        return Ok(vec![own]);
    }
    let lens = session.allgather(&[own.len()])?;
    let (longest, all) = (lens.iter().copied().max().unwrap_or(0), lens.iter().sum::<usize>());
    // Padding all to one length is quickest, unless a few ranks have most of the bytes.
    if longest * lens.len() <= (4 * all).max(1 << 20) {
        own.resize(longest.max(1), 0);
        let padded = session.allgather(&own)?;
        return Ok(padded
            .chunks(own.len())
            .zip(lens)
            .map(|(it, len)| it[..len].to_vec())
            .collect());
    }
    let from = |(rank, len): (usize, usize)| {
        let mut bytes = if rank == session.world().rank() { own.clone() } else { vec![0; len] };
        if len > 0 {
            session.broadcast(rank, &mut bytes)?;
        }
        Ok(bytes)
    };
    lens.into_iter().enumerate().map(from).collect()
}
