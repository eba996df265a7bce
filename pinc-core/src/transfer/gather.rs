//! Tiny writes: every rank's values go up a tree to rank 0, which writes them all.

use pinc_comm::internal::{Reader, Session, Writer};
use pinc_comm::{Expected, Message};

use super::window::Outgoing;
use super::{Envelope, Io, Phase, Status, footprints, garbled};
use crate::Result;
use crate::plan::{Direction, Domains, Footprint, Strategy, Summary, Sweep};
use crate::plan::{decode_shares, encode_shares};
use crate::request::Request;

/// A description of a rank's requests, to which their packed values are added if it is sent.
#[derive(Debug)]
pub(crate) struct Parcel {
    description: Vec<u8>,
    /// With the values; `u64::MAX` if they are too many.
    pub(crate) len: u64,
}

impl Parcel {
    pub(crate) fn new(io: &Io, puts: &[Request<'_>], own: &Summary, ranks: usize) -> Self {
        if own.bytes == 0 || own.bytes > Strategy::gather_limit(&io.tuning, ranks) {
            return Self {
                description: Vec::new(),
                len: if own.bytes == 0 { 0 } else { u64::MAX },
            };
        }
        let shares: Vec<_> = footprints(puts).map(|it| (it, 0..it.len())).collect();
        let description = encode_shares(shares.into_iter());
        Self { len: description.len() as u64 + own.bytes, description }
    }

    fn fill(self, puts: &[Request<'_>]) -> Vec<u8> {
        let mut bytes = self.description;
        for put in puts {
            let (values, start) = (0..put.footprint.len(), bytes.len());
            bytes.resize(start + put.footprint.packed(values.clone()).len(), 0);
            put.pack(values, &mut bytes[start..]);
        }
        bytes
    }
}

pub(super) fn write(
    session: &Session<'_>,
    io: &Io,
    puts: &[Request<'_>],
    parcel: Parcel,
    all: &Envelope,
) -> Result<Status> {
    let own = io.stats.time(Phase::Convert, || parcel.fill(puts));
    let Some(parcels) = io.stats.time(Phase::Exchange, || collect(session, own, all))? else {
        return Ok(Ok(()));
    };
    let (footprints, packed) = open(&parcels).ok_or_else(|| garbled(session, 0))?;
    let domains = Domains::solo(io.tuning.window);
    Ok(Sweep::solo(&domains, Direction::Write, footprints.iter()).try_for_each(|pieces| {
        let mut window = Outgoing::new(&pieces);
        for piece in pieces {
            let packed = &packed[piece.request][piece.footprint.packed(piece.values.clone())];
            window.place(piece.footprint, piece.values, packed);
        }
        window.write(io, true)
    }))
}

/// Gives rank 0 all parcels, in rank order, over a binomial tree. A message is padded to the
/// most that its subtree can hold, which both ends know without another step.
fn collect(session: &Session<'_>, mut parcels: Vec<u8>, all: &Envelope) -> Result<Option<Vec<u8>>> {
    const LENGTH_PREFIX: u64 = 10;
    let (rank, size) = (session.world().rank(), session.world().size());
    let subtree =
        |rank: usize| if rank == 0 { size } else { (size - rank).min(1 << rank.trailing_zeros()) };
    let len = |rank| {
        (LENGTH_PREFIX + all.parcels.min(subtree(rank) as u64 * all.largest_parcel)) as usize
    };

    let distances = std::iter::successors(Some(1), |distance| Some(2 * distance));
    let children = distances.take_while(|&distance| distance < subtree(rank)).map(|it| rank + it);
    let expected: Vec<_> = children.map(|peer| Expected { peer, len: len(peer) }).collect();
    if !expected.is_empty() {
        for message in session.exchange(Vec::new(), expected, false)? {
            parcels.extend(Reader(&message).bytes().ok_or_else(|| garbled(session, rank + 1))?);
        }
    }
    if rank == 0 {
        return Ok(Some(parcels));
    }
    let mut message = Writer::default();
    message.bytes(&parcels).0.resize(len(rank), 0);
    let parent = Message { peer: rank & (rank - 1), data: message.0.into() };
    session.exchange(vec![parent], Vec::new(), false)?;
    Ok(None)
}

/// Every request in the parcels, and its packed values.
fn open(parcels: &[u8]) -> Option<(Vec<Footprint>, Vec<&[u8]>)> {
    let (mut input, mut footprints, mut packed) = (Reader(parcels), Vec::new(), Vec::new());
    while !input.0.is_empty() {
        for footprint in decode_shares(&mut input)? {
            packed.push(input.0.split_off(..footprint.packed(0..footprint.len()).end)?);
            footprints.push(footprint);
        }
    }
    Some((footprints, packed))
}
