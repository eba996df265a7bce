//! Two-phase transfers (del Rosario, Bordawekar and Choudhary 1993), in rounds of one window
//! per aggregator. Ranks convert their own values, and aggregators only move bytes.

use pinc_comm::internal::Session;
use pinc_comm::{Buffer, Expected, Message};

use super::distribute::Distribution;
use super::window::{Incoming, Outgoing};
use super::{Io, Phase, Status, workers};
use crate::Result;
use crate::plan::Piece;
use crate::request::Request;

/// The pieces that one client has in one aggregator's window: one message, unless both are
/// this rank.
#[derive(Debug)]
struct Leg<'a> {
    client: usize,
    aggregator: usize,
    pieces: &'a [Piece<'a>],
    len: usize,
}

impl Leg<'_> {
    fn is_local(&self) -> bool {
        self.client == self.aggregator
    }

    /// Each piece, with its part of the message.
    fn split<'b>(&self, mut message: &'b [u8]) -> impl Iterator<Item = (&Piece<'_>, &'b [u8])> {
        self.pieces.iter().map_while(move |piece| Some((piece, message.split_off(..piece.len())?)))
    }
}

/// This rank's legs of a round, in an order that all ranks share.
fn legs<'a>(rank: usize, away: &'a [Piece<'a>], here: &'a [Piece<'a>]) -> Vec<Leg<'a>> {
    let leg = |client, aggregator, pieces: &'a [Piece<'a>]| Leg {
        client,
        aggregator,
        pieces,
        len: pieces.iter().map(Piece::len).sum(),
    };
    let by_peer = |pieces: &'a [Piece<'a>]| pieces.chunk_by(|a, b| a.peer == b.peer);
    let mut legs: Vec<_> = by_peer(away).map(|pieces| leg(rank, pieces[0].peer, pieces)).collect();
    legs.extend(by_peer(here).map(|pieces| leg(pieces[0].peer, rank, pieces)));
    legs.sort_by_key(|leg| (leg.client, leg.aggregator));
    legs
}

/// Divides a round into exchanges. Normally it is one, which all ranks make together. If many
/// ranks overlap, or one feeds many, each rank takes as many legs at a time as fit its budget.
/// That cannot deadlock, as the first unfinished leg of all is always current at both its ends.
fn steps<'a, 'b>(legs: &'b [Leg<'a>], lockstep: bool, budget: u64) -> Vec<&'b [Leg<'a>]> {
    if lockstep {
        return vec![legs];
    }
    let mut load = 0;
    let fits = |last: &Leg<'_>, next: &Leg<'_>| {
        load += last.len;
        let fits = (load + next.len) as u64 <= budget;
        load = if fits { load } else { 0 };
        fits
    };
    legs.chunk_by(fits).collect()
}

/// A message for each of `legs`, to `peer` and with the contents that `fill` gives it.
fn messages<'a>(
    io: &Io,
    legs: impl Iterator<Item = &'a Leg<'a>>,
    peer: fn(&Leg<'_>) -> usize,
    fill: impl Fn(&Piece<'_>, &mut [u8]) + Sync,
) -> Vec<Message> {
    let legs: Vec<_> = legs.filter(|leg| !leg.is_local()).collect();
    let message = |leg: &&Leg<'_>| Message { peer: peer(leg), data: Buffer::new(leg.len) };
    let mut messages: Vec<_> = legs.iter().map(message).collect();
    let parts = legs.iter().zip(&mut messages).flat_map(|(leg, message)| {
        let mut rest = &mut *message.data;
        leg.pieces.iter().map_while(move |piece| Some((piece, rest.split_off_mut(..piece.len())?)))
    });
    let effort = (io.threads, legs.iter().map(|leg| leg.len as u64).sum());
    let _infallible = io.stats.time(Phase::Convert, || {
        workers::for_each(effort, parts, |(piece, part)| {
            fill(piece, part);
            Ok(())
        })
    });
    messages
}

/// Sends `sends`, and gives the message of each of `legs`, or `None` for a local one.
fn swap<'a>(
    (session, io, lockstep): (&Session<'_>, &Io, bool),
    sends: Vec<Message>,
    legs: impl Iterator<Item = &'a Leg<'a>> + Clone,
    peer: fn(&Leg<'_>) -> usize,
) -> Result<impl Iterator<Item = (&'a Leg<'a>, Option<Buffer>)>> {
    let remote = legs.clone().filter(|leg| !leg.is_local());
    let expected = remote.map(|leg| Expected { peer: peer(leg), len: leg.len }).collect();
    let arrived = io.stats.time(Phase::Exchange, || session.exchange(sends, expected, lockstep))?;
    let mut arrived = arrived.into_iter();
    Ok(legs.map(move |leg| (leg, if leg.is_local() { None } else { arrived.next() })))
}

pub(super) fn write(
    session: &Session<'_>,
    io: &Io,
    puts: &[Request<'_>],
    plan: &Distribution<'_>,
    lockstep: bool,
) -> Result<Status> {
    let (rank, mut status) = (session.world().rank(), Ok(()));
    let (mut client, mut aggregator) = (plan.as_client(), plan.as_aggregator());
    for round in 0..plan.domains.rounds() {
        let (away, here) = (client.round(round), aggregator.round(round));
        let mut window = Outgoing::new(&here);
        for step in steps(&legs(rank, &away, &here), lockstep, io.tuning.budget()) {
            let outgoing = step.iter().filter(|leg| leg.client == rank);
            let sends = messages(
                io,
                outgoing,
                |leg| leg.aggregator,
                |piece, packed| {
                    puts[piece.request].pack(piece.values.clone(), packed);
                },
            );
            let incoming = step.iter().filter(|leg| leg.aggregator == rank);
            let arrived = swap((session, io, lockstep), sends, incoming, |leg| leg.client)?;
            io.stats.time(Phase::Convert, || {
                arrived.for_each(|(leg, message)| match message {
                    None => leg.pieces.iter().for_each(|it| window.pack(it, &puts[it.request])),
                    Some(message) => leg.split(&message).for_each(|(piece, packed)| {
                        window.place(piece.footprint, piece.values.clone(), packed);
                    }),
                });
            });
        }
        status = status.and_then(|()| window.write(io, true));
    }
    Ok(status)
}

pub(super) fn read(
    session: &Session<'_>,
    io: &Io,
    gets: &[Request<'_>],
    plan: &Distribution<'_>,
    lockstep: bool,
) -> Result<Status> {
    let (rank, mut status) = (session.world().rank(), Ok(()));
    let (mut client, mut aggregator) = (plan.as_client(), plan.as_aggregator());
    for round in 0..plan.domains.rounds() {
        let (away, here) = (client.round(round), aggregator.round(round));
        let window = status.clone().and_then(|()| Incoming::read(io, &here, io.tuning.call_cost));
        let window = window.map_err(|error| status = Err(error)).ok();
        for step in steps(&legs(rank, &away, &here), lockstep, io.tuning.budget()) {
            let outgoing = step.iter().filter(|leg| leg.aggregator == rank);
            let sends = messages(
                io,
                outgoing,
                |leg| leg.client,
                |piece, mut packed| match &window {
                    Some(window) => window.pick(piece.footprint, piece.values.clone(), &mut packed),
                    None => packed.fill(0),
                },
            );
            let incoming = step.iter().filter(|leg| leg.client == rank);
            let arrived = swap((session, io, lockstep), sends, incoming, |leg| leg.aggregator)?;
            io.stats.time(Phase::Convert, || {
                arrived.for_each(|(leg, message)| match (message, &window) {
                    (Some(message), _) => leg.split(&message).for_each(|(piece, packed)| {
                        // SAFETY: only this thread delivers.
                        unsafe { gets[piece.request].unpack(piece.values.clone(), packed) };
                    }),
                    (None, Some(window)) => leg.pieces.iter().for_each(|piece| {
                        // SAFETY: as above.
                        unsafe { window.unpack(piece, &gets[piece.request]) };
                    }),
                    (None, None) => {}
                });
            });
        }
    }
    Ok(status)
}
