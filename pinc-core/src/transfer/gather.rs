//! Tiny writes: rank 0 writes for all. The values travel with the call's envelope, or up a tree.

use pinc_comm::internal::{Reader, Session, Writer};
use pinc_comm::{Expected, Message};

use super::Placed;
use super::local::each_window;
use super::window::Outgoing;
use super::{Envelope, Io, Status, garbled};
use crate::Result;
use crate::hints::Strategy;
use crate::plan::{Direction, Footprint, Piece, Summary};
use crate::plan::{decode_shares, encode_shares};

/// A description of a rank's requests, followed by their packed values. The description is the
/// length and the offset of a single run, or else 0 and the shares.
#[derive(Debug, Default)]
pub(crate) struct Payload {
    /// The values are added only when they are sure to be sent.
    bytes: Vec<u8>,
    /// With the values; `u32::MAX` if they are too many.
    pub(crate) len: u32,
    /// Those of all ranks, if the envelope has brought them.
    pub(crate) all: Option<Vec<u8>>,
}

impl Payload {
    pub(crate) fn new(io: &Io, puts: &[Placed<'_>], own: &Summary, ranks: usize) -> Self {
        if own.bytes == 0 || own.bytes > Strategy::gather_limit(&io.tuning, ranks) {
            return Self { len: if own.bytes == 0 { 0 } else { u32::MAX }, ..Self::default() };
        }
        let mut out = Writer(Vec::with_capacity(256));
        match puts {
            [put] if put.footprint.is_one_run() => {
                out.number(own.bytes).number(own.extent().start);
            }
            _ => {
                let shares =
                    puts.iter().map(|it| (&it.footprint, std::iter::once(0..it.footprint.len())));
                out.number(0).0.extend(encode_shares(shares));
            }
        }
        let bytes = out.0;
        let len = (bytes.len() as u64 + own.bytes).try_into().unwrap_or(u32::MAX);
        Self { len, bytes, all: None }
    }

    /// The payload if it fits in the envelope's allreduce, or else nothing.
    pub(crate) fn inline(&mut self, puts: &[Placed<'_>], ranks: usize) -> &[u8] {
        if self.len as usize <= Envelope::room(ranks) { self.fill(puts) } else { &[] }
    }

    fn fill(&mut self, puts: &[Placed<'_>]) -> &[u8] {
        let described = self.bytes.len();
        if described < self.len as usize {
            self.bytes.resize(self.len as usize, 0);
            let mut free = &mut self.bytes[described..];
            for put in puts {
                let values = 0..put.footprint.len();
                let (packed, rest) = free.split_at_mut(put.footprint.packed(values.clone()).len());
                put.pack(values, packed);
                free = rest;
            }
        }
        &self.bytes
    }
}

pub(super) fn write(
    session: &Session<'_>,
    io: &Io,
    puts: &[Placed<'_>],
    mut payload: Payload,
    all: &Envelope,
) -> Result<Status> {
    if payload.all.is_none() {
        io.stats.conversion.time(|| _ = payload.fill(puts));
        payload.all = collect(session, payload.bytes, all)?;
    }
    let Some(payloads) = payload.all.filter(|_| session.world().rank() == 0) else {
        return Ok(Ok(()));
    };
    if let Some(run) = joined(&payloads, all.writes.extent().start) {
        return Ok(io.write(&run, all.writes.extent().start));
    }
    let (footprints, packed) = open(&payloads).ok_or_else(|| garbled(session, 0))?;
    Ok(each_window(io, Direction::Write, footprints.iter(), |pieces| {
        let mut window = Outgoing::new(pieces);
        for Piece { request, footprint, values, .. } in pieces {
            window.place(
                footprint,
                values.clone(),
                &packed[*request][footprint.packed(values.clone())],
            );
        }
        window.write(io, true)
    }))
}

/// Gives rank 0 all payloads, in rank order, over a binomial tree. A message is padded to the
/// most that its subtree can hold, which both ends know without another step.
fn collect(
    session: &Session<'_>,
    mut payloads: Vec<u8>,
    all: &Envelope,
) -> Result<Option<Vec<u8>>> {
    const LENGTH_PREFIX: usize = 10;
    let (rank, size) = (session.world().rank(), session.world().size());
    let subtree =
        |rank: usize| if rank == 0 { size } else { (size - rank).min(1 << rank.trailing_zeros()) };
    let (total, largest) = (all.payloads as usize, all.largest_payload as usize);
    let len = |rank| LENGTH_PREFIX + total.min(subtree(rank) * largest);

    let distances = std::iter::successors(Some(1), |distance| Some(2 * distance));
    let children = distances.take_while(|&distance| distance < subtree(rank)).map(|it| rank + it);
    let expected: Vec<_> = children.map(|peer| Expected { peer, len: len(peer) }).collect();
    if !expected.is_empty() {
        for message in session.exchange(Vec::new(), expected, false)? {
            payloads.extend(Reader(&message).bytes().ok_or_else(|| garbled(session, rank + 1))?);
        }
    }
    if rank == 0 {
        return Ok(Some(payloads));
    }
    let mut message = Writer::default();
    message.bytes(&payloads).0.resize(len(rank), 0);
    let parent = Message { peer: rank & (rank - 1), data: message.0.into() };
    session.exchange(vec![parent], Vec::new(), false)?;
    Ok(None)
}

/// The values of the payloads, if those are single runs that follow each other from `start`.
fn joined(payloads: &[u8], start: u64) -> Option<Vec<u8>> {
    let (mut input, mut run) = (Reader(payloads), Vec::with_capacity(payloads.len()));
    while !input.0.is_empty() {
        let len = input.index().filter(|&len| len > 0)?;
        input.number().filter(|&offset| offset == start + run.len() as u64)?;
        run.extend_from_slice(input.0.split_off(..len)?);
    }
    Some(run)
}

/// Every request in the payloads, and its packed values.
fn open(payloads: &[u8]) -> Option<(Vec<Footprint>, Vec<&[u8]>)> {
    let (mut input, mut footprints, mut packed) = (Reader(payloads), Vec::new(), Vec::new());
    while !input.0.is_empty() {
        let described = match input.number()? {
            0 => decode_shares(&mut input, &mut 0)?,
            len => {
                let start = input.number()?;
                vec![Footprint::of_bytes(start..start.checked_add(len)?)]
            }
        };
        for footprint in described {
            packed.push(input.0.split_off(..footprint.packed(0..footprint.len()).end)?);
            footprints.push(footprint);
        }
    }
    Some((footprints, packed))
}
